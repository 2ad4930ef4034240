//! What a build reads, going by its committed schema files.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::Path;

use jsonschema::Validator;
use outbox_contract::contract::{Contract, Metadata, NEWER_FORMS};
use outbox_contract::error::Error as FileError;
use outbox_contract::{file, standard};
use outbox_runtime::__private::parse_time;
use outbox_runtime::EventId;
use serde_json::Value;

use crate::failure::Failure;

/// For each event, each version's reader, unless it is retired.
pub struct Schemas(HashMap<String, BTreeMap<u32, Option<Validator>>>);

impl Schemas {
    pub fn read(folder: &Path) -> Result<Self, Failure> {
        let wrong = |path: &Path, cause: String| {
            Failure::Usage(format!(
                "cannot read {}: {cause}; give the folder that `cargo outbox generate` writes",
                path.display()
            ))
        };
        let list = |folder: &Path| {
            let entries = std::fs::read_dir(folder).and_then(|entries| {
                entries
                    .map(|entry| Ok(entry?.path()))
                    .collect::<Result<Vec<_>, _>>()
            });
            entries.map_err(|error| wrong(folder, error.to_string()))
        };
        let mut events = HashMap::<_, BTreeMap<_, _>>::new();
        for event in list(folder)?
            .iter()
            .filter(|path| path.is_dir() && !name(path).starts_with('.'))
        {
            let is_contract =
                |path: &Path| file::is_contract(&format!("{}/{}", name(event), name(path)));
            for path in list(event)?
                .iter()
                .filter(|path| is_contract(path) && !path.is_dir())
            {
                if let Some((metadata, reader)) =
                    read_file(path).map_err(|cause| wrong(path, cause.to_string()))?
                {
                    events
                        .entry(metadata.name)
                        .or_default()
                        .insert(metadata.version, (!metadata.retired).then_some(reader));
                }
            }
        }
        if events.is_empty() {
            Err(wrong(folder, "it has no schemas".to_owned()))
        } else {
            Ok(Self(events))
        }
    }

    pub fn reader(&self, event_type: &str, version: u32) -> Result<&Validator, &'static str> {
        let versions = self
            .0
            .get(event_type)
            .ok_or("this build has no such event")?;
        match versions.get(&version) {
            Some(Some(reader)) => Ok(reader),
            Some(None) => Err("this build has retired the version"),
            None if versions.keys().all(|known| *known < version) => {
                Err("the version is newer than this build")
            }
            None => Err("this build has no such version"),
        }
    }

    /// The reason quotes no value.
    pub fn check(&self, event_type: &str, version: u32, payload: &[u8]) -> Result<(), String> {
        let payload = serde_json::from_slice::<Value>(payload);
        // A build reads the newest form that the payload carries and the build knows.
        let forms = payload
            .as_ref()
            .ok()
            .and_then(|payload| payload.get(NEWER_FORMS));
        let known = self
            .0
            .get(event_type)
            .into_iter()
            .flatten()
            .filter(|(known, _)| **known > version);
        let newer = known
            .filter_map(|(known, reader)| Some((reader.as_ref()?, forms?.get(known.to_string())?)))
            .next_back();
        let (reader, payload) = match newer {
            Some(newer) => newer,
            None => (
                self.reader(event_type, version)?,
                payload
                    .as_ref()
                    .map_err(|error| format!("the payload cannot be parsed: {error}"))?,
            ),
        };
        reader.validate(payload).map_err(|error| {
            format!(
                "at `#{}`, {}",
                error.instance_path(),
                error.masked_with("the value")
            )
        })
    }
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// `None` for a file without `x-outbox`, which is the user's own.
fn read_file(path: &Path) -> Result<Option<(Metadata, Validator)>, Box<dyn std::error::Error>> {
    let document = file::parse_json(&std::fs::read(path)?, name(path)).map_err(cause)?;
    if !Contract::is_declared_by(&document) {
        return Ok(None);
    }
    let contract = Contract::parse(document, name(path)).map_err(cause)?;
    let reader = jsonschema::options()
        .should_validate_formats(true)
        .with_format("uuid", |text: &str| text.parse::<EventId>().is_ok())
        .with_format("date-time", |text: &str| parse_time(text).is_some())
        .build(&standard::reader_schema(&contract, name(path)).map_err(cause)?)?;
    Ok(Some((contract.metadata, reader)))
}

/// Without the error's own advice, which is for the author of the file.
fn cause(error: FileError) -> String {
    match error {
        FileError::Malformed { cause, .. } | FileError::TooLarge { cause, .. } => cause,
        FileError::NewerFormat { .. } => "its format is newer than this build".to_owned(),
        FileError::Remote { .. } | FileError::Outside { .. } | FileError::Unsupported { .. } => {
            error.to_string()
        }
    }
}
