//! `cargo outbox diff`

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use outbox_contract::compatibility::Compatibility;
use outbox_contract::contract::{Contract, Contracts, EventVersion};

use crate::consumers::Consumers;
use crate::discover::Location;
use crate::error::{Error, Result};
use crate::gate::{Gate, change, known_consumers, plain, safe, waiver};
use crate::report::Report;
use crate::side::{Documents, Side};

pub fn run(old_path: &Path, new_path: &Path, mode: Compatibility) -> Result<Report> {
    let is_folder =
        |path: &Path| Ok::<_, Error>(path.metadata().map_err(Error::io("read", path))?.is_dir());
    let folders = is_folder(old_path)?;
    if folders != is_folder(new_path)? {
        return Err(Error::Unlike(
            old_path.display().to_string(),
            new_path.display().to_string(),
        ));
    }
    let (old_side, new_side) = if folders {
        (Side::folder(old_path)?, Side::folder(new_path)?)
    } else {
        (Side::file(old_path)?, Side::file(new_path)?)
    };
    if old_side.names().is_empty() && new_side.names().is_empty() {
        return Err(Error::NoSchemas(new_path.display().to_string()));
    }
    let count = new_side.names().len();

    let mut findings = Vec::new();
    let (mut old_documents, mut new_documents) = (old_side.contracts()?, new_side.contracts()?);
    let mut added: BTreeSet<_> = new_side.names().iter().collect();
    for name in old_side.names() {
        let successor = if folders {
            added.take(name)
        } else {
            added.pop_first()
        };
        let was_ours = old_documents.contains_key(name);
        match successor {
            Some(new_name) if !was_ours || !new_documents.contains_key(new_name) => {
                let (old, new) = (old_side.bundle(name)?, new_side.bundle(new_name)?);
                let found = plain::findings(new_name, &old, &new, mode).into_iter();
                findings.extend(found.map(|finding| {
                    change::between_documents(finding, &old.to_value(), &new.to_value())
                }));
                old_documents.remove(name);
                new_documents.remove(new_name);
            }
            None if !was_ours => findings.push(plain::removed(name)),
            _ => {}
        }
    }
    // A mistake in a new file would otherwise show only once it is released.
    for name in added {
        if !new_documents.contains_key(name) {
            new_side.bundle(name)?;
        }
    }
    let ((mut old, _), (new, paths)) = (contracts(old_documents)?, contracts(new_documents)?);
    // Two files of one event are compared whatever their versions.
    if let (false, Some(id), Some((_, mut contract))) =
        (folders, new.keys().next(), old.clone().pop_first())
        && contract.metadata.name == id.name
    {
        contract.metadata.version = id.version;
        old = Contracts::from([(id.clone(), contract)]);
    }

    let gate = Gate {
        old: &old,
        new: &new,
        mode,
        history: &|_| Ok(Vec::new()),
    };
    findings.extend(gate.findings()?);
    gate.excuse_unstable(&mut findings);
    if folders {
        let consumers = Consumers::read(new_path, &[&old, &new])?;
        let mut waived = findings;
        waived.extend(known_consumers::behind(&consumers, &old, &new));
        let breaks = known_consumers::Breaks::find(&consumers, &old, &new, &mut waived)?;
        waiver::apply(&gate, waiver::read(new_path)?, &mut waived)?;
        // Most waivers are for findings that need the code, or for another baseline.
        findings = waived
            .into_iter()
            .filter(|finding| finding.rule != "waiver-unused")
            .collect();
        breaks.name_in(&mut findings, &consumers);
    } else {
        change::name_all(&gate, &mut findings)?;
    }
    for finding in &mut findings {
        finding.location = paths.get(&finding.id()).map(|path| Location {
            file: path.display().to_string(),
            line: 1,
        });
    }
    Ok(Report {
        safe: safe::changes(&gate, &findings)?,
        findings,
        scope: format!(
            "Compared {count} schema{}.",
            if count == 1 { "" } else { "s" }
        ),
        prefix: String::new(),
    })
}

fn contracts(documents: Documents) -> Result<(Contracts, BTreeMap<EventVersion, PathBuf>)> {
    let (mut contracts, mut paths) = (Contracts::new(), BTreeMap::new());
    for (path, schema) in documents.into_values() {
        let contract = Contract::parse(schema, &path.display().to_string())?;
        if let Some(first) = paths.insert(contract.id(), path.clone()) {
            return Err(Error::Duplicate {
                event: contract.id().to_string(),
                first: first.display().to_string(),
                second: path.display().to_string(),
            });
        }
        contracts.insert(contract.id(), contract);
    }
    Ok((contracts, paths))
}
