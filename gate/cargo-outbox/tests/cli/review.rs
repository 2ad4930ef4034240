//! What a reviewer is told of safe changes, and of code that does not return.

use crate::project::{Outcome, Project, in_project};

#[test]
fn safe_changes_are_listed_in_words_and_breaks_are_not() {
    let project = Project::new("safe-changes");
    let source = |kinds, cents, fields, more| {
        format!(
            r#"DATA #[serde(tag = "type")] enum Kind {{ {kinds}, #[serde(other)] Unknown }}
            DATA struct Money {{ cents: {cents} }}
            EVENT struct Paid {{ #[outbox(key)] id: u32, kind: Kind, {fields} }}
            EVENT struct Billed {{ #[outbox(key)] id: u32, net: Money, tax: Option<Money> }}
            {more}"#
        )
    };
    project.release(&source("Card { last: u8 }", "u32", "name: String", ""));
    project.source(&source(
        "Card { last: u8, #[serde(default)] brand: String }, Cash { till: u8 }",
        "u16",
        r#"#[serde(default, alias = "title")] name: String, note: Option<String>"#,
        "EVENT struct Voided { #[outbox(key)] id: u32 }",
    ));
    let report = project.generate().run(&["check", "--format=markdown"]);
    let (_, list) = report.stdout.split_once("#### Safe changes\n\n").unwrap();
    insta::assert_snapshot!(list.split("\n\n").next().unwrap());
    project
        .run(&["check"])
        .exits(1)
        .says("safe: Paid v1: `/note` is new and optional: a string or null.\n");
}

#[test]
fn code_that_loops_or_aborts_is_named() {
    let project = Project::new("stuck");
    project.source(
        r#"fn trap(at: &str) {
            match std::env::var("TRAP").unwrap().strip_prefix(at) {
                Some(" loops") => loop { std::thread::park() },
                Some(" aborts") => std::process::abort(),
                _ => {}
            }
        }
        fn read<'de, D: serde::Deserializer<'de>>(from: D) -> Result<u8, D::Error> { trap("read"); u8::deserialize(from) }
        fn write<S: serde::Serializer>(value: &u8, to: S) -> Result<S::Ok, S::Error> { trap("write"); value.serialize(to) }
        EVENT #[outbox(name = "Paid")] struct OldV1 { #[outbox(key)] id: u32, #[serde(deserialize_with = "read", serialize_with = "write")] a: u8 }
        EVENT #[outbox(name = "Paid", upcast_from = OldV1)] struct NewV2 { #[outbox(key)] id: u32 }
        impl From<OldV1> for NewV2 { fn from(old: OldV1) -> Self { trap("upcast"); Self { id: old.id } } }"#,
    );
    for (trap, seconds, event, cause) in [
        (
            "read loops",
            "1",
            "Paid v1 (`OldV1`",
            "`Serialize` did not return within 1 s",
        ),
        (
            "write aborts",
            "",
            "Paid v1 (`OldV1`",
            "`Serialize` ended the process",
        ),
        (
            "upcast aborts",
            "",
            "Paid v2 (`NewV2`",
            "its upcast from v1 ended the process",
        ),
        (
            "",
            "soon",
            "CARGO_OUTBOX_TIMEOUT",
            "whole number of seconds",
        ),
    ] {
        let mut command = in_project(env!("CARGO_BIN_EXE_cargo-outbox"), &project.root);
        command
            .env("TRAP", trap)
            .env("CARGO_OUTBOX_TIMEOUT", seconds);
        Outcome::of(command.arg("check"))
            .exits(2)
            .says(event)
            .says(cause);
    }
}
