//! One version of an event, and the file that holds it.

use std::collections::BTreeMap;
use std::collections::btree_map::Range;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::behaviour::Behaviour;
use crate::compatibility::Compatibility;
use crate::error::{Error, Result};
use crate::json;
use crate::overlay::Overlay;
use crate::shape::Model;
use crate::unstated::{Defaults, Hidden};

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

/// Those of one event, oldest first.
pub fn versions<'a>(all: &'a Contracts, name: &str) -> Range<'a, EventVersion, Contract> {
    let id = |version| EventVersion {
        name: name.to_owned(),
        version,
    };
    all.range(id(0)..=id(u32::MAX))
}

/// The member of a payload that holds its newer forms, by their versions.
pub const NEWER_FORMS: &str = "$outbox";

/// The oldest version that can read what `contract` enqueues.
pub fn written_as(all: &Contracts, contract: &Contract) -> u32 {
    let earlier = versions(all, &contract.metadata.name)
        .rev()
        .map(|(_, one)| &one.metadata);
    earlier
        .fold(&contract.metadata, |oldest, one| {
            if oldest.downcast_to == Some(one.version) {
                one
            } else {
                oldest
            }
        })
        .version
}

/// Whether new messages hold this version's form, also by a downcast.
pub fn is_written(all: &Contracts, id: &EventVersion) -> bool {
    versions(all, &id.name).any(|(other, one)| {
        !one.metadata.retired
            && !one.metadata.decode_only
            && (written_as(all, one)..=other.version).contains(&id.version)
    })
}

#[derive(Clone, PartialEq)]
pub struct Contract {
    /// The schema of what is written.
    pub writes: Value,
    pub metadata: Metadata,
}

/// What stands under `x-outbox`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub format: u64,
    pub name: String,
    pub version: u32,
    pub aggregate: String,
    /// A JSON Pointer for each part.
    pub key: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upcast_from: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub downcast_to: Option<u32>,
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
    /// `None` in a file from before the code was asked, which is not the same as nothing to record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behaviour: Option<Behaviour>,
    #[serde(default, skip_serializing_if = "Defaults::is_empty")]
    pub defaults: Defaults,
    #[serde(default, skip_serializing_if = "Hidden::is_empty")]
    pub hidden: Hidden,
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
    /// Whether a document has `x-outbox`. One without is the user's own.
    pub fn is_declared_by(document: &Value) -> bool {
        document.get("x-outbox").is_some()
    }

    /// `file` is the name for messages.
    pub fn parse(mut document: Value, file: &str) -> Result<Self> {
        let metadata = document
            .as_object_mut()
            .and_then(|keywords| keywords.remove("x-outbox"))
            .unwrap_or_default();
        if let Some(format) = metadata["format"]
            .as_u64()
            .filter(|format| *format > FORMAT)
        {
            return Err(Error::NewerFormat {
                file: file.to_owned(),
                format,
            });
        }
        let malformed = |error| Error::Malformed {
            file: file.to_owned(),
            cause: format!("in `x-outbox`, {error}"),
        };
        let mut metadata: Metadata = serde_json::from_value(metadata).map_err(malformed)?;
        metadata.sort_samples();
        Ok(Self {
            writes: document,
            metadata,
        })
    }

    pub fn render(&self) -> String {
        let mut document = self.writes.clone();
        document["x-outbox"] = serde_json::json!(self.metadata);
        json::pretty(&document, &|at| match at.strip_prefix("/x-outbox/") {
            Some(inner) => {
                inner == "key"
                    || (inner.matches('/').count() == 1
                        && (inner.starts_with("defaults/") || inner.starts_with("hidden/")))
                    || inner.ends_with("/*")
                    || inner.matches('/').count() == 2
            }
            None => at.ends_with("/type") && !at.ends_with("/properties/type"),
        })
    }

    pub fn id(&self) -> EventVersion {
        EventVersion {
            name: self.metadata.name.clone(),
            version: self.metadata.version,
        }
    }

    pub fn same_shape(&self, other: &Self) -> bool {
        let records = self
            .metadata
            .behaviour
            .as_ref()
            .zip(other.metadata.behaviour.as_ref());
        self.writes == other.writes
            && self.metadata.reads == other.metadata.reads
            && records.is_none_or(|(own, others)| {
                own == others
                    && self.metadata.defaults == other.metadata.defaults
                    && self.metadata.hidden == other.metadata.hidden
            })
    }

    pub fn sides(&self) -> Result<Sides> {
        let model = |schema| Model::new(schema).map_err(|unfit| unfit.in_file(self.id().file()));
        let mut writer = model(self.writes.clone())?;
        self.metadata
            .samples
            .iter()
            .for_each(|sample| writer.learn(sample));
        let mut reads = self.writes.clone();
        self.metadata.reads.apply(&mut reads);
        Ok(Sides {
            writer,
            reader: model(reads)?,
            behaviour: self.metadata.behaviour.clone(),
        })
    }
}

/// What a version writes, and what it reads.
pub struct Sides {
    pub writer: Model,
    pub reader: Model,
    pub behaviour: Option<Behaviour>,
}

impl Metadata {
    /// Samples are sets. A fixed order keeps files stable and merges simple.
    pub fn sort_samples(&mut self) {
        for samples in [
            &mut self.samples,
            &mut self.broken_samples,
            &mut self.not_upcast,
        ] {
            samples.sort_by_cached_key(json::compact);
            samples.dedup();
        }
    }
}
