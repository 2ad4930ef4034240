//! What goes wrong when one repository's structs read what another's write. It needs only the files of both.

use outbox_contract::compare::{Kind, Mismatch, mismatches};
use outbox_contract::compatibility::{Compatibility, Direction};
use outbox_contract::contract::{Contract, Contracts, EventVersion, Sides, versions, written_as};
use serde_json::Value;

use super::adapters::Records;
use super::facts;
use super::finding::{Finding, Severity, place};
use super::shapes::among;
use crate::error::Result;

/// The consumer names what the producer has never had.
pub const LACKS: &str = "producer-lacks";
/// The consumer refuses or changes what the producer writes.
pub const UNREAD: &str = "producer-unread";
/// The consumer has no struct for a version that the producer's messages have.
pub const VERSION_UNREAD: &str = "producer-version-unread";

pub const COPY_AGAIN: &str =
    "Make the struct match the producer's, or let `cargo outbox export --to rust` write it.";

/// The findings for one event, which both sides have. Each names a version of the consumer.
pub fn findings(producer: &Contracts, consumer: &Contracts, name: &str) -> Result<Vec<Finding>> {
    let copies: Vec<_> = versions(consumer, name)
        .filter(|(_, copy)| !copy.metadata.retired)
        .collect();
    let mut findings = Vec::new();
    for (id, copy) in &copies {
        let Some(original) = producer.get(id) else {
            let fix = "Give the struct the version that the producer writes.";
            findings.push(broken(
                id,
                LACKS,
                format!("The producer has never had {id}."),
                fix,
            ));
            continue;
        };
        let (theirs, ours) = (&original.metadata.aggregate, &copy.metadata.aggregate);
        if theirs != ours {
            let message = format!(
                "The producer's aggregate is `{theirs}` and the consumer's is `{ours}`, so every such event is skipped."
            );
            findings.push(broken(
                id,
                LACKS,
                message,
                format!("Write `#[outbox(aggregate = {theirs:?})]`."),
            ));
        }
        findings.extend(of_payloads(original, copy)?);
    }
    if let Some((newest, _)) = copies.last() {
        let unread = message_versions(producer, name)
            .filter(|version| copies.iter().all(|(id, _)| id.version != *version));
        findings.extend(unread.map(|version| version_unread(newest, version, "the consumer")));
    }
    Ok(findings)
}

/// The versions that new messages of an event have. A newer form inside one may be left out, so it does not count.
pub fn message_versions(producer: &Contracts, name: &str) -> impl Iterator<Item = u32> {
    let writable = versions(producer, name)
        .filter(|(_, one)| !one.metadata.retired && !one.metadata.decode_only);
    let all: std::collections::BTreeSet<_> =
        writable.map(|(_, one)| written_as(producer, one)).collect();
    all.into_iter()
}

pub fn version_unread(id: &EventVersion, version: u32, who: &str) -> Finding {
    let message = format!(
        "The producer's messages have v{version}, which {who} cannot read, so their keys would wait."
    );
    let fix = format!(
        "Add a struct for v{version}, as `cargo outbox export --to rust` writes it, and handle it."
    );
    Finding {
        change: [format!("v{version}")].into(),
        ..broken(id, VERSION_UNREAD, message, fix)
    }
}

pub fn broken(
    id: &EventVersion,
    rule: &'static str,
    message: String,
    fix: impl Into<String>,
) -> Finding {
    Finding::new(id, Severity::Breaking, rule, message, fix)
}

fn of_payloads(original: &Contract, copy: &Contract) -> Result<Vec<Finding>> {
    let (id, theirs, ours) = (copy.id(), original.sides()?, copy.sides()?);
    // `enqueue` writes nothing that the producer's own type refuses, and a consumer need not read better than that type.
    let (unwritable, records) = (
        mismatches(&theirs.writer, &theirs.reader),
        Records::of(&theirs, &ours),
    );
    let is_harmless = |found: &Mismatch| {
        (found.kind.refuses() || found.kind == Kind::Shadowed) && among(found, &unwritable)
            || records
                .as_ref()
                .is_some_and(|records| records.disprove(found, Direction::Backward))
    };
    let finding = |found: Mismatch| {
        let (rule, message) = wording(&found, has_had(original, &theirs, &found.path))?;
        let finding = Finding {
            pointer: found.pointers.1,
            example: found.example,
            ..broken(&id, rule, message, COPY_AGAIN)
        };
        Some(finding.at(found.path))
    };
    let found = mismatches(&theirs.writer, &ours.reader).into_iter();
    let mut findings: Vec<_> = found
        .filter(|found| !is_harmless(found))
        .filter_map(finding)
        .collect();

    let mut of_adapters = Vec::new();
    if let Some(records) = &records {
        records.add_breaks(&id, Compatibility::Backward, &mut of_adapters);
    }
    for found in of_adapters {
        if !findings.iter().any(|other| other.overlaps(&found.path)) {
            let message = format!(
                "Taking the producer's code as the old, and the consumer's as the new: {}",
                found.message
            );
            findings.push(Finding {
                example: found.example,
                ..broken(&id, UNREAD, message, COPY_AGAIN).at(found.path)
            });
        }
    }
    Ok(findings)
}

/// `None` for what a consumer may choose to leave out.
fn wording(found: &Mismatch, has_had: bool) -> Option<(&'static str, String)> {
    let Mismatch { written, read, .. } = found;
    let at = place(&found.path);
    let sentence = match found.kind {
        Kind::IgnoredField | Kind::CatchAll | Kind::DuplicateItems => return None,
        Kind::DefaultedField if has_had || found.path.ends_with('*') => return None,
        Kind::DefaultedField | Kind::MissingField if !has_had => {
            return Some((
                LACKS,
                format!(
                    "The producer has never had {at}, so the consumer never gets a value for it."
                ),
            ));
        }
        Kind::DefaultedField | Kind::MissingField | Kind::OmittedField | Kind::OmittedVariant => {
            format!("The consumer requires {at}, which the producer does not always write.")
        }
        Kind::UnknownField => {
            format!("The producer writes {at}, and the consumer denies unknown fields.")
        }
        Kind::Variant | Kind::Tagging => {
            format!("The consumer cannot read the variant {written} of {at}.")
        }
        Kind::Shadowed => format!(
            "The consumer reads {at} as an earlier untagged variant, which loses some of its data."
        ),
        Kind::Undecided => {
            format!("The gate cannot prove that the consumer reads every value of {at}.")
        }
        Kind::Precision => {
            format!("The producer writes {at} as {written}, which the consumer rounds to {read}.")
        }
        _ => format!("The producer writes {at} as {written}, and the consumer reads only {read}."),
    };
    Some((UNREAD, sentence))
}

/// Samples are never dropped, so they show the fields that a version once had.
fn has_had(original: &Contract, sides: &Sides, path: &str) -> bool {
    fn holds(value: &Value, path: &str) -> bool {
        match path.split_once("/*") {
            None => value.pointer(path).is_some(),
            Some((outer, inner)) => match value.pointer(outer) {
                Some(Value::Array(items)) => items.iter().any(|item| holds(item, inner)),
                Some(Value::Object(entries)) => entries.values().any(|entry| holds(entry, inner)),
                _ => false,
            },
        }
    }
    let mut samples = original
        .metadata
        .samples
        .iter()
        .chain(&original.metadata.broken_samples);
    [&sides.writer, &sides.reader]
        .iter()
        .any(|model| !facts::places(model, path).is_empty())
        || samples.any(|sample| holds(sample, path))
}
