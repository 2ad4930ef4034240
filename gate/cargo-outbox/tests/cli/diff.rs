//! `diff`, which needs no build.

use std::fs;

use serde_json::{Value, json};

use crate::project::{Outcome, outbox};

fn diff(old: &Value, new: &Value, mode: &str) -> Outcome {
    diff_text(&old.to_string(), &new.to_string(), mode)
}

fn diff_text(old: &str, new: &str, mode: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old.json"), old).unwrap();
    fs::write(folder.path().join("new.json"), new).unwrap();
    outbox(
        folder.path(),
        &[
            "diff",
            "old.json",
            "new.json",
            "--format=json",
            "--compatibility",
            mode,
        ],
    )
}

fn contract(mut schema: Value) -> Value {
    schema["x-outbox"] =
        json!({"format": 1, "name": "E", "version": 1, "aggregate": "a", "key": ["/id"]});
    schema
}

fn holding(value: &Value) -> Value {
    contract(json!({"type": "object", "properties": {"a": value}, "required": ["a"]}))
}

#[test]
fn plain_schemas_are_judged_by_inclusion() {
    let (narrow, wide) = (
        json!({"properties": {"a": {"maxLength": 3}}}),
        json!({"properties": {"a": {"maxLength": 5}}}),
    );
    diff(&narrow, &wide, "backward").finds(&[]);
    diff(&narrow, &wide, "full").finds(&["breaking schema-widened"]);
    let finding = diff(&wide, &narrow, "backward")
        .finds(&["breaking schema-narrowed"])
        .findings()
        .remove(0);
    assert_eq!(finding["path"], "/a");
    assert!(finding["example"]["a"].as_str().unwrap().len() > 3);
}

#[test]
fn another_spelling_of_the_same_shapes_is_no_finding() {
    let same = [
        (
            json!({"type": "string", "enum": ["X", "Y"]}),
            json!({"oneOf": [{"const": "Y", "description": "Y."}, {"enum": ["X"]}]}),
        ),
        (
            json!({"type": ["string", "null"]}),
            json!({"anyOf": [{"type": "null"}, {"allOf": [{"type": "string"}]}]}),
        ),
        (
            json!({"type": "integer", "format": "uint8"}),
            json!({"type": "integer", "minimum": 0, "exclusiveMaximum": 256}),
        ),
    ];
    for (old, new) in same {
        diff(&holding(&old), &holding(&new), "full").finds(&[]);
    }
}

#[test]
fn recursion_and_sharing_cost_no_more_than_the_file() {
    let tower = |leaf: &str, title: &str| {
        let next = |level: usize| json!({"$ref": format!("#/$defs/T{}", (level + 1) % 100)});
        let level = |level| {
            (
                format!("T{level}"),
                json!({"type": "object", "properties": {"l": next(level), "r": next(level), "v": {"type": if level == 99 { leaf } else { "null" }}}}),
            )
        };
        contract(
            json!({"title": title, "$ref": "#/$defs/T0", "$defs": (0..100).map(level).collect::<Value>()}),
        )
    };
    diff(&tower("string", "a"), &tower("string", "a"), "full").finds(&[]);
    diff(&tower("string", "a"), &tower("string", "b"), "full").finds(&[]);
    diff(&tower("string", "a"), &tower("boolean", "a"), "full").finds(&["breaking type-changed"]);
}

#[test]
fn a_remote_reference_is_never_followed() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/schema.json", listener.local_addr().unwrap());
    for schema in [
        json!({"$ref": url}),
        holding(&json!({"$ref": url})),
        json!({"$id": url, "$ref": "other.json"}),
        json!({"$ref": "new.json"}),
    ] {
        diff(&json!({}), &schema, "full")
            .exits(2)
            .says("never followed");
    }
    assert_ne!(
        diff(&json!({}), &json!({"$schema": url, "type": "null"}), "full").code,
        0
    );
    assert!(listener.accept().is_err());
}

#[test]
fn what_is_malformed_or_past_a_limit_is_refused() {
    let refused = |text: &str, message| {
        diff_text("{}", text, "full")
            .exits(2)
            .says("new.json")
            .says(message)
    };
    refused("{", "not JSON");
    refused("[]", "not a JSON Schema");
    refused(r#"{"type": 5}"#, "not a JSON Schema");
    refused(r##"{"$ref": "#/$defs/gone"}"##, "leads nowhere");
    refused(
        &format!("{}{{}}{}", r#"{"not":"#.repeat(500), "}".repeat(500)),
        "127 levels",
    );
    refused(&json!({"title": "x".repeat(5 << 20)}).to_string(), "4 MiB");
    let mut newer = holding(&json!(true));
    newer["x-outbox"]["format"] = json!(2);
    diff(&newer, &newer, "full")
        .exits(2)
        .says("upgrade cargo-outbox");
    diff(
        &holding(&json!(true)),
        &contract(json!({"$ref": "#"})),
        "full",
    )
    .exits(2)
    .says("refers to itself");
    let choice = json!({"oneOf": [{"type": "object"}, {"type": "object"}]});
    diff(
        &holding(&json!(true)),
        &contract(json!({"allOf": vec![choice; 40]})),
        "full",
    )
    .exits(2)
    .says("4096 alternatives");
}

#[test]
fn folders_are_compared_by_event() {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, schema: &Value| {
        fs::create_dir_all(folder.path().join(path).parent().unwrap()).unwrap();
        fs::write(folder.path().join(path), schema.to_string()).unwrap();
    };
    let run = || outbox(folder.path(), &["diff", "old", "new", "--format=json"]);
    write("old/E/v1.json", &holding(&json!({"type": "string"})));
    run().exits(2).says("new");
    write("new/plain.json", &json!({}));
    run().finds(&["breaking version-removed"]);
    write("new/E/v1.json", &holding(&json!({"type": "null"})));
    run().finds(&["breaking type-changed"]);
    write("new/E/v1.json", &holding(&json!({"type": "string"})));
    run().finds(&[]);
}

#[test]
fn released_schema_files_are_still_read() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/1");
    crate::project::outbox(&root, &["diff", "--format=json", "schemas", "schemas"]).finds(&[]);
    // These have records of adapters, and a waiver that names its change.
    crate::project::outbox(
        &root.join("../2"),
        &["diff", "--format=json", "baseline", "schemas"],
    )
    .finds(&["info integer-narrowed"]);
}
