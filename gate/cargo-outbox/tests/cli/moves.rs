//! A break stays in view when its workspace moves, or another commit follows it.

use std::fs;

use crate::project::{EVENT, Outcome, PRELUDE, Project, in_project, manifest, outbox};

fn event(name: &str, fields: &str) -> String {
    format!("{EVENT} struct {name} {{ #[outbox(key)] id: u32, {fields} }}\n")
}

fn relocate(project: &Project, from: &str, to: &str, names: &[&str]) {
    fs::create_dir_all(project.root.join(to)).unwrap();
    for name in names {
        let path = |folder| project.root.join(folder).join(name);
        fs::rename(path(from), path(to)).unwrap();
    }
}

fn propose(project: &Project, folder: &str, source: &str) -> Outcome {
    project.write(
        &format!("{folder}/src/lib.rs"),
        &format!("{PRELUDE}{source}"),
    );
    outbox(&project.root.join(folder), &["generate"]).exits(0);
    outbox(&project.root.join(folder), &["check", "--format=json"])
}

#[test]
fn the_baseline_and_its_history_follow_a_workspace_that_moves() {
    const CODE: &[&str] = &["Cargo.toml", "Cargo.lock", "src"];
    let project = Project::new("moves");
    let both = |fields| event("Paid", fields) + &event("Sent", "");
    project.release(&both("total: u32"));
    project.release(&both("total: u32, #[serde(default)] tax: u8"));

    relocate(&project, "", "back end", &[CODE, &["schemas"]].concat());
    propose(
        &project,
        "back end",
        &both("total: u16, #[serde(default)] tax: u8"),
    )
    .finds(&["breaking integer-narrowed"])
    .says("in `schemas`");
    project.commit();
    outbox(&project.root.join("back end"), &["check", "--format=json"])
        .finds(&["breaking integer-narrowed"]);

    // The files stay behind, an event is dropped, and only a release from before both moves lacks `tax`.
    relocate(&project, "back end", "apps/shop", CODE);
    propose(&project, "apps/shop", &event("Paid", "total: u16, tax: u8"))
        .finds(&[
            "breaking required-field-added",
            "breaking version-removed",
            "warning sample-removed",
        ])
        .says("An earlier release");

    // With no event left in common, the package's name tells.
    fs::remove_dir_all(project.root.join("apps/shop/schemas")).unwrap();
    propose(&project, "apps/shop", &event("Settled", "")).finds(&["breaking version-removed"; 2]);

    // A workspace that stays keeps its events, even if a new one has an event of the same name.
    project.git(&["reset", "--hard"]);
    fs::remove_dir_all(project.root.join("apps/shop/schemas")).unwrap();
    project.write(
        "apps/shop/Cargo.toml",
        &format!("[workspace]\n{}", manifest("moves-apart")),
    );
    propose(&project, "apps/shop", &event("Paid", "total: u8"))
        .finds(&[])
        .says("no baseline yet");
    // It hands over the ones whose files leave it.
    fs::remove_dir_all(project.root.join("back end/schemas/Paid")).unwrap();
    outbox(&project.root.join("apps/shop"), &["check", "--format=json"]).finds(&[
        "breaking field-removed",
        "breaking integer-narrowed",
        "warning sample-removed",
    ]);
}

#[test]
fn the_action_finds_a_break_in_any_commit_of_a_push() {
    let project = Project::new("pushes");
    let runner = project.root.parent().unwrap();
    // As after a hit in the cache.
    let installed = runner.join("cargo-outbox/bin");
    std::fs::create_dir_all(&installed).unwrap();
    std::fs::copy(
        env!("CARGO_BIN_EXE_cargo-outbox"),
        installed.join("cargo-outbox"),
    )
    .unwrap();
    let push_after = |before: &str| {
        project.write(
            "../event.json",
            &format!(r#"{{"before": "{}"}}"#, before.trim()),
        );
        let (origin, checkout) = (
            format!("file://{}", project.root.display()),
            runner.join(before.trim()),
        );
        project.git(&[
            "clone",
            "--quiet",
            "--depth=1",
            &origin,
            checkout.to_str().unwrap(),
        ]);
        let mut step = in_project("bash", &checkout);
        step.args([
            concat!(env!("CARGO_MANIFEST_DIR"), "/../action/gate.sh"),
            "check",
        ]);
        Outcome::of(
            step.env("GITHUB_EVENT_PATH", "../event.json")
                .env("RUNNER_TEMP", runner),
        )
    };
    let paid = |fields: &str| format!("EVENT struct Paid {{ #[outbox(key)] id: u32, {fields} }}");
    project.release(&paid("total: u32"));
    push_after(&"0".repeat(40)).exits(0).says("no baseline yet");
    let before = project.git(&["rev-parse", "HEAD"]);
    project
        .release(&paid("total: u16"))
        .release(&paid("total: u16, note: Option<u8>"));
    push_after(&before).exits(1).says("integer-narrowed");
}
