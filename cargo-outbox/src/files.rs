//! Reads schema files, within limits.

use std::fs;
use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::contract::{Contract, Contracts};
use crate::error::{Error, Result};
use crate::json;

/// The folder of contracts, at the workspace's root.
pub const SCHEMAS: &str = "schemas";
const MAX_FILE_BYTES: u64 = 4 << 20;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(Error::io("read", path))?;
    Ok(bytes)
}

/// A valid JSON Schema that refers to nothing outside itself.
pub fn parse_schema(bytes: &[u8], file: &str) -> Result<Value> {
    let too_large = |cause: &str| Error::TooLarge { file: file.to_owned(), cause: cause.to_owned() };
    let malformed = |cause| Error::Malformed { file: file.to_owned(), cause };
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(too_large("it is larger than 4 MiB"));
    }
    let text = std::str::from_utf8(bytes).map_err(|error| malformed(format!("it is not UTF-8 ({error})")))?;
    let mut schema: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| match error.to_string() {
            cause if cause.starts_with("recursion limit") => too_large("it is nested more than 127 levels deep"),
            cause => malformed(format!("it is not JSON ({cause})")),
        })?;
    json::normalize(&mut schema);

    let (mut references, mut has_ids) = (Vec::new(), false);
    json::each_schema(&mut schema, "", &mut |_, keywords| {
        has_ids |= keywords.contains_key("$id");
        references.extend(keywords.get("$ref").and_then(Value::as_str).map(str::to_owned));
    });
    let remote = references.iter().find(|reference| !reference.starts_with('#'));
    // With `$id`, a full URI may still name a part of this file.
    if let Some(reference) = remote.filter(|_| !has_ids || jsonschema::validator_for(&schema).is_err()) {
        return Err(Error::Remote { file: file.to_owned(), reference: reference.clone() });
    }
    let dangling = |reference: &&String| {
        json::fragment_pointer(reference).is_some_and(|pointer| schema.pointer(&pointer).is_none())
    };
    if let Some(reference) = references.iter().find(dangling).filter(|_| !has_ids) {
        return Err(malformed(format!("`{reference}` leads nowhere")));
    }
    jsonschema::meta::validate(&schema).map_err(|error| {
        malformed(format!("it is not a JSON Schema at `{}` ({})", error.instance_path(), error.masked()))
    })?;
    Ok(schema)
}

/// Whether a path within the schemas' folder is `<Name>/v<N>.json`. Other files there are the user's own.
pub fn is_contract(relative: &str) -> bool {
    let version = relative
        .split_once("/v")
        .filter(|(name, _)| !name.contains('/'))
        .and_then(|(_, rest)| rest.strip_suffix(".json"));
    version.is_some_and(|version| version.parse::<u32>().is_ok())
}

/// `relative` is the path within the schemas' folder, and `file` is the name for messages.
pub fn parse_contract(bytes: &[u8], relative: &str, file: &str) -> Result<Option<Contract>> {
    let schema = parse_schema(bytes, file)?;
    if schema.get("x-outbox").is_none() {
        return Ok(None);
    }
    let contract = Contract::parse(schema, file)?;
    if contract.id().file() == relative {
        Ok(Some(contract))
    } else {
        Err(Error::Malformed { file: file.to_owned(), cause: format!("it describes {}", contract.id()) })
    }
}

pub fn read_contracts(folder: &Path) -> Result<Contracts> {
    let mut contracts = Contracts::new();
    for relative in list(folder, "json")?.into_iter().filter(|relative| is_contract(relative)) {
        let contract = parse_contract(&read(&folder.join(&relative))?, &relative, &format!("{SCHEMAS}/{relative}"))?;
        contracts.extend(contract.map(|contract| (contract.id(), contract)));
    }
    Ok(contracts)
}

/// The files with an extension below a folder, sorted, with `/` between names. A missing folder has none.
pub fn list(folder: &Path, extension: &str) -> Result<Vec<String>> {
    let (mut files, mut pending) = (Vec::new(), Vec::from_iter(folder.is_dir().then(String::new)));
    while let Some(prefix) = pending.pop() {
        let path = folder.join(&prefix);
        for entry in fs::read_dir(&path).map_err(Error::io("list", &path))? {
            let entry = entry.map_err(Error::io("list", &path))?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(format!("{prefix}{name}/"));
            } else if entry.path().extension().is_some_and(|found| found == extension) {
                files.push(format!("{prefix}{name}"));
            }
        }
    }
    files.sort();
    Ok(files)
}
