//! The rules about what a schema does not show: `hidden-changed`, and the warning `not-seen`.

use outbox_contract::compare::{Kind, mismatches};
use outbox_contract::compatibility::{Compatibility, Direction};
use outbox_contract::contract::{Contract, Sides};
use outbox_contract::json::{compact, split_last};
use outbox_contract::shape::Model;
use outbox_contract::unstated::Unlisted;

use super::facts;
use super::finding::{Finding, NEW_VERSION, Severity, place};
use crate::discover::{EventStruct, Sources, fold_case};

pub fn breaks(
    (old, was): (&Contract, &Sides),
    (new, is): (&Contract, &Sides),
    mode: Compatibility,
) -> Vec<Finding> {
    if old.metadata.behaviour.is_none() || new.metadata.behaviour.is_none() {
        return Vec::new();
    }
    let (before, after) = (&old.metadata.hidden, &new.metadata.hidden);
    let mut findings = Vec::new();
    for path in before
        .keys()
        .chain(after.keys().filter(|path| !before.contains_key(*path)))
    {
        let (from, to) = (before.get(path), after.get(path));
        let (backward, forward) = match (from, to) {
            (Some(Unlisted::Takes(from)), Some(Unlisted::Takes(to))) => (
                from.iter().any(|value| !to.contains(value)),
                to.iter().any(|value| !from.contains(value)),
            ),
            (Some(_), Some(to)) => (from != Some(to) && *to == Unlisted::Required, false),
            (Some(_), None) => (!shows(&is.reader, path), false),
            // A required field keeps every payload from being read, so nothing else was looked for.
            (None, _)
                if shows(&was.reader, path)
                    || before.values().any(|other| *other == Unlisted::Required) =>
            {
                (false, false)
            }
            (None, _) => {
                let parent = facts::places(&was.reader, split_last(path).0);
                let refuses = |place: &facts::Place| {
                    !facts::values(&was.reader, place.node).contains("a catch-all variant")
                };
                (
                    to == Some(&Unlisted::Required) && !parent.is_empty(),
                    to == Some(&Unlisted::Variant) && parent.iter().any(refuses),
                )
            }
        };
        let directions = [
            (Direction::Backward, backward),
            (Direction::Forward, forward),
        ];
        let Some((direction, _)) = directions
            .into_iter()
            .find(|(direction, breaks)| *breaks && mode.covers(*direction))
        else {
            continue;
        };
        let message = format!(
            "The schema hides {}, which was {} and is now {}.",
            place(path),
            words(from),
            words(to)
        );
        let fix = format!("Undo the change, or {NEW_VERSION}.");
        let finding = Finding::new(
            &new.id(),
            Severity::Breaking,
            "hidden-changed",
            message,
            fix,
        );
        findings.push(finding.at(path).shown_by(direction, None));
    }
    findings
}

/// Names each place at which an edit could pass unjudged.
pub fn warnings(
    contract: &Contract,
    sides: &Sides,
    sources: &Sources,
    event: &EventStruct,
) -> Vec<Finding> {
    let warning = |message: String, fix: &str| {
        Finding::new(&contract.id(), Severity::Warning, "not-seen", message, fix)
    };
    let mut findings = Vec::new();
    for path in contract.metadata.hidden.keys() {
        let message = format!(
            "The code reads {}, which its schema lacks, so a change inside it may pass.",
            place(path)
        );
        findings.push(
            warning(
                message,
                "Remove `#[schemars(skip)]`, or describe it with `#[schemars(with = …)]`.",
            )
            .at(path),
        );
    }
    // This finds the names after `deserialize =` too.
    let is_renamed = |path: &str| sources.values_of("serialize").contains(&split_last(path).1);
    let own = mismatches(&sides.writer, &sides.reader);
    for written in own.iter().filter(|found| found.kind == Kind::IgnoredField) {
        let read = own.iter().find(|read| {
            read.kind == Kind::DefaultedField
                && (is_renamed(&read.path)
                    || is_renamed(&written.path)
                    || fold_case(&read.path) == fold_case(&written.path))
                && split_last(&read.path).0 == split_last(&written.path).0
                && (&read.variant, &read.read) == (&written.variant, &written.written)
        });
        if let Some(read) = read {
            let message = format!(
                "{} is only written and {} is only read. If they are one field, the type loses its value.",
                place(&written.path),
                place(&read.path)
            );
            findings.push(
                warning(
                    message,
                    "Give the field one name, or add the written name as an `alias`.",
                )
                .at(&written.path),
            );
        }
    }
    for (name, condition) in sources.conditions(&event.ident) {
        let message =
            format!("{condition} changes `{name}`, and the gate sees only one of its forms.");
        findings.push(Finding {
            location: sources.definition(&name, &event.location),
            ..warning(
                message,
                "Keep its fields and its serde attributes the same in every build.",
            )
        });
    }
    findings
}

fn shows(reader: &Model, path: &str) -> bool {
    let (parent, name) = split_last(path);
    let Some(variant) = name
        .strip_prefix('(')
        .and_then(|name| name.strip_suffix(')'))
    else {
        return !facts::places(reader, path).is_empty();
    };
    let places = facts::places(reader, parent);
    let mut alts = places.iter().flat_map(|place| reader.alts(place.node));
    alts.any(|alt| {
        reader
            .label(alt)
            .is_some_and(|label| label.name() == variant)
    })
}

fn words(unlisted: Option<&Unlisted>) -> String {
    match unlisted {
        None => "not read".to_owned(),
        Some(Unlisted::Variant) => "a variant".to_owned(),
        Some(Unlisted::Required) => "a required field".to_owned(),
        Some(Unlisted::Takes(values)) => {
            format!("a field that takes {}", compact(&values.clone().into()))
        }
    }
}
