//! Samples, and the code that they are run through.

use serde_json::{Value, json};

use crate::project::Project;

fn samples(project: &Project, file: &str) -> Vec<Value> {
    serde_json::from_str::<Value>(&project.read(file)).unwrap()["x-outbox"]["samples"]
        .as_array()
        .unwrap()
        .clone()
}

const STRICT: &str = r#"
DATA #[serde(try_from = "String")] struct Sku(String);
impl TryFrom<String> for Sku {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> { if text.starts_with("sku#") { Ok(Self(text)) } else { Err("not a SKU") } }
}
EVENT /*example*/ struct Stocked { #[outbox(key)] id: u32, sku: Sku, /*more*/ }
"#;

#[test]
fn a_strict_type_passes_and_takes_its_samples_from_an_example() {
    let project = Project::new("strict");
    let file = "schemas/Stocked/v1.json";
    project.propose(STRICT).finds(&["warning no-samples"]);
    let with_example = STRICT.replace(
        "/*example*/",
        r#"#[schemars(example = Stocked { id: 7, sku: Sku("sku#1".into()), /*none*/ })]"#,
    );
    project.propose(&with_example).finds(&[]);
    let first = samples(&project, file);
    assert!(
        first.len() > 1 && first.contains(&json!({"id": 7, "sku": "sku#1"})),
        "{first:?}"
    );

    let grown = with_example
        .replace("/*more*/", "note: Option<String>")
        .replace("/*none*/", "note: None");
    project.commit().propose(&grown).finds(&[]);
    let second = samples(&project, file);
    assert!(
        first.iter().all(|sample| second.contains(sample))
            && second.iter().any(|sample| sample["note"].is_string()),
        "{second:?}"
    );
    project
        .commit()
        .propose(&grown.replace("starts_with(\"sku#\")", "starts_with(\"SKU\")"))
        .exits(1)
        .says("sample-refused");
    assert!(project.read(file).contains(r#"{"id":7,"sku":"sku#1"}"#));
}

#[test]
fn upcasters_may_refuse_made_up_samples_but_may_not_get_worse() {
    let project = Project::new("upcasts");
    let v1 = "EVENT struct PaidV1 { #[outbox(key)] id: u32, cents: u8 }";
    let chain = |accepts: &str| {
        format!(
            "{v1} EVENT #[outbox(upcast_from = PaidV1)] struct PaidV2 {{ #[outbox(key)] id: u32 }}
            impl TryFrom<PaidV1> for PaidV2 {{
                type Error = &'static str;
                fn try_from(old: PaidV1) -> Result<Self, Self::Error> {{ if {accepts} {{ Ok(Self {{ id: old.id }}) }} else {{ Err(\"no\") }} }}
            }}"
        )
    };
    project.release(v1);
    project
        .propose(&chain("false"))
        .finds(&["breaking upcast-failed", "info version-added"]);
    project
        .propose(&chain("1 / old.cents < 9"))
        .finds(&["breaking upcast-failed", "info version-added"])
        .says("panicked")
        .says("write it as `TryFrom`");
    project
        .propose(&chain("old.cents > 0"))
        .finds(&["warning upcast-failed", "info version-added"]);
    project.commit().check(&["--against=HEAD"]).finds(&[]);
    project
        .propose(&chain("old.cents > 0 && old.cents < 200"))
        .finds(&["breaking upcast-failed"]);
}

#[test]
fn a_type_that_cannot_read_its_own_output_fails_from_the_start() {
    let project = Project::new("own-output");
    for field in [
        r#"#[serde(skip_serializing_if = "Vec::is_empty")] tags: Vec<u8>"#,
        r#"#[serde(skip_serializing_if = "Option::is_none", deserialize_with = "Option::deserialize")] tags: Option<u8>"#,
        "#[serde(skip_serializing)] tags: u8",
    ] {
        let outcome = project.propose(&format!(
            "EVENT struct Tagged {{ #[outbox(key)] id: u32, {field} }}"
        ));
        outcome
            .finds(&["breaking unreadable-output"])
            .says("cannot read its own output at `/tags`");
    }
}
