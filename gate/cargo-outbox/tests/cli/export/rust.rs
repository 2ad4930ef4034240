//! The exported Rust, compiled and run in a project of its own.

use std::path::Path;

use serde_json::Value;

use super::{export, samples};
use crate::project::Project;

/// Each sample goes through the set `Event`, and must come back as it was.
const MAIN: &str = r#"
#![deny(warnings)]
mod events;
use outbox_runtime::Decode;
use serde_json::Value;

fn main() {
    let samples: Vec<(String, u32, Value)> = serde_json::from_str(include_str!("samples.json")).unwrap();
    for (name, version, sample) in samples {
        let payload = sample.to_string();
        let again = events::Event::decode(&name, version, payload.as_bytes())
            .map_err(|error| format!("{error} {:?}", error.detail()))
            .and_then(|_| write_again(&name, version, &payload).map_err(|error| error.to_string()));
        // `Personal` reads made-up personal data, and refuses to write it.
        if again.as_ref() != Ok(&sample) && !again.as_ref().is_err_and(|error| error.starts_with("it holds personal data")) {
            println!("{name} v{version}: {sample} became {again:?}");
        }
    }
}
"#;

/// Exports `schemas` into `reader`, and gives a line for each sample that does not come back.
pub fn altered_samples(
    reader: &Project,
    schemas: &Path,
    further: &[(String, u64, Value)],
) -> String {
    export("rust", schemas, &reader.root.join("src"), &[]).exits(0);
    let text = reader.read("src/events.rs");
    let mut arms = String::new();
    for (marks, item) in text.lines().zip(text.lines().skip(1)) {
        if let Some(marks) = marks.trim().strip_prefix("#[outbox(name = ") {
            let (id, _) = marks.split_once(", aggregate").unwrap();
            let name = item.split_whitespace().nth(2).unwrap();
            arms.extend([
                "(",
                &id.replace("version = ", ""),
                ") => serde_json::to_string(&serde_json::from_str::<events::",
                name,
                ">(payload)?)?,\n",
            ]);
        }
    }
    let write_again = format!(
        "fn write_again(name: &str, version: u32, payload: &str) -> serde_json::Result<Value> {{
            serde_json::from_str(&match (name, version) {{ {arms} _ => unreachable!() }})
        }}"
    );
    let samples = [&samples(schemas), further].concat();
    assert!(!samples.is_empty());
    reader.write(
        "src/samples.json",
        &serde_json::to_string(&samples).unwrap(),
    );
    reader.write("src/main.rs", &format!("{MAIN}{write_again}"));
    reader.cargo(&["run", "--quiet"]).exits(0).stdout
}

#[test]
fn every_shape_and_odd_name_compiles_and_comes_back() {
    let (writer, reader) = (
        Project::new("rust-shapes"),
        Project::new("rust-shapes-reader"),
    );
    let more = include_str!("more_shapes.rs.txt");
    writer
        .source(&[include_str!("shapes.rs.txt"), more].concat())
        .generate();
    let schemas = writer.root.join("schemas");
    let slot = serde_json::json!({"id": "a", "slot": {"at": "2026-03-03T10:00:00Z", "room": 4}});
    assert_eq!(
        altered_samples(&reader, &schemas, &[("Booked".to_owned(), 1, slot)]),
        ""
    );
    reader
        .check(&["--producer", schemas.to_str().unwrap()])
        .finds(&[]);

    let text = reader.read("src/events.rs");
    assert_eq!(text.matches("pub cents: u32").count(), 1, "{text}");
    assert!(
        text.contains("outbox_runtime::Personal<String>")
            && !text.contains("```")
            && !text.contains("<img")
    );

    export(
        "rust",
        &schemas,
        &reader.root,
        &["--event", "Booked", "--event", "later@2"],
    )
    .exits(0);
    assert_eq!(reader.read("events.rs").matches("#[outbox(name").count(), 2);
    export("rust", &schemas, &reader.root, &["--event", "later@1"])
        .exits(2)
        .says("have no `later@1`");
}
