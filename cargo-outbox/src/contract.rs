//! One version of an event, and the file that holds it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::json::{self, child, split_last};
use crate::shape::Model;

/// The layout of `x-outbox`.
pub const FORMAT: u64 = 1;

pub type Contracts = BTreeMap<EventVersion, Contract>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventVersion {
    pub name: String,
    pub version: u32,
}

impl EventVersion {
    /// Within the schemas' folder.
    pub fn file(&self) -> String {
        format!("{}/v{}.json", self.name, self.version)
    }
}

impl fmt::Display for EventVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} v{}", self.name, self.version)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Compatibility {
    /// Each side reads what the other writes
    Full,
    /// New code reads what old code wrote
    Backward,
    /// Old code reads what new code writes
    Forward,
}

#[derive(Clone, PartialEq)]
pub struct Contract {
    /// The schema of what is written.
    pub writes: Value,
    pub facts: Facts,
}

/// What stands under `x-outbox`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub format: u64,
    pub name: String,
    pub version: u32,
    pub aggregate: String,
    /// A JSON Pointer for each part.
    pub key: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upcast_from: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compatibility: Option<Compatibility>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub decode_only: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unstable: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    #[serde(default, skip_serializing_if = "Overlay::is_empty")]
    pub reads: Overlay,
    #[serde(default)]
    pub samples: Vec<Value>,
    /// Former samples that this version no longer reads whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken_samples: Vec<Value>,
    /// The samples that an upcaster refuses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_upcast: Vec<Value>,
}

impl Contract {
    pub fn parse(mut document: Value, file: &str) -> Result<Self> {
        let facts = document.as_object_mut().and_then(|keywords| keywords.remove("x-outbox")).unwrap_or_default();
        if let Some(format) = facts["format"].as_u64().filter(|format| *format > FORMAT) {
            return Err(Error::NewerFormat { file: file.to_owned(), format });
        }
        let malformed = |error| Error::Malformed { file: file.to_owned(), cause: format!("in `x-outbox`, {error}") };
        let mut facts: Facts = serde_json::from_value(facts).map_err(malformed)?;
        facts.sort_samples();
        Ok(Self { writes: document, facts })
    }

    pub fn render(&self) -> String {
        let mut document = self.writes.clone();
        document["x-outbox"] = serde_json::json!(self.facts);
        json::pretty(&document, &|at| match at.strip_prefix("/x-outbox/") {
            Some(inner) => inner == "key" || inner.ends_with("/*") || inner.matches('/').count() == 2,
            None => at.ends_with("/type") && !at.ends_with("/properties/type"),
        })
    }

    pub fn id(&self) -> EventVersion {
        EventVersion { name: self.facts.name.clone(), version: self.facts.version }
    }

    pub fn same_shape(&self, other: &Self) -> bool {
        self.writes == other.writes && self.facts.reads == other.facts.reads
    }

    pub fn sides(&self) -> Result<Sides> {
        let model = |schema| Model::new(schema).map_err(|cause| Error::Malformed { file: self.id().file(), cause });
        let mut writer = model(self.writes.clone())?;
        self.facts.samples.iter().for_each(|sample| writer.learn(sample));
        Ok(Sides { writer, reader: model(self.facts.reads.apply(self.writes.clone()))? })
    }
}

/// What a version writes, and what it reads.
pub struct Sides {
    pub writer: Model,
    pub reader: Model,
}

impl Facts {
    /// Samples are sets. A fixed order keeps files stable and merges simple.
    pub fn sort_samples(&mut self) {
        for samples in [&mut self.samples, &mut self.broken_samples, &mut self.not_upcast] {
            samples.sort_by_cached_key(json::compact);
            samples.dedup();
        }
    }
}

/// The edits that turn the schema of what is written into that of what is read.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Overlay {
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    set: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    remove: Vec<String>,
}

impl Overlay {
    pub fn between(writes: &Value, reads: &Value) -> Self {
        let mut overlay = Self::default();
        overlay.add(writes, reads, "");
        overlay.remove.sort();
        overlay
    }

    fn add(&mut self, writes: &Value, reads: &Value, at: &str) {
        match (writes, reads) {
            _ if writes == reads => {}
            (Value::Object(writes), Value::Object(reads)) => {
                self.remove.extend(writes.keys().filter(|name| !reads.contains_key(*name)).map(|name| child(at, name)));
                for (name, read) in reads {
                    match writes.get(name) {
                        Some(written) => self.add(written, read, &child(at, name)),
                        None => drop(self.set.insert(child(at, name), read.clone())),
                    }
                }
            }
            (Value::Array(writes), Value::Array(reads))
                if writes.len() == reads.len() && reads.iter().all(Value::is_object) =>
            {
                for (index, (written, read)) in writes.iter().zip(reads).enumerate() {
                    self.add(written, read, &format!("{at}/{index}"));
                }
            }
            _ => drop(self.set.insert(at.to_owned(), reads.clone())),
        }
    }

    fn apply(&self, mut schema: Value) -> Value {
        for (pointer, value) in self
            .remove
            .iter()
            .map(|pointer| (pointer, None))
            .chain(self.set.iter().map(|(pointer, value)| (pointer, Some(value))))
        {
            let (parent, name) = split_last(pointer);
            if let Some(Value::Object(members)) = schema.pointer_mut(parent) {
                match value {
                    Some(value) => members.insert(name, value.clone()),
                    None => members.remove(&name),
                };
            } else if let (Some(item), Some(value)) = (schema.pointer_mut(pointer), value) {
                *item = value.clone();
            }
        }
        schema
    }

    fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }
}
