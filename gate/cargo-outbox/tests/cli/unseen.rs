//! Breaks that pass if the gate looks at the wrong baseline, does not build the event, or trusts an earlier run.

use serde_json::{Value, json};

use crate::project::{Outcome, Project, in_project, manifest, outbox};

const NARROWED: [&str; 1] = ["breaking integer-narrowed"];

fn order(total: &str) -> String {
    format!("EVENT struct OrderPlacedV1 {{ #[outbox(key)] id: u32, total: {total} }}")
}

fn check_with(project: &Project, name: &str, value: &str) -> Outcome {
    Outcome::of(
        in_project(env!("CARGO_BIN_EXE_cargo-outbox"), &project.root)
            .env(name, value)
            .args(["outbox", "check", "--format=json"]),
    )
}

#[test]
fn schemas_in_a_submodule_have_no_baseline() {
    let project = Project::new("submodule");
    project.source(&order("u32")).generate();
    for command in [
        &["init", "--quiet"][..],
        &["add", "--all"],
        &["commit", "--quiet", "--message=schemas"],
    ] {
        project.git(&[&["-C", "schemas"], command].concat());
    }
    project
        .commit()
        .propose(&order("u16"))
        .exits(2)
        .says("submodule");
}

#[test]
fn the_base_comes_from_the_variables_of_ci() {
    let project = Project::new("ci-base");
    project
        .source("")
        .commit()
        .git(&["switch", "--create", "release/1"]);
    let released = project.release(&order("u32")).git(&["rev-parse", "HEAD"]);
    project.git(&["switch", "--create", "fix"]);
    project
        .release(&order("u16"))
        .release(&order("u16, note: Option<u8>"));
    project.write(
        "../event.json",
        &format!(r#"{{"before": "{}"}}"#, released.trim()),
    );
    for (name, value) in [
        ("GITHUB_BASE_REF", "release/1"),
        ("GITHUB_EVENT_PATH", "../event.json"),
        ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "release/1"),
        ("CI_COMMIT_BEFORE_SHA", released.trim()),
    ] {
        check_with(&project, name, value).finds(&NARROWED);
    }
}

#[test]
fn main_is_checked_by_its_last_change_to_the_schemas() {
    let project = Project::new("two-commits");
    project
        .release(&order("u32"))
        .release(&order("u16"))
        .write("README.md", "Orders");
    project.commit().check(&[]).finds(&NARROWED);
}

