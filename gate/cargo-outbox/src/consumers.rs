//! Who reads which events, from `consumers.toml` beside the schemas.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use outbox_contract::contract::{Contracts, EventVersion, versions};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::error::{Error, Result};

pub const FILE: &str = "consumers.toml";

#[derive(Default)]
pub struct Consumers {
    all: Vec<Consumer>,
    /// The committed files of those that are listed with `schemas`, by name.
    files: BTreeMap<String, Contracts>,
}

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
    reads: Option<BTreeMap<String, Spanned<u32>>>,
    schemas: Option<String>,
}

impl Consumers {
    /// The file is optional. Each version that it names must be among one of `known`.
    pub fn read(folder: &Path, known: &[&Contracts]) -> Result<Self> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        parse(&crate::files::read(&path)?, folder, known).map_err(|cause| Error::Consumers {
            file: path.display().to_string(),
            cause,
        })
    }

    pub fn all(&self) -> &[Consumer] {
        &self.all
    }

    pub fn with_files(&self) -> impl Iterator<Item = (&Consumer, &Contracts)> {
        self.all
            .iter()
            .filter_map(|one| Some((one, self.files.get(&one.name)?)))
    }

    pub fn of(&self, event: &str) -> impl Iterator<Item = &Consumer> {
        self.all.iter().filter(|one| one.reads.contains_key(event))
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

fn parse(bytes: &[u8], folder: &Path, known: &[&Contracts]) -> Result<Consumers, String> {
    let entries: BTreeMap<String, Entry> =
        toml::from_slice(bytes).map_err(|error| error.to_string().trim_end().to_owned())?;
    let mut consumers = Consumers::default();
    for (
        name,
        Entry {
            contact,
            reads,
            schemas,
        },
    ) in entries
    {
        let reads = match (reads, schemas) {
            (Some(reads), None) => listed(&name, reads, bytes, known)?,
            (None, Some(path)) => {
                let copies =
                    crate::files::read_foreign(&folder.join(&path), &path).map_err(|error| {
                        format!("for `{name}`, {error}. The path starts at this file's folder")
                    })?;
                let reads = newest_copies(&copies, known);
                if reads.is_empty() {
                    return Err(format!(
                        "the schemas of `{name}` hold no event of this repository: correct its path, or remove it"
                    ));
                }
                consumers.files.insert(name.clone(), copies);
                reads
            }
            _ => {
                return Err(format!(
                    "`{name}` needs either `reads` or `schemas`, and not both"
                ));
            }
        };
        consumers.all.push(Consumer {
            name,
            contact,
            reads,
        });
    }
    Ok(consumers)
}

fn listed(
    name: &str,
    reads: BTreeMap<String, Spanned<u32>>,
    bytes: &[u8],
    known: &[&Contracts],
) -> Result<BTreeMap<String, u32>, String> {
    let check = |(event, version): (String, Spanned<u32>)| {
        let id = EventVersion {
            name: event,
            version: *version.get_ref(),
        };
        if known.iter().any(|contracts| contracts.contains_key(&id)) {
            return Ok((id.name, id.version));
        }
        let before = bytes.get(..version.span().start).unwrap_or_default();
        let line = before.split(|byte| *byte == b'\n').count();
        Err(format!(
            "at line {line}, `{name}` reads {id}, {}",
            missing(&id.name, known)
        ))
    };
    reads.into_iter().map(check).collect()
}

/// The newest version that a consumer has of each of the `known` events.
fn newest_copies(copies: &Contracts, known: &[&Contracts]) -> BTreeMap<String, u32> {
    let is_known = |name: &str| {
        known
            .iter()
            .any(|contracts| versions(contracts, name).next().is_some())
    };
    let live = copies
        .iter()
        .filter(|(id, copy)| !copy.metadata.retired && is_known(&id.name));
    live.map(|(id, _)| (id.name.clone(), id.version)).collect()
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
