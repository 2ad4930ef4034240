//! Two branches edit one event, and `generate` resolves the conflict in its file.

use std::process::Command;

use serde_json::Value;

use crate::project::{Outcome, Project};

const FILE: &str = "schemas/Paid/v1.json";

/// The two fields are far enough apart that the source merges.
fn paid(first: &str, last: &str) -> String {
    format!("EVENT\nstruct Paid {{\n{first}\n#[outbox(key)]\nid: u32,\ntotal: u32,\n{last}\n}}\n")
}

fn samples(text: &str) -> Vec<Value> {
    let file: Value = serde_json::from_str(text).unwrap();
    file["x-outbox"]["samples"].as_array().unwrap().clone()
}

#[test]
fn generate_resolves_a_conflict_and_keeps_the_samples_of_both_sides() {
    let project = Project::new("conflicts");
    let (note, notice) = ("note: Option<String>,", "notice: Option<bool>,");
    project.release(&paid("", "")).git(&["branch", "topic"]);
    let ours = project.release(&paid(note, "")).read(FILE);
    project.git(&["switch", "topic"]);
    let theirs = project.release(&paid("", notice)).read(FILE);
    let wanted = [samples(&ours), samples(&theirs)].concat();
    project.git(&["config", "user.name", "test"]);
    project.git(&["config", "user.email", "test@example.com"]);
    let conflict = |operation, style| {
        project.git(&["config", "merge.conflictStyle", style]);
        Outcome::of(
            Command::new("git")
                .current_dir(&project.root)
                .args([operation, "main"]),
        )
        .exits(1)
        .says(FILE);
    };
    let resolve = || {
        project.run(&["generate"]).exits(0).says("both sides");
        project.read(FILE)
    };

    conflict("merge", "merge");
    project
        .check(&[])
        .exits(2)
        .says("has a merge conflict")
        .says("run `cargo outbox generate`");
    let resolved = resolve();
    assert!(
        wanted
            .iter()
            .all(|sample| samples(&resolved).contains(sample)),
        "{resolved}"
    );
    // Taking one side loses nothing, since the index has the other.
    project.git(&["checkout", "--ours", FILE]);
    assert_eq!(resolve(), resolved);
    project.commit().check(&[]).finds(&[]);
    project.git(&["reset", "--hard", "HEAD^"]);

    // Once the markers are staged, they are all that there is.
    for (operation, style, end) in [("rebase", "diff3", "\r\n"), ("merge", "zdiff3", "\n")] {
        conflict(operation, style);
        let marked = project.read(FILE).replace('\n', end);
        project.write(FILE, &marked);
        project.git(&["add", "--all"]);
        assert_eq!(resolve(), resolved);

        let damaged = marked.replacen("=======", "=======\n{", 1);
        project.write(FILE, &damaged);
        project
            .run(&["generate"])
            .exits(2)
            .says("git checkout --merge");
        assert_eq!(project.read(FILE), damaged);
        project.git(&["add", "--all"]);
        project.git(&[operation, "--abort"]);
    }
}

#[test]
fn a_value_that_only_the_other_side_wrote_is_tried_on_the_merged_code() {
    let project = Project::new("conflicting-records");
    let source = |more: &str| {
        format!(
            r#"fn tier<'d, D: serde::Deserializer<'d>>(d: D) -> Result<String, D::Error> {{
                Some(String::deserialize(d)?).filter(|name| ["amber", "bronze", {more}].contains(&name.as_str())).ok_or(serde::de::Error::custom("no such tier"))
            }}
            EVENT struct Paid {{ #[outbox(key)] id: u32, #[serde(deserialize_with = "tier")] tier: String }}"#
        )
    };
    project.release(&source("")).git(&["branch", "topic"]);
    project
        .release(&source(r#""silver""#))
        .git(&["switch", "topic"]);
    project.release(&source(r#""copper""#));
    project.git(&["config", "user.name", "test"]);
    project.git(&["config", "user.email", "test@example.com"]);
    Outcome::of(
        Command::new("git")
            .current_dir(&project.root)
            .args(["merge", "main"]),
    )
    .exits(1)
    .says(FILE);

    // No closed set of names shows that this refuses "silver", and no literal does.
    let merged = source("").replace(
        r#"["amber", "bronze", ].contains(&name.as_str())"#,
        "!name.is_empty() && !name.starts_with(\"sil\")",
    );
    project.source(&merged).generate().commit();
    project
        .check(&["--against=main", "--compatibility=backward"])
        .finds(&["breaking string-narrowed"])
        .says("silver");
}
