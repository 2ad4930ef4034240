//! `bump` and `retire`.

use std::fmt::Write as _;
use std::fs;

use serde_json::Value;

use crate::project::{Outcome, Project, in_project, manifest};

const COMMON: &str = "use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An amount.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Money {
    // Never negative.
    pub cents: u16,
    pub currency: Currency,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub enum Currency {
    Eur,
    Usd,
}
";

fn cargo(project: &Project, arguments: &[&str]) -> Outcome {
    Outcome::of(in_project(env!("CARGO"), &project.root).args(arguments))
}

fn edit(project: &Project, file: &str, from: &str, to: &str) {
    let text = project.read(file);
    assert!(text.contains(from), "no {from:?} in {text}");
    project.write(file, &text.replacen(from, to, 1));
}

#[track_caller]
fn assert_ready(project: &Project) {
    cargo(
        project,
        &[
            "fmt",
            "--check",
            "--package",
            "shop-events",
            "--package",
            "money",
        ],
    )
    .exits(0);
    cargo(
        project,
        &[
            "clippy",
            "--all-targets",
            "--no-deps",
            "--",
            "-D",
            "warnings",
        ],
    )
    .exits(0);
    project.check(&[]).exits(0);
    project.commit();
}

#[test]
fn one_word_and_one_command_widen_a_shared_type_three_times_and_versions_retire() {
    let project = Project::new("shop-events");
    project.write(
        "Cargo.toml",
        &format!(
            "[workspace]\n{}money = {{ path = \"money\" }}\n",
            manifest("shop-events")
        ),
    );
    project.write("money/Cargo.toml", &manifest("money"));
    project.write("money/src/lib.rs", COMMON);
    project.write(
        "src/lib.rs",
        &include_str!("bump_events.rs.txt").replace('\n', "\r\n"),
    );
    project.generate().commit();
    project.run(&["bump"]).exits(0).says("No edit breaks");

    edit(&project, "money/src/lib.rs", "u16", "u32");
    project.check(&[]).exits(1).says("cargo outbox bump");
    let edited = project.git(&["diff"]);
    project
        .run(&["bump", "--dry-run"])
        .exits(0)
        .says("Would write src/money_v1.rs");
    assert_eq!(
        project.git(&["status", "--short"]) + &project.git(&["diff"]),
        format!(" M money/src/lib.rs\n{edited}")
    );
    project
        .generate()
        .run(&["bump"])
        .exits(0)
        .says("Refunded is at v2 now. Deploy in any order");
    let frozen = project.read("src/money_v1.rs");
    assert!(
        frozen.contains("// Never negative.\r\n") && !frozen.contains("enum Currency"),
        "{frozen}"
    );
    assert!(
        !project
            .read("src/lib.rs")
            .replace("\r\n", "")
            .contains('\n')
    );
    assert_ready(&project);

    edit(&project, "money/src/lib.rs", "u32", "u64");
    project.run(&["bump"]).exits(0).says("OrderPlaced is at v3");
    assert_ready(&project);
    edit(
        &project,
        "money/src/lib.rs",
        "    Usd,\n",
        "    Usd,\n    Chf,\n",
    );
    project.run(&["bump"]).exits(0).says("OrderPlaced is at v4");
    assert_ready(&project);

    project
        .run(&["retire", "OrderPlaced", "--version=2"])
        .exits(2)
        .says("retire that first");
    for step in ["no longer written", "no longer read"] {
        for event in ["OrderPlaced", "Refunded", "Quoted", "Listed", "Paid"] {
            project
                .run(&["retire", event, "--version=1"])
                .exits(0)
                .says(step);
        }
        assert_ready(&project);
    }
    assert!(!project.root.join("src/money_v1.rs").exists());
}

#[test]
fn a_split_name_takes_one_expression_each_way() {
    let project = Project::new("split-name");
    let source =
        |fields: &str| format!("EVENT\npub struct Joined {{ #[outbox(key)] id: u32, {fields} }}");
    project
        .release(&source("name: String"))
        .source(&source("name: Name").replace(
            "EVENT",
            "DATA pub struct Name { given: String, family: Option<String> }\nEVENT",
        ));
    project
        .run(&["bump"])
        .exits(0)
        .says("only you can write: 2");
    cargo(&project, &["check"])
        .exits(101)
        .says("turn `old.name` from `String` into `super::Name`");
    let mut text = project.read("src/joined_v1.rs");
    for expression in [
        "match old.name.split_once(' ') { Some((given, family)) => super::Name { given: given.into(), family: Some(family.into()) }, None => super::Name { given: old.name, family: None } }",
        "new.name.family.iter().fold(new.name.given.clone(), |given, family| format!(\"{given} {family}\"))",
    ] {
        let start = text.find("compile_error!").unwrap();
        let end = start + text[start..].find("),\n").unwrap();
        text.replace_range(start..=end, expression);
    }
    project.write("src/joined_v1.rs", &text);
    project.generate().check(&[]).exits(0);
}

