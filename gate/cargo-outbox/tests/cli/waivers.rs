//! A waiver covers the change that it was written for, and no other.

use std::fs;

use serde_json::json;

use crate::project::{Outcome, Project, outbox};

const FILE: &str = "schemas/waivers.toml";

/// The entries that a human report offers, with a reason.
pub fn offered(report: &Outcome) -> String {
    let (_, rest) = report.stdout.split_once("with your reason:").unwrap();
    let lines = rest.lines().filter(|line| line.starts_with("  "));
    (lines.collect::<Vec<_>>().join("\n") + "\n").replace("reason = \"\"", "reason = \"Agreed.\"")
}

fn unnamed(event: &str, rule: &str, path: &str) -> String {
    format!(
        "[[waiver]]\nevent = {event:?}\nversion = 1\nrule = {rule:?}\npath = {path:?}\nreason = \"Agreed.\"\n"
    )
}

#[test]
fn a_shared_type_needs_one_waiver_which_covers_no_later_change() {
    let project = Project::new("shared-waiver");
    let source = |currencies, hops, own| {
        format!(
            "DATA enum Currency {{ {currencies} }}
            DATA struct Money {{ currency: Currency }}
            DATA struct Trace {{ hops: {hops} }}
            EVENT struct Paid {{ #[outbox(key)] id: u32, total: Money, own: {own}, #[serde(flatten)] trace: Trace }}
            EVENT struct Quoted {{ #[outbox(key)] id: u32, wanted: Option<Currency>, own: {own}, #[serde(flatten)] trace: Trace }}
            EVENT struct Rated {{ #[outbox(key)] id: u32, all: Vec<Currency> }}"
        )
    };
    project.release(&source("Eur, Usd", "u32", "u32"));
    project
        .source(&source("Eur, Usd, Chf", "u16", "u16"))
        .generate();
    let report = project.run(&["check"]).exits(1);
    let report = report
        .says("Blocked, 4 breaking findings")
        .says("in `Currency`, so it is also in Quoted v1 at `/wanted`, Rated v1 at `/all/*`")
        .says("in `Trace`, so it is also in Quoted v1 at `/hops`")
        .says(r#"change = ["+the variant `Chf`"]"#);
    let first = offered(&report);
    assert_eq!(first.matches("[[waiver]]").count(), 4, "{first}");
    project.write(FILE, &first);
    let findings = project.commit().check(&[]).exits(0).findings();
    assert_eq!(findings.len(), 7);
    assert!(findings.iter().all(|one| one["waived"] == "Agreed."));

    project
        .source(&source("Eur, Usd, Chf, Jpy", "u16", "u16"))
        .generate();
    let report = project.run(&["check"]).exits(1);
    let report = report
        .says("Blocked, 1 breaking finding,")
        .says("written for another change");
    // Seen from two steps back, the two waivers cover the two variants together.
    project.check(&["--against=HEAD^"]).exits(1);
    project.write(FILE, &(first + &offered(&report)));
    project.check(&["--against=HEAD^"]).exits(0);
}

#[test]
fn a_waiver_that_names_no_change_opens_and_gets_its_replacement() {
    let project = Project::new("unnamed-waiver");
    let source =
        |count| format!("EVENT struct Counted {{ #[outbox(key)] id: u32, count: {count} }}");
    project
        .release(&source("u32"))
        .write(FILE, &unnamed("Counted", "integer-narrowed", "/count"));
    project
        .propose(&source("u16"))
        .finds(&["breaking integer-narrowed", "warning waiver-unused"])
        .says("names no `change`");
    project.write(FILE, &offered(&project.run(&["check"])));
    project.check(&[]).finds(&["info integer-narrowed"]);
}

#[test]
fn diff_holds_waivers_to_their_changes() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    let schemas = |side: &str, format: &str, length: u32| {
        let contract = json!({
            "type": "object", "properties": {"a": {"type": "integer", "format": format}}, "required": ["a"],
            "x-outbox": {"format": 1, "name": "E", "version": 1, "aggregate": "a", "key": ["/a"]},
        });
        write(&format!("{side}/E/v1.json"), &contract.to_string());
        let plain = json!({"properties": {"a": {"maxLength": length}}});
        write(&format!("{side}/plain.json"), &plain.to_string());
    };
    let run = |format| outbox(folder.path(), &["diff", "old", "new", "--format", format]);
    schemas("old", "uint32", 9);
    schemas("new", "uint16", 5);
    let offer = offered(&run("human").says(r#"change = ["-u32", "+u16"]"#));
    write("new/waivers.toml", &offer);
    run("json").finds(&["info integer-narrowed", "info schema-narrowed"]);
    schemas("new", "uint8", 3);
    run("json").finds(&["breaking integer-narrowed", "breaking schema-narrowed"]);

    schemas("new", "uint8", 9);
    let unnamed = unnamed("E", "integer-narrowed", "/a");
    write("new/waivers.toml", &unnamed);
    run("json").finds(&["breaking integer-narrowed"]);

    for (entry, cause) in [
        ("change = []", "needs either `event`"),
        ("places = ['E v1 /a']", "needs either `event`"),
        ("places = ['E /a']\nchange = []", "has a place that is not"),
    ] {
        let entry = format!("[[waiver]]\nrule = 'a'\nreason = 'b'\n{entry}");
        write("new/waivers.toml", &entry);
        run("human").exits(2).says("waivers.toml").says(cause);
    }
}
