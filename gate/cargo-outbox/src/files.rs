//! Reads schema files, within limits.

use std::ffi::OsStr;
use std::fs;
use std::io::{ErrorKind, Read};
use std::path::Path;

use outbox_contract::contract::Contracts;
use outbox_contract::file::{MAX_BYTES, is_contract, parse_contract};
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::markers;

/// The folder of contracts, at the workspace's root.
pub const SCHEMAS: &str = "schemas";

/// Stops one byte past the limit, which is enough for the parser to refuse the file.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(Error::io("read", path))?;
    Ok(bytes)
}

pub fn read_contracts(folder: &Path) -> Result<Contracts> {
    read_shown_as(folder, SCHEMAS)
}

/// Another repository's contracts, from its root or from their own folder. `shown` names the folder in messages.
pub fn read_foreign(folder: &Path, shown: &str) -> Result<Contracts> {
    let contracts = match read_shown_as(&folder.join(SCHEMAS), &format!("{shown}/{SCHEMAS}"))? {
        none if none.is_empty() => read_shown_as(folder, shown)?,
        contracts => contracts,
    };
    match (contracts.is_empty(), folder.is_dir()) {
        (false, _) => Ok(contracts),
        (true, true) => Err(Error::NoSchemas(shown.to_owned())),
        (true, false) => Err(Error::NoFolder(shown.to_owned())),
    }
}

fn read_shown_as(folder: &Path, shown: &str) -> Result<Contracts> {
    let mut contracts = Contracts::new();
    for relative in contract_names(folder)? {
        let (bytes, shown) = (
            read(&folder.join(&relative))?,
            format!("{shown}/{relative}"),
        );
        if markers::sides(&bytes).is_some() {
            return Err(Error::Conflict(shown));
        }
        let contract = parse_contract(&bytes, &relative, &shown)?;
        contracts.extend(contract.map(|contract| (contract.id(), contract)));
    }
    Ok(contracts)
}

/// The paths of the form `<Name>/v<N>.json` in the schemas' folder.
pub fn contract_names(folder: &Path) -> Result<Vec<String>> {
    let mut names = list(folder, "json")?;
    names.retain(|relative| is_contract(relative));
    Ok(names)
}

/// The files with an extension below a folder, sorted, with `/` between names. A missing folder has none.
pub fn list(folder: &Path, extension: &str) -> Result<Vec<String>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = WalkDir::new(folder).min_depth(1).into_iter();
    let mut files = Vec::new();
    for entry in
        entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let entry = entry.map_err(|error| {
            let path = error.path().unwrap_or(folder).to_owned();
            // Only a loop of links has no I/O error, and links are not followed.
            Error::io("list", &path)(
                error
                    .into_io_error()
                    .unwrap_or_else(|| ErrorKind::Other.into()),
            )
        })?;
        if !entry.file_type().is_dir()
            && entry
                .path()
                .extension()
                .is_some_and(|found| found == extension)
        {
            let names = entry
                .path()
                .strip_prefix(folder)
                .unwrap_or(entry.path())
                .iter();
            files.push(
                names
                    .map(OsStr::to_string_lossy)
                    .collect::<Vec<_>>()
                    .join("/"),
            );
        }
    }
    files.sort();
    Ok(files)
}
