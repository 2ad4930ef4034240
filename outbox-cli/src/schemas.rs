//! What a build reads, going by its committed schema files.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::Path;

use jsonschema::Validator;
use outbox_runtime::__private::parse_time;
use outbox_runtime::EventId;
use serde_json::Value;

use crate::Failure;

/// For each event, each version's reader, unless it is retired.
pub struct Schemas(HashMap<String, BTreeMap<u32, Option<Validator>>>);

#[derive(serde::Deserialize)]
struct Facts {
    format: u32,
    name: String,
    version: u32,
    #[serde(default)]
    retired: bool,
    #[serde(default)]
    reads: Overlay,
}

/// How the schema of what is read differs from that of what is written.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Overlay {
    set: BTreeMap<String, Value>,
    remove: Vec<String>,
}

impl Schemas {
    pub fn read(folder: &Path) -> Result<Self, Failure> {
        let wrong = |path: &Path, cause: String| {
            Failure::Usage(format!(
                "cannot read {}: {cause}; give the folder that `cargo outbox generate` writes",
                path.display()
            ))
        };
        let list = |folder: &Path| {
            let entries = std::fs::read_dir(folder)
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
            entries.map_err(|error| wrong(folder, error.to_string()))
        };
        let mut events = HashMap::<_, BTreeMap<_, _>>::new();
        for event in list(folder)?.iter().filter(|path| path.is_dir() && !name(path).starts_with('.')) {
            for path in list(event)?.iter().filter(|path| is_version(path)) {
                if let Some((facts, reader)) = read_file(path).map_err(|cause| wrong(path, cause.to_string()))? {
                    events.entry(facts.name).or_default().insert(facts.version, (!facts.retired).then_some(reader));
                }
            }
        }
        if events.is_empty() { Err(wrong(folder, "it has no schemas".to_owned())) } else { Ok(Self(events)) }
    }

    pub fn reader(&self, event_type: &str, version: u32) -> Result<&Validator, &'static str> {
        let versions = self.0.get(event_type).ok_or("this build has no such event")?;
        match versions.get(&version) {
            Some(Some(reader)) => Ok(reader),
            Some(None) => Err("this build has retired the version"),
            None if versions.keys().all(|known| *known < version) => Err("the version is newer than this build"),
            None => Err("this build has no such version"),
        }
    }

    /// The reason quotes no value.
    pub fn check(&self, event_type: &str, version: u32, payload: &[u8]) -> Result<(), String> {
        let reader = self.reader(event_type, version)?;
        let payload: Value =
            serde_json::from_slice(payload).map_err(|error| format!("the payload cannot be parsed: {error}"))?;
        reader
            .validate(&payload)
            .map_err(|error| format!("at `#{}`, {}", error.instance_path(), error.masked_with("the value")))
    }
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// As for `cargo outbox`, a contract is `<Name>/v<N>.json`, and other files are the user's own.
fn is_version(path: &Path) -> bool {
    let version = name(path).strip_prefix('v').and_then(|rest| rest.strip_suffix(".json"));
    version.is_some_and(|version| version.parse::<u32>().is_ok()) && !path.is_dir()
}

/// `None` for a file without `x-outbox`, which is the user's own too.
fn read_file(path: &Path) -> Result<Option<(Facts, Validator)>, Box<dyn std::error::Error>> {
    let mut schema: Value = serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
    let Some(facts) = schema.as_object_mut().and_then(|schema| schema.remove("x-outbox")) else { return Ok(None) };
    let facts: Facts = serde_json::from_value(facts)?;
    if facts.format != 1 {
        return Err("its format is newer than this build".into());
    }
    let removals = facts.reads.remove.iter().map(|pointer| (pointer, None));
    for (pointer, value) in
        removals.chain(facts.reads.set.iter().map(|(pointer, value)| (pointer, Some(value.clone()))))
    {
        let (parent, name) = pointer.rsplit_once('/').unwrap_or_default();
        match (schema.pointer_mut(pointer), value) {
            (Some(slot), Some(value)) => *slot = value,
            (_, value) => {
                let (parent, name) = (
                    schema.pointer_mut(parent).and_then(Value::as_object_mut),
                    name.replace("~1", "/").replace("~0", "~"),
                );
                let parent = parent.ok_or("`x-outbox.reads` points nowhere")?;
                drop(if let Some(value) = value { parent.insert(name, value) } else { parent.remove(&name) });
            }
        }
    }
    as_serde_reads(&mut schema);
    let options = jsonschema::options().should_validate_formats(true);
    let options = options.with_format("uuid", |text: &str| text.parse::<EventId>().is_ok());
    Ok(Some((facts, options.with_format("date-time", |text: &str| parse_time(text).is_some()).build(&schema)?)))
}

/// Spells out what the schema's own `x-` keywords say, for a validator that does not know them.
fn as_serde_reads(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs", Value::Object(members)) => {
                members.values_mut().for_each(as_serde_reads)
            }
            ("oneOf" | "anyOf" | "allOf" | "prefixItems", Value::Array(branches)) => {
                branches.iter_mut().for_each(as_serde_reads)
            }
            ("items" | "additionalProperties" | "unevaluatedProperties", value) => as_serde_reads(value),
            _ => {}
        }
    }
    // serde takes the first variant that fits, and a set drops what is repeated.
    keywords.remove("uniqueItems");
    if !keywords.contains_key("anyOf")
        && let Some(variants) = keywords.remove("oneOf")
    {
        keywords.insert("anyOf".to_owned(), variants);
    }
    if keywords.contains_key("x-unenforced") {
        let bounds = [
            "minimum",
            "maximum",
            "exclusiveMinimum",
            "exclusiveMaximum",
            "minLength",
            "maxLength",
            "pattern",
            "minItems",
            "maxItems",
        ];
        keywords.retain(|keyword, _| !bounds.contains(&keyword.as_str()));
    }
    // Other formats are mostly hints from validation attributes.
    if keywords.contains_key("x-unenforced")
        || !matches!(keywords.get("format").and_then(Value::as_str), Some("uuid" | "date-time"))
    {
        keywords.remove("format");
    }
    if let Some(format) = keywords.get("x-key-format").filter(|format| *format == "uuid").cloned() {
        keywords.insert("propertyNames".to_owned(), serde_json::json!({"format": format}));
    }
    if keywords.contains_key("x-other") {
        keywords.retain(|keyword, _| keyword != "const" && keyword != "enum");
    } else if let Some(Value::Array(mut names)) = keywords.remove("x-variant-aliases") {
        names.extend(keywords.remove("const"));
        names.extend(keywords.get("enum").and_then(Value::as_array).cloned().unwrap_or_default());
        keywords.insert("enum".to_owned(), names.into());
    }
    let fields = keywords.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for (name, field) in fields {
        let aliases = field["x-aliases"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let names: Vec<_> = aliases.chain([name.as_str()]).collect();
        let required = schema.get_mut("required").and_then(Value::as_array_mut).filter(|_| names.len() > 1);
        if let Some(required) = required.filter(|required| required.contains(&name.as_str().into())) {
            required.retain(|other| *other != *name);
            let any: Vec<_> = names.iter().map(|name| serde_json::json!({"required": [name]})).collect();
            let others = schema["allOf"].as_array().cloned().unwrap_or_default();
            schema["allOf"] = others.into_iter().chain([serde_json::json!({"anyOf": any})]).collect();
        }
        names.iter().for_each(|name| schema["properties"][name] = field.clone());
    }
}