#[test]
fn an_event_that_is_not_built_blocks_until_it_is_built_or_excluded() {
    let project = Project::new("never-built");
    let configure = |setting: &str| {
        project.write(
            "Cargo.toml",
            &format!(
                "[workspace.metadata.outbox]\n{setting}\n{}[features]\norders = []\n",
                manifest("never-built")
            ),
        )
    };
    configure("");
    let source = format!(
        r#"EVENT struct Built {{ #[outbox(key)] id: u32 }} #[cfg(feature = "orders")] {}"#,
        order("u32")
    );
    project.propose(&source).finds(&["breaking not-built"]);
    configure(r#"exclude = ["OrderPlaced"]"#);
    project.propose(&source).finds(&[]);
    configure(r#"features = ["orders"]"#);
    project.propose(&source).finds(&[]);
    assert!(
        project
            .read("schemas/OrderPlaced/v1.json")
            .contains("total")
    );
}

#[test]
fn a_field_behind_a_feature_that_members_disagree_on_is_a_warning() {
    let project = Project::new("uneven");
    project.write("Cargo.toml", &format!("[workspace]\nmembers = [\"with\", \"without\"]\ndefault-members = [\".\"]\n{}[features]\nnotes = []\n", manifest("uneven")));
    for (member, features) in [("with", r#"["notes"]"#), ("without", "[]")] {
        project.write(&format!("{member}/Cargo.toml"), &format!("[package]\nname = \"uneven-{member}\"\nedition = \"2024\"\n[dependencies]\nuneven = {{ path = \"..\", features = {features} }}\n"));
        project.write(&format!("{member}/src/lib.rs"), "");
    }
    project
        .propose(&order(r#"u32, #[cfg(feature = "notes")] note: Option<u8>"#))
        .finds(&["warning not-seen"])
        .says("notes");
}

#[test]
fn names_in_a_file_that_does_not_mention_serde_are_tried() {
    let project = Project::new("other-file");
    let names = |names: &str| {
        project.write(
            "src/names.rs",
            &format!("impl TryFrom<String> for crate::Plan {{ type Error = u8; fn try_from(name: String) -> Result<Self, u8> {{ if matches!(&*name, {names}) {{ Ok(Self(name)) }} else {{ Err(0) }} }} }}"),
        );
    };
    let source = format!(
        r#"mod names; DATA #[serde(try_from = "String")] struct Plan(String); {}"#,
        order("Plan")
    );
    names(r#""bronze" | "silver" | "gold" | "iron" | "tin""#);
    // The second check is answered from what the first has learned, and the edit must get past that.
    project.release(&source).check(&["--against=HEAD"]).exits(0);
    names(r#""bronze" | "gold" | "iron" | "tin""#);
    project.check(&[]).exits(1).says("stale");
    project.propose(&source).exits(1).says("silver");
}

#[test]
fn a_changed_dependency_gets_past_what_earlier_runs_have_learned() {
    let project = Project::new("changed-dependency");
    let limit = |most: u8| {
        project.write(
            "../limits/src/lib.rs",
            &format!("pub fn allows(score: u8) -> bool {{ score <= {most} }}"),
        )
    };
    project.write(
        "../limits/Cargo.toml",
        "[package]\nname = \"limits\"\nedition = \"2024\"\n",
    );
    project.write(
        "Cargo.toml",
        &format!(
            "[workspace]\n{}limits = {{ path = \"../limits\" }}\n",
            manifest("changed-dependency")
        ),
    );
    let source = format!(
        r#"DATA #[serde(try_from = "u8")] struct Score(u8);
        impl TryFrom<u8> for Score {{ type Error = u8; fn try_from(score: u8) -> Result<Self, u8> {{ if limits::allows(score) {{ Ok(Self(score)) }} else {{ Err(score) }} }} }} {}"#,
        order("Score")
    );
    limit(100);
    project
        .release(&source)
        .check(&["--against=HEAD"])
        .finds(&[]);
    limit(50);
    project.check(&["--against=HEAD"]).exits(1).says("stale");
}

#[test]
fn a_break_257_structs_deep_does_not_pass() {
    let folder = tempfile::tempdir().unwrap();
    for (file, format) in [("old.json", "uint32"), ("new.json", "uint16")] {
        let holding =
            |a: Value| json!({"type": "object", "properties": {"a": a}, "required": ["a"]});
        let list_of = |at: usize| {
            holding(json!({"type": "array", "items": {"$ref": format!("#/$defs/S{at}")}}))
        };
        let mut contract = list_of(0);
        contract["$defs"] = (0..257)
            .map(|at| (format!("S{at}"), list_of(at + 1)))
            .collect();
        contract["$defs"]["S257"] =
            holding(json!({"type": "integer", "format": format, "minimum": 0}));
        contract["x-outbox"] =
            json!({"format": 1, "name": "E", "version": 1, "aggregate": "a", "key": ["/a"]});
        std::fs::write(folder.path().join(file), contract.to_string()).unwrap();
    }
    outbox(folder.path(), &["diff", "old.json", "new.json"]).exits(1);
}

#[test]
fn events_are_found_through_a_facade_and_beside_a_shared_library() {
    let project = Project::new("facade");
    let own = manifest("facade");
    let runtime = own
        .lines()
        .find(|line| line.starts_with("outbox-runtime"))
        .unwrap();
    project.write(
        "../platform/Cargo.toml",
        &format!("[package]\nname = \"platform\"\nedition = \"2024\"\n[dependencies]\n{runtime}\n"),
    );
    project.write("../platform/src/lib.rs", "pub use outbox_runtime::*;");
    project.write(
        "Cargo.toml",
        &format!(
            "[workspace]\n{}",
            own.replace(runtime, "platform = { path = \"../platform\" }")
        ),
    );
    project.write(
        "seven.rs",
        "#[no_mangle] pub extern \"C\" fn seven() -> u8 { 7 }",
    );
    project.write(
        "build.rs",
        r#"fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            assert!(std::process::Command::new("rustc").args(["--crate-type=cdylib", "seven.rs", "--out-dir", &out]).status().unwrap().success());
            println!("cargo::rustc-link-search=native={out}\ncargo::rustc-link-lib=dylib=seven\ncargo::rerun-if-changed=seven.rs");
        }"#,
    );
    let source = |total| {
        format!(
            r#"extern crate platform as outbox_runtime; unsafe extern "C" {{ safe fn seven() -> u8; }} fn days() -> u8 {{ seven() }} {}"#,
            order(&format!(r#"{total}, #[serde(default = "days")] days: u8"#))
        )
    };
    project
        .release(&source("u32"))
        .propose(&source("u16"))
        .finds(&NARROWED);
}
