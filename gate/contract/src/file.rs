//! From the bytes of a schema file to its contract, within limits.

use serde_json::Value;

use crate::contract::Contract;
use crate::error::{Error, Result};
use crate::json;

pub const MAX_BYTES: u64 = 4 << 20;

/// JSON as an editor or a formatter may have saved it. `file` is the name for messages.
pub fn parse_json(bytes: &[u8], file: &str) -> Result<Value> {
    let malformed = |cause| Error::Malformed {
        file: file.to_owned(),
        cause,
    };
    let text = std::str::from_utf8(bytes)
        .map_err(|error| malformed(format!("it is not UTF-8 ({error})")))?;
    let mut document: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            match error.to_string() {
                cause if cause.starts_with("recursion limit") => {
                    too_large(file, "it is nested more than 127 levels deep")
                }
                cause => malformed(format!("it is not JSON ({cause})")),
            }
        })?;
    json::normalize(&mut document);
    Ok(document)
}

/// The same, within the limit of a schema file's size.
pub fn parse_document(bytes: &[u8], file: &str) -> Result<Value> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large(file, "it is larger than 4 MiB"));
    }
    parse_json(bytes, file)
}

/// A valid JSON Schema that refers to nothing outside itself.
pub fn self_contained(mut schema: Value, file: &str) -> Result<Value> {
    let malformed = |cause| Error::Malformed {
        file: file.to_owned(),
        cause,
    };
    let (mut references, mut has_ids) = (Vec::new(), false);
    json::each_schema(&mut schema, "", &mut |_, keywords| {
        has_ids |= keywords.contains_key("$id");
        references.extend(
            keywords
                .get("$ref")
                .and_then(Value::as_str)
                .map(str::to_owned),
        );
    });
    let remote = references
        .iter()
        .find(|reference| !reference.starts_with('#'));
    // With `$id`, a full URI may still name a part of this file.
    if let Some(reference) =
        remote.filter(|_| !has_ids || jsonschema::validator_for(&schema).is_err())
    {
        return Err(Error::Remote {
            file: file.to_owned(),
            reference: reference.clone(),
        });
    }
    let dangling = |reference: &&String| {
        json::fragment_pointer(reference).is_some_and(|pointer| schema.pointer(&pointer).is_none())
    };
    if let Some(reference) = references.iter().find(dangling).filter(|_| !has_ids) {
        return Err(malformed(format!("`{reference}` leads nowhere")));
    }
    jsonschema::meta::validate(&schema).map_err(|error| {
        malformed(format!(
            "it is not a JSON Schema at `{}` ({})",
            error.instance_path(),
            error.masked()
        ))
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
    let document = parse_document(bytes, file)?;
    // A plain schema is the user's own, and may be in any dialect.
    if document.is_object() && !Contract::is_declared_by(&document) {
        return Ok(None);
    }
    let schema = self_contained(document, file)?;
    if !Contract::is_declared_by(&schema) {
        return Ok(None);
    }
    let contract = Contract::parse(schema, file)?;
    if contract.id().file() == relative {
        Ok(Some(contract))
    } else {
        Err(Error::Malformed {
            file: file.to_owned(),
            cause: format!("it describes {}", contract.id()),
        })
    }
}

fn too_large(file: &str, cause: &str) -> Error {
    Error::TooLarge {
        file: file.to_owned(),
        cause: cause.to_owned(),
    }
}
