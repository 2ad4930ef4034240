//! Features, sets, and events that several crates declare.

use crate::project::{DATA, EVENT, PRELUDE, Project, manifest};
use crate::waivers::offered;

#[test]
fn an_event_whose_feature_is_off_is_not_retired() {
    let project = Project::new("gated");
    let manifest = project.read("Cargo.toml") + "[features]\nextra = []\nclash = []\n";
    project.write("Cargo.toml", &manifest);
    let written = r#"EVENT struct Plain { #[outbox(key)] id: u32 }
        #[cfg(feature = "extra")] mod extra { use super::*;
            EVENT #[serde(rename = "Other")]
            #[outbox(oldest, version = 3,
                name = "bill.sent")]
            struct Billed { #[outbox(key)] id: u32 }
        }
        "#;
    let expanded = r#"macro_rules! event { ($event:ident, $name:literal) => {
            EVENT #[outbox(name = $name)] struct $event { #[outbox(key)] id: u32 }
        } }
        #[cfg(feature = "extra")] event!(Made, "made.up");
        "#;
    project.source(&format!("{written}{expanded}"));
    project.run(&["generate", "--features=extra"]).exits(0);
    project
        .commit()
        .run(&["generate"])
        .exits(0)
        .says("left as it is")
        .says("Files written: 0");
    project
        .check(&["--against=HEAD"])
        .finds(&["breaking not-built"; 2])
        .says("`Made` was not built");

    // When the features do not build together, the source still shows the first. The second is really gone.
    project
        .source(&format!(
            "{written}#[cfg(feature = \"clash\")] compile_error!(\"no\");"
        ))
        .generate();
    assert_eq!(
        project.git(&["diff", "--name-only", "schemas"]),
        "schemas/made.up/v1.json\n"
    );
}

#[test]
fn two_crates_may_declare_one_event_if_they_agree() {
    let project = Project::new("unused");
    project.write(
        "Cargo.toml",
        "[workspace]\nresolver = \"3\"\nmembers = [\"consumer\", \"producer\"]\n",
    );
    let declare = |name: &str, source: &str| {
        project.write(
            &format!("{name}/Cargo.toml"),
            &manifest(&format!("twin-{name}")),
        );
        let source = source.replace("EVENT", EVENT).replace("DATA", DATA);
        project.write(&format!("{name}/src/lib.rs"), &format!("{PRELUDE}{source}"));
    };
    declare(
        "producer",
        "/// Money came in.\nEVENT struct PaidV1 { #[outbox(key)] id: u32, total: u32 }",
    );
    declare(
        "consumer",
        "DATA struct Cents(u32);\nEVENT #[outbox(name = \"Paid\", decode_only)] struct Seen { total: Cents, #[outbox(key)] id: u32 }",
    );
    let file = project.generate().commit().read("schemas/Paid/v1.json");
    assert!(
        file.contains("Money came in") && !file.contains("decode_only"),
        "{file}"
    );
    project.check(&[]).finds(&[]);

    let differs = |source: &str, cause| {
        declare("consumer", source);
        project
            .check(&[])
            .finds(&["breaking declarations-differ"])
            .says("`PaidV1` at producer/src/lib.rs:7 and `Paid` at consumer/src/lib.rs:6")
            .says(cause);
    };
    differs(
        "EVENT struct Paid { #[outbox(key)] id: u32, total: u16 }",
        "/total",
    );
    differs(
        "EVENT struct Paid { #[outbox(key)] id: u32, #[serde(deserialize_with = \"half\")] total: u32 }
        fn half<'de, D: serde::Deserializer<'de>>(from: D) -> Result<u32, D::Error> { u32::deserialize(from).map(|total| total / 2) }",
        "they differ",
    );
    project
        .run(&["generate"])
        .exits(0)
        .says("they differ")
        .says("Files written: 0");

    // A waiver follows its struct down the file, and covers no other difference.
    declare(
        "consumer",
        "EVENT struct Paid { #[outbox(key)] id: u16, total: u32 }",
    );
    project.write("schemas/waivers.toml", &offered(&project.run(&["check"])));
    declare(
        "consumer",
        "\n\nEVENT struct Paid { #[outbox(key)] id: u16, total: u16 }",
    );
    let findings = project
        .check(&[])
        .finds(&["breaking declarations-differ", "info declarations-differ"])
        .findings();
    assert_eq!(findings[0]["path"], "/total");
}

#[test]
fn a_new_version_leaves_neither_its_set_nor_its_aggregate_behind() {
    let project = Project::new("behind");
    let v1 = "EVENT #[outbox(aggregate = \"cash\", decode_only)] struct PaidV1 { #[outbox(key)] id: u32 }
        impl From<PaidV1> for PaidV2 { fn from(old: PaidV1) -> Self { Self { id: old.id } } }\n";
    let v2 = |attributes| {
        format!("EVENT #[outbox({attributes})] struct PaidV2 {{ #[outbox(key)] id: u32 }}\n")
    };
    let sets = "mod r#type { use super::*; type Alias = PaidV1;
            #[derive(outbox_runtime::EventSet)] enum Behind { Paid(Alias) }
        }
        #[derive(outbox_runtime::EventSet)] enum Current { Paid(PaidV2) }
        #[cfg(test)] #[derive(outbox_runtime::EventSet)] enum Fixture { Paid(PaidV1) }";
    let outcome = project
        .propose(&format!("{v1}{}{sets}", v2("upcast_from = PaidV1")))
        .finds(&["warning set-behind"])
        .says("The set `Behind` holds v1")
        .says("Put `PaidV2`");
    assert_eq!(outcome.findings()[0]["line"], 10);

    let fix = "#[outbox(aggregate = \"cash\")]";
    project
        .commit()
        .source(&v2("oldest"))
        .run(&["generate"])
        .exits(0)
        .says(fix);
    project
        .run(&["check"])
        .exits(1)
        .says("inherited through `upcast_from`")
        .says(fix);
    project
        .propose(&v2("oldest, aggregate = \"cash\""))
        .finds(&["info version-retired"]);
}
