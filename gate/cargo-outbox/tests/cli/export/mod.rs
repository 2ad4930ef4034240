//! `cargo outbox export`. The cases in `evolution.jsonl` are model-written.

mod files;
mod languages;
mod readers;
mod rust;

use std::path::Path;

use serde_json::Value;

use crate::project::{Outcome, outbox};

pub const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../schemas");

pub fn export(target: &str, schemas: impl AsRef<Path>, out: &Path, more: &[&str]) -> Outcome {
    let [schemas, out] = [schemas.as_ref(), out].map(|path| path.to_str().unwrap());
    let arguments = ["export", "--to", target, "--schemas", schemas, "--out", out];
    outbox(Path::new("."), &[&arguments, more].concat())
}

pub fn json_file(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Each committed sample of a folder, with its event and version.
pub fn samples(schemas: &Path) -> Vec<(String, u64, Value)> {
    let mut all = Vec::new();
    for event in std::fs::read_dir(schemas).unwrap() {
        for file in std::fs::read_dir(event.unwrap().path())
            .into_iter()
            .flatten()
        {
            let metadata = &json_file(file.unwrap().path())["x-outbox"];
            let (name, version) = (metadata["name"].as_str(), metadata["version"].as_u64());
            for sample in metadata["samples"].as_array().unwrap() {
                all.push((name.unwrap().to_owned(), version.unwrap(), sample.clone()));
            }
        }
    }
    all
}

/// The samples that the exported JSON Schemas in `out` refuse.
pub fn refused_by_schemas(out: &Path, samples: &[(String, u64, Value)]) -> Vec<String> {
    let refusal = |(name, version, sample): &(String, u64, Value)| {
        let schema = json_file(out.join(format!("{name}/v{version}.json")));
        let validator = jsonschema::options()
            .should_validate_formats(false)
            .build(&schema);
        let error = validator.unwrap().validate(sample).err()?.to_string();
        Some(format!("{name}: {sample}: {error}"))
    };
    samples.iter().filter_map(refusal).collect()
}