#[test]
fn a_compatible_edit_is_offered_first_and_a_failure_changes_nothing() {
    let project = Project::new("no-bump");
    let source = |item: &str, more: &str| {
        format!(
            "macro_rules! id {{ ($name:ident) => {{ DATA pub struct $name({item}); }} }} id!(Sku);\nEVENT\npub struct Stocked {{ #[outbox(key)] id: u32, sku: Sku, {more} }}"
        )
    };
    project
        .release(&source("u8", ""))
        .source(&source("u8", "count: u8"));
    project
        .run(&["bump"])
        .exits(1)
        .says("Make it an `Option`")
        .says("cargo outbox bump Stocked");
    project
        .run(&["bump", "Stoked"])
        .exits(2)
        .says("no edit breaks an event named `Stoked`");
    let before = project.source(&source("u16", "")).git(&["diff"]);
    project.run(&["bump"]).exits(2).says("`Sku`, which a macro");
    assert_eq!(
        (project.git(&["diff"]), project.git(&["status", "--short"])),
        (before, " M src/lib.rs\n".to_owned())
    );
}

#[test]
fn namesakes_stay_and_a_private_default_is_copied() {
    let project = Project::new("namesakes");
    let source = |float: &str| {
        format!(
            "#[cfg(unix)] mod sys {{ pub struct A; }} #[cfg(not(unix))] mod sys {{}}
            pub mod rates {{ use super::*; fn one() -> u8 {{ 1 }} DATA pub struct Rate {{ pub value: {float}, #[serde(default = \"one\")] pub per: u8 }} }}
            mod other {{ pub struct RatedV1; fn make() -> RatedV1 {{ RatedV1 }} }}
            enum Job {{ RatedV1(RatedV1) }} fn job(rated: RatedV1) -> Job {{ Job::RatedV1(rated) }}
            EVENT pub struct RatedV1 {{ #[outbox(key)] id: u32, rate: rates::Rate }}"
        )
    };
    project
        .release(&source("f32"))
        .source(&source("f64"))
        .run(&["bump"])
        .exits(0);
    let text = project.read("src/lib.rs");
    assert!(
        text.contains("RatedV1(RatedV2) } fn job(rated: RatedV2) -> Job { Job::RatedV1(")
            && text.contains("pub struct RatedV1; fn make() -> RatedV1 { RatedV1 }"),
        "{text}"
    );
    project.check(&[]).exits(0);
}

#[test]
fn two_branches_that_each_bump_one_event_merge() {
    let project = Project::new("two-bumps");
    let event = |name: &str| {
        format!(
            "EVENT\npub struct {name} {{\n    #[outbox(key)]\n    id: u32,\n    {}: u8,\n    a: bool,\n    b: bool,\n}}\n\n",
            name.to_lowercase()
        )
    };
    project.release(&(event("Paid") + &event("Sent")));
    for name in ["paid", "sent"] {
        project.git(&["switch", "--create", name, "main"]);
        edit(
            &project,
            "src/lib.rs",
            &format!("{name}: u8"),
            &format!("{name}: u16"),
        );
        project.run(&["bump"]).exits(0);
        project.commit();
    }
    project.git(&["merge", "--no-edit", "paid"]);
    project.check(&[]).exits(0);
}

#[test]
fn each_breaking_case_passes_the_gate_or_says_what_to_write() {
    let cases = include_str!("export/evolution.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let cases: Vec<_> = cases.filter(|case| case["verdict"] == "breaking").collect();
    let name = |case: &Value| case["name"].as_str().unwrap().to_owned();
    let source = |is_edited: &dyn Fn(&String) -> bool| {
        cases.iter().fold(String::new(), |mut source, case| {
            let code = case[if is_edited(&name(case)) { "new" } else { "old" }]
                .as_str()
                .unwrap();
            let _ = writeln!(
                source,
                "#[allow(non_snake_case)] pub mod {} {{\nuse super::*;\n{code}}}",
                name(case)
            );
            source
        })
    };
    let project = Project::new("bump-cases");
    let bump = |names: &[String]| {
        project
            .source(&source(&|name| names.contains(name)))
            .run(&[vec!["bump"], names.iter().map(String::as_str).collect()].concat())
            .exits(0)
    };
    let all: Vec<_> = cases.iter().map(name).collect();
    project.release(&source(&|_| false));
    bump(&all);
    let errors = cargo(&project, &["check", "--message-format=short"])
        .exits(101)
        .stderr;
    assert!(!errors.contains("error["), "{errors}");
    let unaided: Vec<_> = all
        .into_iter()
        .filter(|name| !errors.contains(&format!("src/{name}/")))
        .collect();
    assert_eq!(
        unaided.join(" "),
        "AddOptionalToClosed RenameAll StopOmittingEmpty WidenU32 WidenI32 ListItemNullable MapEnumKeyGrows VariantCase DataVariantAdded \
         TagRenamed TaggingChanged FlattenedEnumGrows"
    );

    fs::remove_dir_all(project.root.join("src")).unwrap();
    bump(&unaided);
    project.check(&[]).exits(0);
}
