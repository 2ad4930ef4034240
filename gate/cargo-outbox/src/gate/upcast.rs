//! The rules about what a conversion to the newest version does to real payloads.

use outbox_contract::compatibility::Direction;
use outbox_contract::contract::{Contract, EventVersion};
use serde_json::Value;

use super::facts;
use super::finding::Severity::{Breaking, Warning};
use super::finding::{Finding, place};
use crate::discover::{Answer, Code};
use crate::error::Result;

/// A key that the upcast changes, and a value that it drops although the newest version has a place for it.
pub fn changes(
    [own, newest]: [&mut Code; 2],
    contract: &Contract,
    (target, is_new): (&Contract, bool),
) -> Result<Vec<Finding>> {
    let (version, writer, target_writer) = (
        contract.metadata.version,
        contract.sides()?.writer,
        target.sides()?.writer,
    );
    let (mut rekeyed, mut dropped) = (None, None);
    for sample in &contract.metadata.samples {
        let (
            Answer::Read { key: was, .. },
            Answer::Read {
                key: is, written, ..
            },
        ) = (own.read(sample)?, newest.read_version(version, sample)?)
        else {
            continue;
        };
        if was != is {
            let message = format!(
                "The upcast from v{version} changes the key from {was:?} to {is:?}, so new events can overtake older ones of the same entity."
            );
            let fix = "Keep the key's text as it was, and put the new form in a field of its own.";
            let finding = Finding::new(
                &target.id(),
                if is_new { Breaking } else { Warning },
                "key-changed",
                message,
                fix,
            );
            rekeyed.get_or_insert(finding.shown_by(Direction::Backward, Some(sample.clone())));
        }
        let Some(written) = written.filter(|_| is_new) else {
            continue;
        };
        writer.walk(sample, |path, _, _, value| {
            if !is_empty(value) && written.pointer(path).is_none_or(is_empty) && !facts::places(&target_writer, path).is_empty() {
                let message = format!("The upcast from v{version} drops the value at {}, though both versions have that field.", place(path));
                let finding = Finding::new(&target.id(), Warning, "upcast-drops", message, "Carry the value over in the conversion.");
                dropped.get_or_insert(finding.at(path).shown_by(Direction::Backward, Some(sample.clone())));
            }
        });
    }
    Ok(rekeyed.into_iter().chain(dropped).collect())
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || *value == ""
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(serde_json::Map::is_empty)
}

/// A `TryFrom` may rightly refuse a made-up sample. It may not refuse one that is real, or that it took before.
pub fn refusals(
    newest: &mut Code,
    contract: &Contract,
    released: Option<&Contract>,
    examples: &Value,
    newest_id: &EventVersion,
) -> Result<Option<Finding>> {
    let Contract { metadata, .. } = contract;
    let mut findings = Vec::new();
    for sample in &metadata.not_upcast {
        let Answer::Refused {
            reason, panicked, ..
        } = newest.read_version(metadata.version, sample)?
        else {
            continue;
        };
        if released.is_some_and(|old| old.metadata.not_upcast.contains(sample)) {
            continue;
        }
        let taken_before = released.is_some_and(|old| old.metadata.samples.contains(sample));
        let real = examples
            .as_array()
            .is_some_and(|examples| examples.contains(sample));
        let breaking =
            panicked || taken_before || real || metadata.not_upcast.len() == metadata.samples.len();
        let message = format!(
            "The upcast to v{} refuses a sample of v{}: {reason}.",
            newest_id.version, metadata.version
        );
        let fix = if panicked {
            "Make the conversion handle it, or write it as `TryFrom` and return an error."
                .to_owned()
        } else {
            format!(
                "Make the conversion handle it. If v{0} never wrote such values, give v{0} a `#[schemars(example = …)]` of a real one.",
                metadata.version
            )
        };
        let finding = Finding::new(
            &contract.id(),
            if breaking { Breaking } else { Warning },
            "upcast-failed",
            message,
            fix,
        );
        findings.push(finding.shown_by(Direction::Backward, Some(sample.clone())));
    }
    Ok(findings.into_iter().min_by_key(|finding| finding.severity))
}
