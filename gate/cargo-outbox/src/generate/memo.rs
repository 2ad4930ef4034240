//! What earlier runs have learned of the events whose code has not changed since.
//!
//! An event's key covers this tool, the environment, every dependency as Cargo has built it, and all of the workspace's
//! source that the event could lead to. An event whose code may read a file or a variable has no key.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::probe::Names;
use crate::discover::{Description, EventStruct, Sources, Workspace};

/// Variables that differ between two runs in one place, and that no type has reason to read.
const VOLATILE: [&str; 7] = [
    "_=", "OLDPWD=", "PWD=", "SHLVL=", "GITHUB_", "RUNNER_", "CI_",
];

pub struct Memo {
    file: PathBuf,
    /// By each event's path.
    keys: BTreeMap<String, String>,
    entries: RefCell<BTreeMap<String, Entry>>,
}

#[derive(Deserialize, Serialize)]
struct Entry {
    description: Description,
    /// Digests of what was found to hold.
    facts: BTreeSet<String>,
}

impl Memo {
    /// A file that cannot be read is an empty one.
    pub fn open(
        workspace: &Workspace,
        surroundings: &str,
        sources: &Sources,
        names: &Names,
        events: &[EventStruct],
    ) -> Self {
        let tool = std::env::current_exe().and_then(|path| path.metadata()?.modified());
        let variables = std::env::vars_os()
            .map(|(name, value)| format!("{}={}", name.display(), value.display()));
        let variables: BTreeSet<_> = variables
            .filter(|variable| !VOLATILE.iter().any(|start| variable.starts_with(start)))
            .collect();
        let common = digest(&[&format!("{tool:?} {variables:?} {names:?}"), surroundings]);
        let key = |found: &EventStruct| {
            let hash = sources
                .fingerprint(&found.ident)?
                .chain_update(&common)
                .chain_update(found.path());
            Some((found.path(), hex::encode(hash.finalize())))
        };
        let keys: BTreeMap<_, _> = events.iter().filter_map(key).collect();
        let file = workspace.target.join(format!(
            "outbox/{:.16}.json",
            digest(&[&workspace.root.to_string_lossy()])
        ));
        let mut entries: BTreeMap<String, Entry> = fs::read(&file)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        let current: BTreeSet<_> = keys.values().collect();
        entries.retain(|key, _| current.contains(key));
        Self {
            file,
            keys,
            entries: entries.into(),
        }
    }

    pub fn description(&self, event: &EventStruct) -> Option<Description> {
        Some(
            self.entries
                .borrow()
                .get(self.keys.get(&event.path())?)?
                .description
                .clone(),
        )
    }

    pub fn describe(&self, event: &EventStruct, description: &Description) {
        if let Some(key) = self.keys.get(&event.path()) {
            self.entries.borrow_mut().insert(
                key.clone(),
                Entry {
                    description: description.clone(),
                    facts: BTreeSet::new(),
                },
            );
        }
    }

    /// Whether `fact` was found to hold for this code, and for that of the newest version which reads it.
    pub fn knows(&self, event: &EventStruct, newest: Option<&EventStruct>, fact: &[&str]) -> bool {
        let entries = self.entries.borrow();
        self.name(event, newest, fact).is_some_and(|(key, fact)| {
            entries
                .get(key)
                .is_some_and(|entry| entry.facts.contains(&fact))
        })
    }

    pub fn learn(&self, event: &EventStruct, newest: Option<&EventStruct>, fact: &[&str]) {
        if let Some((key, fact)) = self.name(event, newest, fact)
            && let Some(entry) = self.entries.borrow_mut().get_mut(key)
        {
            entry.facts.insert(fact);
        }
    }

    fn name(
        &self,
        event: &EventStruct,
        newest: Option<&EventStruct>,
        fact: &[&str],
    ) -> Option<(&String, String)> {
        let newest = newest.map_or(Some(""), |newest| {
            self.keys.get(&newest.path()).map(String::as_str)
        })?;
        Some((
            self.keys.get(&event.path())?,
            digest(&[fact, &[newest]].concat()),
        ))
    }
}

/// If it cannot be saved, the next run takes longer.
impl Drop for Memo {
    fn drop(&mut self) {
        let _ = fs::create_dir_all(self.file.with_file_name(""));
        let _ = fs::write(
            &self.file,
            serde_json::to_vec(&self.entries).unwrap_or_default(),
        );
    }
}

fn digest(parts: &[&str]) -> String {
    hex::encode(
        parts
            .iter()
            .fold(Sha256::new(), |hash, part| {
                hash.chain_update(part).chain_update([0])
            })
            .finalize(),
    )
}
