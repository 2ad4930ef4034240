//! What a build reads, going by its committed schema files.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::Path;

use jsonschema::Validator;
use outbox_contract::contract::{Contract, Metadata, NEWER_FORMS};
use outbox_contract::error::Error as FileError;
use outbox_contract::{file, standard};
use outbox_relay::{Failure as Refusal, Message};
use outbox_runtime::__private::parse_time;
use outbox_runtime::EventId;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::failure::Failure;

const RETIRED: &str = "this build has retired the version";

/// For each event, each version's contract, unless it is retired.
pub struct Schemas(HashMap<String, BTreeMap<u32, Option<Version>>>);

pub struct Version {
    reader: Validator,
    aggregate: String,
    /// A JSON Pointer for each part.
    key: Vec<String>,
}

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
                    let version = Version {
                        reader,
                        aggregate: metadata.aggregate,
                        key: metadata.key,
                    };
                    events
                        .entry(metadata.name)
                        .or_default()
                        .insert(metadata.version, (!metadata.retired).then_some(version));
                }
            }
        }
        if events.is_empty() {
            Err(wrong(folder, "it has no schemas".to_owned()))
        } else {
            Ok(Self(events))
        }
    }

    pub fn reader(&self, event_type: &str, version: u32) -> Result<&Version, &'static str> {
        let versions = self
            .0
            .get(event_type)
            .ok_or("this build has no such event")?;
        match versions.get(&version) {
            Some(Some(reader)) => Ok(reader),
            Some(None) => Err(RETIRED),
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
        reader.validate(payload)
    }

    /// Whether a relay may publish an event. Every form in its payload has readers, so every one must fit.
    pub fn admit(&self, message: &Message) -> Result<(), Refusal> {
        let (event_type, version) = (message.event_type(), message.version());
        let unfit = |cause: &str| {
            Refusal::rejection(format_args!(
                "it does not fit the contract of {event_type} v{version}: {cause}"
            ))
        };
        let lacking = |version, cause| match cause {
            RETIRED => unfit(cause),
            _ => Refusal::outage(format_args!(
                "the relay's schemas lack {event_type} v{version}: restart it with those of the build that writes it"
            )),
        };
        let contract = self
            .reader(event_type, version)
            .map_err(|cause| lacking(version, cause))?;
        let payload: Value = serde_json::from_slice(message.payload())
            .map_err(|error| unfit(&format!("the payload cannot be parsed: {error}")))?;
        contract.validate(&payload).map_err(|cause| unfit(&cause))?;
        for (newer, form) in payload
            .get(NEWER_FORMS)
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
        {
            let newer = newer
                .parse()
                .map_err(|_| unfit("`$outbox` has a member that is no version"))?;
            let contract = self
                .reader(event_type, newer)
                .map_err(|cause| lacking(newer, cause))?;
            contract
                .validate(form)
                .map_err(|cause| unfit(&format!("in its form of v{newer}, {cause}")))?;
        }
        if message.aggregate() != contract.aggregate {
            Err(unfit(&format!(
                "its aggregate must be `{}`",
                contract.aggregate
            )))
        } else if !contract.has_key(&payload, message.key()) {
            Err(unfit(&format!(
                "its key must be what the payload has at {}",
                contract.key.join(" and ")
            )))
        } else {
            Ok(())
        }
    }
}

impl Version {
    fn validate(&self, payload: &Value) -> Result<(), String> {
        if self.reader.is_valid(payload) {
            return Ok(());
        }
        self.reader.validate(payload).map_err(|error| {
            format!(
                "at `#{}`, {}",
                error.instance_path(),
                error.masked_with("the value")
            )
        })
    }

    fn has_key(&self, payload: &Value, key: &str) -> bool {
        let is_part = |pointer: &String, part: &str| match payload.pointer(pointer) {
            Some(Value::String(text)) => text == part,
            Some(Value::Number(number)) if !number.is_f64() => number.to_string() == part,
            // It stands under an alias, has a default, or has more than 64 bits.
            _ => true,
        };
        let text = |part: &RawValue| {
            serde_json::from_str(part.get()).unwrap_or_else(|_| part.get().to_owned())
        };
        match &self.key[..] {
            [] => true,
            [pointer] => is_part(pointer, key),
            pointers => serde_json::from_str::<Vec<&RawValue>>(key).is_ok_and(|parts| {
                // Another spelling of the same list would be another key.
                let is_compact =
                    key.len() == parts.iter().map(|part| part.get().len() + 1).sum::<usize>() + 1;
                is_compact
                    && parts.len() == pointers.len()
                    && pointers
                        .iter()
                        .zip(parts)
                        .all(|(pointer, part)| is_part(pointer, &text(part)))
            }),
        }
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
