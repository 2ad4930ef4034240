//! `cargo outbox diff`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use outbox_contract::compatibility::Compatibility;
use outbox_contract::contract::{Contract, Contracts, EventVersion};
use outbox_contract::file;
use serde_json::Value;

use crate::discover::Location;
use crate::error::{Error, Result};
use crate::files;
use crate::gate::{Gate, change, plain, safe, waiver};
use crate::report::Report;

/// The schemas of one side, by their paths within it.
type Documents = BTreeMap<String, (PathBuf, Value)>;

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
    let single = (!folders).then(|| {
        new_path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    });
    let (mut old_documents, mut new_documents) = (
        read(old_path, single.as_deref())?,
        read(new_path, single.as_deref())?,
    );
    if old_documents.is_empty() && new_documents.is_empty() {
        return Err(Error::NoSchemas(new_path.display().to_string()));
    }
    let count = new_documents.len();

    let mut findings = Vec::new();
    let ours = Contract::is_declared_by;
    old_documents.retain(|name, (_, old)| match new_documents.get(name) {
        Some((_, new)) if !ours(old) || !ours(new) => {
            let found = plain::findings(name, old, new, mode).into_iter();
            findings.extend(found.map(|finding| change::between_documents(finding, old, new)));
            new_documents.remove(name);
            false
        }
        None if !ours(old) => {
            findings.push(plain::removed(name));
            false
        }
        _ => true,
    });
    new_documents.retain(|_, (_, new)| ours(new));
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
        ident: &|_| None,
    };
    findings.extend(gate.findings()?);
    gate.excuse_unstable(&mut findings);
    if folders {
        let mut waived = findings;
        let earlier = waiver::Earlier {
            at_baseline: waiver::read(old_path).unwrap_or_default(),
            at_last_edit: &|_| Ok(None),
        };
        waiver::apply(&gate, waiver::read(new_path)?, earlier, &mut waived)?;
        // Most waivers are for findings that need the code, or for another baseline.
        findings = waived
            .into_iter()
            .filter(|finding| finding.rule != "waiver-unused")
            .collect();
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

fn read(path: &Path, single: Option<&str>) -> Result<Documents> {
    let paths = match single {
        Some(name) => vec![(name.to_owned(), path.to_owned())],
        None => files::list(path, "json")?
            .into_iter()
            .map(|name| (name.clone(), path.join(name)))
            .collect(),
    };
    let read = |(name, path): (String, PathBuf)| {
        let schema = file::parse_schema(&files::read(&path)?, &path.display().to_string())?;
        Ok((name, (path, schema)))
    };
    paths.into_iter().map(read).collect()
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
