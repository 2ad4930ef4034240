//! `check` against git, and its reports.

use crate::project::{Project, outbox};

fn order(fields: &str) -> String {
    format!("EVENT\nstruct OrderPlacedV1 {{\n    #[outbox(key)]\n    id: u32,\n    {fields}\n}}\n")
}

#[test]
fn the_baseline_follows_the_branch() {
    let project = Project::new("branches");
    project
        .source(&order("total: u32"))
        .check(&[])
        .finds(&["breaking stale"]);
    project
        .generate()
        .check(&[])
        .finds(&[])
        .says("no baseline yet");
    project
        .commit()
        .check(&[])
        .finds(&[])
        .says("no baseline yet");

    // On main: uncommitted work is held against HEAD, and a commit against its parent.
    project
        .source(&order("total: u16"))
        .check(&[])
        .finds(&["breaking integer-narrowed", "breaking stale"]);
    project
        .generate()
        .check(&[])
        .finds(&["breaking integer-narrowed"]);
    project
        .commit()
        .check(&[])
        .finds(&["breaking integer-narrowed"]);
    project.check(&["--against", "HEAD"]).finds(&[]);
    project.git(&["reset", "--hard", "HEAD^"]);

    // On a branch: against the merge base, whatever main has done since.
    project.git(&["branch", "feature"]);
    project.release(&order("total: u32, note: Option<String>"));
    project.git(&["switch", "feature"]);
    project.check(&[]).finds(&[]);
    project
        .release(&order(""))
        .commit()
        .check(&[])
        .finds(&["breaking field-removed"]);
    outbox(&project.root.join("src"), &["check"]).exits(1);
    project.git(&["switch", "main"]);
    project.git(&["worktree", "add", "../linked", "feature"]);
    outbox(&project.root.join("../linked"), &["check", "--format=json"])
        .finds(&["breaking field-removed"]);

    project
        .check(&["--against", "nowhere"])
        .exits(2)
        .says("git fetch");
    project.git(&[
        "clone",
        "--quiet",
        "--depth=1",
        &format!("file://{}", project.root.display()),
        "../shallow",
    ]);
    outbox(&project.root.join("../shallow"), &["check"])
        .exits(2)
        .says("fetch-depth: 0");
}

#[test]
fn saved_files_are_not_stale_and_malformed_ones_are_named() {
    let project = Project::new("saved");
    let file = "schemas/OrderPlaced/v1.json";
    let clean = project.release(&order("total: f64")).read(file);
    let minified = serde_json::from_str::<serde_json::Value>(&clean)
        .unwrap()
        .to_string();
    for saved in [clean.replace('\n', "\r\n"), format!("\u{feff}{minified}")] {
        project.write(file, &saved);
        project.check(&[]).finds(&[]);
    }
    project.write(file, &clean.replacen('{', "{\n<<<<<<< HEAD", 1));
    project
        .check(&[])
        .exits(2)
        .says("schemas/OrderPlaced/v1.json is malformed")
        .says("line 2");
    project.run(&["generate"]).exits(2);
    assert!(project.read(file).contains("<<<<<<<"));
}

#[test]
fn no_chain_of_safe_steps_adds_up_to_a_break() {
    let project = Project::new("chain");
    project.release(&order(""));
    project
        .propose(&order("#[serde(default)] total: u32"))
        .finds(&[]);
    project
        .commit()
        .propose(&order("total: u32"))
        .finds(&["breaking required-field-added"])
        .says("An earlier release");

    // With the history gone, the samples still remember.
    project
        .source(&order("#[serde(default)] total: u32"))
        .generate();
    project.git(&["switch", "--orphan", "fresh", "--discard-changes"]);
    project.git(&["checkout", "main", "--", "."]);
    project.commit().git(&["branch", "-M", "main"]);
    project
        .propose(&order("total: u32"))
        .finds(&["breaking sample-refused"]);
}

#[test]
fn reports_point_at_the_source_and_keep_text_as_text() {
    let project = Project::new("reports");
    let source = |cents, name| {
        let money =
            format!("DATA\nstruct Money {{\n    currency: String,\n    cents: {cents},\n}}\n");
        order(&format!("total: Money,\n    {name}")) + &money
    };
    project.release(&source(
        "u64",
        r#"#[serde(rename = "a\n::error::%<b>`\u{1b}##[error]")] odd: Option<bool>,"#,
    ));
    project.source(&source("u32", "")).generate();
    let commit = project.git(&["rev-parse", "--short=10", "HEAD"]);
    for format in ["human", "json", "github", "markdown"] {
        let report = project.run(&["check", "--format", format]).exits(1).stdout;
        insta::assert_snapshot!(format, report.replace(commit.trim(), "[commit]"));
    }
}
