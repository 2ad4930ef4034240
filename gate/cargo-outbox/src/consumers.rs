//! Who reads which events, from `consumers.toml` beside the schemas.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use outbox_contract::contract::{Contracts, EventVersion};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::error::{Error, Result};

pub const FILE: &str = "consumers.toml";

#[derive(Default)]
pub struct Consumers(Vec<Consumer>);

#[derive(Clone, Debug, Serialize)]
pub struct Consumer {
    pub name: String,
    pub contact: Option<String>,
    /// The newest version of each event that it can read.
    #[serde(skip)]
    pub reads: BTreeMap<String, u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    contact: Option<String>,
    reads: BTreeMap<String, Spanned<u32>>,
}

impl Consumers {
    /// The file is optional. Each version that it names must be among one of `known`.
    pub fn read(folder: &Path, known: &[&Contracts]) -> Result<Self> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        parse(&crate::files::read(&path)?, known).map_err(|cause| Error::Consumers {
            file: path.display().to_string(),
            cause,
        })
    }

    pub fn all(&self) -> &[Consumer] {
        &self.0
    }

    pub fn of(&self, event: &str) -> impl Iterator<Item = &Consumer> {
        self.0.iter().filter(|one| one.reads.contains_key(event))
    }
}

impl Consumer {
    pub fn newest(&self, event: &str) -> Option<u32> {
        self.reads.get(event).copied()
    }
}

impl fmt::Display for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        let mut contact = self.contact.iter();
        contact.try_for_each(|contact| write!(f, " ({contact})"))
    }
}

fn parse(bytes: &[u8], known: &[&Contracts]) -> Result<Consumers, String> {
    let entries: BTreeMap<String, Entry> =
        toml::from_slice(bytes).map_err(|error| error.to_string().trim_end().to_owned())?;
    let mut consumers = Vec::new();
    for (name, Entry { contact, reads }) in entries {
        for (event, version) in &reads {
            let id = EventVersion {
                name: event.clone(),
                version: *version.get_ref(),
            };
            if !known.iter().any(|contracts| contracts.contains_key(&id)) {
                let before = bytes.get(..version.span().start).unwrap_or_default();
                let line = before.split(|byte| *byte == b'\n').count();
                return Err(format!(
                    "at line {line}, `{name}` reads {id}, {}",
                    missing(event, known)
                ));
            }
        }
        let reads = reads.into_iter();
        let reads = reads
            .map(|(event, version)| (event, version.into_inner()))
            .collect();
        consumers.push(Consumer {
            name,
            contact,
            reads,
        });
    }
    Ok(Consumers(consumers))
}

fn missing(event: &str, known: &[&Contracts]) -> String {
    let ids = known.iter().flat_map(|contracts| contracts.keys());
    match ids.filter(|id| id.name == event).map(|id| id.version).max() {
        Some(newest) => format!("which does not exist: the newest version is {newest}"),
        None => {
            "and no event has that name: write it as its folder is named, or remove it".to_owned()
        }
    }
}
