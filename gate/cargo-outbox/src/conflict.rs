//! Schema files that a merge or a rebase left in conflict.
//!
//! All of a file comes from the code, but for its samples and the values that its record lists. To resolve one is to
//! keep those of both sides.

use std::collections::BTreeSet;
use std::path::Path;

use outbox_contract::behaviour::Behaviour;
use outbox_contract::contract::{Contract, Contracts, EventVersion};
use outbox_contract::file;

use crate::error::{Error, Result};
use crate::files::{self, SCHEMAS};
use crate::git::Repository;
use crate::markers;

/// The workspace's contracts, and which of them were in conflict. Those have the samples of every side.
pub fn read_contracts(root: &Path) -> Result<(Contracts, BTreeSet<EventVersion>)> {
    let folder = root.join(SCHEMAS);
    let names = files::contract_names(&folder)?;
    let [ours, theirs] = [2, 3].map(|stage| staged(root, &names, stage));
    let (mut contracts, mut conflicted) = (Contracts::new(), BTreeSet::new());
    for ((name, ours), theirs) in names.iter().zip(ours).zip(theirs) {
        let (bytes, shown) = (
            files::read(&folder.join(name))?,
            format!("{SCHEMAS}/{name}"),
        );
        let parse = |bytes: &[u8]| file::parse_contract(bytes, name, &shown);
        let mut sides = Vec::new();
        // The index has each side whole, even if the file has since been replaced by one of them.
        for bytes in [ours, theirs].into_iter().flatten() {
            let shown = format!("one side of the conflict in {shown}");
            sides.extend(file::parse_contract(&bytes, name, &shown)?);
        }
        if !sides.is_empty() {
            sides.splice(..0, parse(&bytes).ok().flatten());
        } else if let Some(texts) = markers::sides(&bytes) {
            for text in texts {
                let side = parse(&text).ok().flatten();
                sides.push(side.ok_or_else(|| Error::Tangled(shown.clone()))?);
            }
        }
        let contract = match unite(sides) {
            Some(united) => {
                conflicted.insert(united.id());
                Some(united)
            }
            None => parse(&bytes)?,
        };
        contracts.extend(contract.map(|contract| (contract.id(), contract)));
    }
    Ok((contracts, conflicted))
}

/// One side of each file that is unmerged. `generate` needs no git, so without it there is none.
fn staged(root: &Path, names: &[String], stage: u8) -> Vec<Option<Vec<u8>>> {
    let contents = Repository::open(root).and_then(|repository| {
        let prefix = &repository.prefix;
        repository.read(
            names
                .iter()
                .map(|name| format!(":{stage}:{prefix}{SCHEMAS}/{name}")),
        )
    });
    contents.unwrap_or_else(|_| vec![None; names.len()])
}

fn unite(mut sides: Vec<Contract>) -> Option<Contract> {
    // With no struct left, the schema stays as it was retired.
    sides.sort_by_key(|side| !side.metadata.retired);
    sides.into_iter().reduce(|mut united, side| {
        united.metadata.samples.extend(side.metadata.samples);
        united
            .metadata
            .broken_samples
            .extend(side.metadata.broken_samples);
        united.metadata.sort_samples();
        if let Some(other) = side.metadata.behaviour.filter(|_| !united.metadata.retired) {
            add_listed(united.metadata.behaviour.get_or_insert_default(), other);
        }
        united
    })
}

/// The merged code is asked about each listed value. Without its answer, `check` cannot tell that it refuses a value
/// that one side wrote.
fn add_listed(behaviour: &mut Behaviour, other: Behaviour) {
    for (place, record) in other {
        let united = behaviour.entry(place).or_default();
        for (value, outcome) in record.listed() {
            if united.listed().all(|(known, _)| known != value) {
                united.list(value.clone(), outcome);
            }
        }
    }
}
