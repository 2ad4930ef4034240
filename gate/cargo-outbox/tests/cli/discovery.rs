//! `generate` finds every event, and writes the same bytes each time.

use crate::project::{EVENT, Outcome, PRELUDE, Project, in_project, manifest};

fn event(name: &str) -> String {
    format!("{EVENT}\nstruct {name} {{ #[outbox(key)] id: u32 }}\n")
}

fn schemas(project: &Project) -> Vec<String> {
    let entries = std::fs::read_dir(project.root.join("schemas")).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn finds_events_in_libraries_binaries_and_chosen_features_but_not_in_tests() {
    let project = Project::new("unused");
    project.write(
        "Cargo.toml",
        "[workspace]\nresolver = \"3\"\nmembers = [\"a\", \"b\"]\n",
    );
    project.write(
        "a/Cargo.toml",
        &format!("{}[features]\nextra = []\n", manifest("found-a")),
    );
    let library = format!(
        "{PRELUDE}mod r#type {{ use super::*; mod deep {{ use super::*; {} }} }}\n#[cfg(feature = \"extra\")]\n{}#[cfg(test)]\n{}",
        event("Private"),
        event("Gated"),
        event("Fixture")
    );
    project.write("a/src/lib.rs", &library);
    project.write(
        "b/Cargo.toml",
        &manifest("found-b").replace(
            "outbox-runtime = {",
            "events = { package = \"outbox-runtime\",",
        ),
    );
    let binary = format!(
        "#![deny(warnings)]\n{}{}fn main() {{ panic!() }}",
        PRELUDE.replace("outbox_runtime", "events"),
        event("InBinary")
    );
    project.write("b/src/main.rs", &binary);

    project
        .run(&["generate"])
        .exits(0)
        .says("`Gated` at a/src/lib.rs:11 was not built");
    assert_eq!(schemas(&project), ["InBinary", "Private"]);
    project.check(&[]).finds(&["breaking not-built"]);
    crate::project::outbox(
        &project.root.join("b/src"),
        &["generate", "--features", "extra"],
    )
    .exits(0);
    assert_eq!(schemas(&project), ["Gated", "InBinary", "Private"]);
    project.write(
        "Cargo.toml",
        &format!(
            "{}[workspace.metadata.outbox]\nfeatures = [\"found-a/extra\"]\n",
            project.read("Cargo.toml")
        ),
    );
    project.check(&[]).finds(&[]);
}

#[test]
fn what_cannot_be_exported_is_an_error() {
    let project = Project::new("unreachable");
    let refused = |source: &str, message| {
        project
            .source(source)
            .run(&["generate"])
            .exits(2)
            .says(message)
    };
    refused("", "found no event");
    refused(
        &format!("fn f() {{ {} }}", event("Local")),
        "`Local` at src/lib.rs:7: it is defined inside a function",
    );
    refused(
        &format!("#[cfg(not(test))] {}", event("Hidden")),
        "`cfg(test)` removes or changes it",
    );
    refused(
        "EVENT struct Grows { #[outbox(key)] id: u32, #[cfg(test)] more: u8 }",
        "`cfg(test)` removes or changes it",
    );
    refused(
        &(event("Twice") + &event("TwiceV1")),
        "Twice v1 is defined twice, by `Twice` at src/lib.rs:7 and by `TwiceV1`",
    );
    refused(
        "DATA struct Ratio(f64); EVENT struct Scored { #[outbox(key)] id: Ratio }",
        "is not written as a JSON string or integer",
    );
    refused("this is not Rust", "`cargo check` failed");
    project.write(
        "Cargo.toml",
        &(project.read("Cargo.toml") + "[lib]\nharness = false\n"),
    );
    refused(
        &(event("NoHarness") + "fn main() { std::process::abort() }"),
        "`harness = false`",
    );
    assert!(!project.root.join("schemas").exists());
}

const ORDER: &str = r#"
mod a { use super::*; DATA pub struct Same { x: u8 } }
mod b { use super::*; DATA pub struct Same { y: String } }
DATA #[serde(tag = "kind")] enum Paid { Card { last4: String }, #[serde(other)] Other }
/// An order.
EVENT #[outbox(aggregate = "order", key = customer.account_id)] #[serde(rename_all = "camelCase")]
struct OrderPlacedV1 {
    #[serde(default = "uuid::Uuid::now_v7")] trace: uuid::Uuid,
    customer: Customer, zeta: a::Same, alpha: b::Same, #[serde(alias = "amount")] total: u32, paid: Paid,
    // more
}
DATA struct Customer { #[serde(rename = "no")] account_id: u32, age: u32 }
"#;

#[test]
fn files_are_byte_stable_and_an_edit_is_a_small_diff() {
    let project = Project::new("stable");
    let file = "schemas/OrderPlaced/v1.json";
    let first = project.release(ORDER).read(file);
    insta::assert_snapshot!(first);
    assert_eq!(project.generate().read(file), first);
    std::fs::remove_file(project.root.join(file)).unwrap();
    project.write(
        "Cargo.toml",
        &project
            .read("Cargo.toml")
            .replace("\"raw_value\"", "\"raw_value\", \"preserve_order\""),
    );
    assert_eq!(project.generate().read(file), first);

    project
        .source(&ORDER.replace("// more", "note: Option<String>,"))
        .generate();
    let changed = project.git(&["diff", "--numstat", "schemas"]);
    assert!(
        changed
            .split_whitespace()
            .take(2)
            .map(|count| count.parse::<u32>().unwrap())
            .sum::<u32>()
            <= 8,
        "{}",
        project.git(&["diff", "schemas"])
    );
}

#[test]
fn generated_code_is_clean_under_pedantic_clippy_with_the_runtime_renamed() {
    let project = Project::new("pedantic");
    project.write(
        "Cargo.toml",
        &project.read("Cargo.toml").replace(
            "outbox-runtime = {",
            "events = { package = \"outbox-runtime\",",
        ),
    );
    let derives = "#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, events::OutboxEvent)]";
    let source = format!(
        "#![forbid(unsafe_code)]
        #![deny(warnings, unused_qualifications, clippy::pedantic)]
        {derives} struct PlacedV1 {{ #[outbox(key)] id: u32 }}
        {derives} #[outbox(upcast_from = PlacedV1, aggregate = \"default\")]
        pub struct PlacedV2 {{ #[outbox(key, id)] id: uuid::Uuid, #[outbox(occurred_at)] at: std::time::SystemTime }}
        impl From<PlacedV1> for PlacedV2 {{
            fn from(old: PlacedV1) -> Self {{ Self {{ id: uuid::Uuid::from_u128(old.id.into()), at: std::time::UNIX_EPOCH }} }}
        }}
        {derives} pub struct Paid {{ #[outbox(key)] #[serde(with = \"uuid::serde::simple\")] #[schemars(with = \"String\")] id: uuid::Uuid }}
        #[derive(events::EventSet)] pub enum Set {{ Placed(PlacedV2), Paid(Paid) }}"
    );
    project.write("src/lib.rs", &source);
    Outcome::of(in_project(env!("CARGO"), &project.root).args(["clippy", "--all-targets"]))
        .exits(0);
    project.generate();
}
