//! The record of what the real code does, and files that lack it.

use serde_json::{Value, json};

use crate::project::Project;

const FILE: &str = "schemas/Rated/v1.json";
const SOURCE: &str = r#"
fn percent<'d, D: serde::Deserializer<'d>>(d: D) -> Result<u8, D::Error> {
    Some(u8::deserialize(d)?).filter(|n| *n <= 100).ok_or(serde::de::Error::custom("too large"))
}
EVENT struct Rated { #[outbox(key)] id: uuid::Uuid, note: Option<String>, #[serde(deserialize_with = "percent")] score: u8 }
"#;

#[test]
fn a_file_without_the_record_is_a_baseline_and_generate_adds_it() {
    let project = Project::new("behaviour");
    let recorded = project.source(SOURCE).generate().read(FILE);
    let mut bare: Value = serde_json::from_str(&recorded).unwrap();
    assert_eq!(
        bare["x-outbox"]
            .as_object_mut()
            .unwrap()
            .remove("behaviour"),
        Some(json!({"/score": {"range": "0..=100", "numbers": "refused", "strings": "refused"}}))
    );

    project.write(FILE, &bare.to_string());
    project
        .commit()
        .check(&[])
        .finds(&["breaking stale", "info not-recorded"]);
    assert_eq!(project.generate().read(FILE), recorded);
    project.check(&[]).says("may pass this once");

    project.commit().source(&SOURCE.replace("<= 100", "<= 120"));
    project.write(FILE, &bare.to_string());
    let outcome = project.check(&[]).exits(1);
    outcome
        .says("integer-widened")
        .says("may hold 101")
        .says("stale");
}

#[test]
fn two_losses_with_one_first_value_are_two_changes() {
    let project = Project::new("behaviour-digest");
    project.source(SOURCE).generate().commit();
    let [first, second] = ["<= 90", "<= 80"].map(|limit| {
        project.source(&SOURCE.replace("<= 100", limit)).generate();
        let findings = project.check(&[]).exits(1).findings();
        findings
            .into_iter()
            .find(|finding| finding["rule"] == "integer-narrowed")
            .unwrap()
    });
    assert_eq!(first["message"], second["message"]);
    assert_ne!(first["change"], second["change"]);
}
