//! What no schema states: defaults of fields that earlier releases lacked, and forms that only tests have.

use serde_json::{Value, json};

use crate::project::{DATA, PRELUDE, Project, manifest};

const FILE: &str = "schemas/Sent/v1.json";
const FIRST: &str = "EVENT struct Sent { #[outbox(key)] id: String }";
const SECOND: &str = r#"
fn tries() -> u8 { 3 }
fn now() -> u64 { std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() }
EVENT struct Sent {
    #[outbox(key)] id: String,
    #[serde(default = "tries")] tries: u8,
    #[serde(default = "now")] at: u64,
    #[serde(default)] tags: Vec<String>,
    note: Option<String>,
}
"#;

#[test]
fn a_default_is_kept_once_a_release_lacked_the_field() {
    let project = Project::new("defaults");
    project.release(FIRST).release(SECOND);
    let file: Value = serde_json::from_str(&project.read(FILE)).unwrap();
    assert_eq!(
        file["x-outbox"]["defaults"],
        json!({"/at": "varies", "/tries": {"value": 3}})
    );
    project
        .propose(&SECOND.replace("{ 3 }", "{ 4 }"))
        .exits(1)
        .says("default-changed")
        .says("then reads 3, and the new code 4");
}

#[test]
fn a_nested_field_that_only_tests_have_is_a_warning() {
    let source = "
        EVENT struct Sent { #[outbox(key)] id: String, to: Place, from: Depot }
        #[derive(Serialize, Deserialize, schemars::JsonSchema)]
        struct Depot { city: String }
        #[derive(Serialize, Deserialize, schemars::JsonSchema)]
        struct Place {
            city: String,
            #[cfg(test)]
            floor: u8,
        }";
    let project = Project::new("test-only-field");
    let outcome = project.release(source).commit().check(&[]).exits(0);
    outcome.finds(&["warning not-seen"]);
}

#[test]
fn a_feature_that_only_a_dev_dependency_turns_on_is_a_warning() {
    let project = Project::new("test-only-feature");
    let parts = format!("{}[features]\nfake = []\n", manifest("test-only-parts"));
    let place = "pub struct Place { city: String, #[cfg(feature = \"fake\")] floor: u8 }";
    project.write("parts/Cargo.toml", &parts);
    project.write("parts/src/lib.rs", &format!("{PRELUDE}{DATA} {place}"));
    let with = |features: &str| {
        let parts = "test-only-parts = { path = 'parts'";
        let own = manifest("test-only-feature");
        let manifest = format!(
            "[workspace]\n{own}{parts} }}\n[dev-dependencies]\n{parts}, features = [{features}] }}\n"
        );
        project.write("Cargo.toml", &manifest);
        project
            .propose("EVENT struct Sent { #[outbox(key)] id: String, to: test_only_parts::Place }")
    };
    with("").exits(0).finds(&[]);
    with("'fake'").exits(0).says("The feature `fake`");
}
