//! The rules about a version as a whole: its birth, its key and its retirement.

use std::collections::BTreeSet;

use outbox_contract::compatibility::Compatibility;
use outbox_contract::contract::{Contract, Contracts, EventVersion, Sides, is_written, versions};
use outbox_contract::json::split_last;
use outbox_contract::shape::{Alt, Floats, Model, Site};

use super::finding::Severity::{Breaking, Info, Warning};
use super::finding::{Finding, place};

/// A released version that is missing or retired now.
pub fn removed(old: &Contract, new: Option<&Contract>, all_old: &Contracts) -> Option<Finding> {
    let id = old.id();
    let file_gone = || {
        let message = "The file of a released version is gone, so its number could be used again.";
        Finding::new(
            &id,
            Breaking,
            "version-removed",
            message,
            format!(
                "Restore {}; `cargo outbox generate` marks it retired.",
                id.file()
            ),
        )
    };
    match new {
        None if old.metadata.retired || old.metadata.decode_only => Some(file_gone()),
        _ if old.metadata.retired => None,
        Some(_) if !is_written(all_old, &id) => Some(Finding::new(
            &id,
            Info,
            "version-retired",
            "This version is retired, and can no longer be read.",
            "Make sure that no table, broker or backup that you will read still holds it.",
        )),
        _ => Some(Finding::new(
            &id,
            Breaking,
            "version-removed",
            "A released version is gone, so its stored events cannot be read.",
            format!(
                "Restore it, mark it `#[outbox(decode_only)]` with no `downcast_to` naming it for one release, and then remove it. If the struct was renamed, \
                 add `#[outbox(name = {:?})]`; if it is behind a feature, pass `--features`.",
                id.name
            ),
        )),
    }
}

/// A reader's own copy of an event that is gone, while one like it has come under a new name.
pub fn renamed(old: &Contract, all_old: &Contracts, all_new: &Contracts) -> Option<Finding> {
    let id = old.id();
    if old.metadata.retired
        || !old.metadata.decode_only
        || versions(all_new, &id.name).any(|(_, one)| !one.metadata.retired)
    {
        return None;
    }
    let (heir, _) = all_new.iter().find(|(other, new)| {
        let (is, was) = (&new.metadata, &old.metadata);
        is.decode_only
            && !is.retired
            && (&is.aggregate, &is.key) == (&was.aggregate, &was.key)
            && versions(all_old, &other.name).next().is_none()
    })?;
    let message = format!(
        "This event is gone and {heir} is new. If its struct was renamed, the code now skips every {}.",
        id.name
    );
    let fix = format!(
        "Keep the name on the wire with `#[outbox(name = {:?})]`, or remove this event in a change of its own.",
        id.name
    );
    Some(Finding::new(&id, Breaking, "version-removed", message, fix))
}

/// The newest version before this one.
fn before<'a>(all: &'a Contracts, id: &EventVersion) -> Option<&'a Contract> {
    versions(all, &id.name)
        .rfind(|(other, _)| other.version < id.version)
        .map(|(_, contract)| contract)
}

/// A version that the baseline does not have.
pub fn added(new: &Contract, all_old: &Contracts, all_new: &Contracts) -> Vec<Finding> {
    let id = new.id();
    if new.metadata.retired {
        let message = "This file has no struct, and was never released.";
        return vec![Finding::new(
            &id,
            Warning,
            "unreleased-file",
            message,
            format!("Delete {}.", id.file()),
        )];
    }
    let mut findings = Vec::new();
    let released = before(all_old, &id);
    if let Some(released) = released {
        let (message, fix) = match new.metadata.downcast_to {
            Some(_) => (
                "This version is new, and its messages serve the previous version's readers too.",
                "Deploy in any order.",
            ),
            None => (
                "This version is new, and deployed consumers cannot read it yet.",
                "Deploy readers first, and only then the code that enqueues it.",
            ),
        };
        findings.push(Finding::new(&id, Info, "version-added", message, fix));
        if !released.metadata.decode_only
            && new.metadata.downcast_to.is_none()
            && all_new
                .get(&released.id())
                .is_some_and(|now| now.metadata.decode_only && !now.metadata.retired)
        {
            let message = format!(
                "v{} stops being written in the release that brings this version, so consumers hold events until they are upgraded.",
                released.metadata.version
            );
            findings.push(Finding::new(
                &id,
                Warning,
                "writers-first",
                message,
                "Mark it `decode_only` one release later.",
            ));
        }
        if released.metadata.aggregate != new.metadata.aggregate
            && all_new
                .get(&released.id())
                .is_some_and(|now| now.metadata.aggregate != new.metadata.aggregate)
        {
            findings.push(aggregate_changed(released, new));
        }
    }
    let previous = before(all_new, &id);
    if let Some(previous) = previous.filter(|previous| previous.metadata.key != new.metadata.key) {
        let message = format!(
            "The key is {} here and {} in v{}, and events keep their order across versions only if both hold the same value.",
            key(new),
            key(previous),
            previous.metadata.version
        );
        findings.push(Finding::new(
            &id,
            Warning,
            "key-differs",
            message,
            "Check that they do, or drain the older version before writing this one.",
        ));
    }
    findings
}

/// A version that both sides have.
pub fn changed(
    old: &Contract,
    new: &Contract,
    new_sides: Option<&Sides>,
    gate_mode: Compatibility,
) -> Vec<Finding> {
    let id = new.id();
    let mut findings = Vec::new();
    if old.metadata.retired {
        let message =
            "This version was retired, and stored events of it may still have the old shape.";
        findings.push(Finding::new(
            &id,
            Breaking,
            "version-reused",
            message,
            "Use the next free version number.",
        ));
    }
    if old.metadata.aggregate != new.metadata.aggregate {
        findings.push(aggregate_changed(old, new));
    }
    let same_part = |(was, is): (&String, &String)| {
        was == is || new_sides.is_some_and(|sides| reads_as(&sides.reader, was, is))
    };
    let (was, is) = (&old.metadata.key, &new.metadata.key);
    // A version that is only read may have no key.
    let is_unused = new.metadata.decode_only && (was.is_empty() || is.is_empty());
    if !is_unused && (was.len() != is.len() || !was.iter().zip(is).all(same_part)) {
        let message = format!(
            "The key went from {} to {}, so new events can overtake older ones of the same entity.",
            key(old),
            key(new)
        );
        let finding = Finding::new(
            &id,
            Breaking,
            "key-changed",
            message,
            "Keep the key, or drain the outbox and the topic and then waive this finding.",
        );
        findings.push(finding.at(old.metadata.key.first().cloned().unwrap_or_default()));
    }
    if new.metadata.unstable && !old.metadata.unstable {
        let message =
            "A released version cannot become `unstable`, since its events are already stored.";
        findings.push(Finding::new(
            &id,
            Breaking,
            "marked-unstable",
            message,
            "Remove `unstable`, and make the change in a new version.",
        ));
    }
    let mode = |contract: &Contract| contract.metadata.compatibility.unwrap_or(gate_mode);
    if mode(new) != mode(old) && mode(new) != Compatibility::Full {
        let message = format!(
            "The compatibility went from {:?} to {:?}, so from the next change on one direction is no longer checked.",
            mode(old),
            mode(new)
        );
        findings.push(Finding::new(
            &id,
            Warning,
            "compatibility-loosened",
            message,
            "Check that your order of deploys allows it.",
        ));
    }
    findings
}

/// A version that exists, and that the newest one has stopped reading too early.
pub fn chain_broken(
    contract: &Contract,
    all_old: &Contracts,
    all_new: &Contracts,
) -> Option<Finding> {
    let id = contract.id();
    let unread_by = |all: &Contracts| {
        let mut later = versions(all, &id.name)
            .map(|(_, other)| other)
            .filter(|other| other.metadata.version > id.version && !other.metadata.retired);
        let next = later.clone().next()?.metadata.version;
        (!later.any(|other| other.metadata.upcast_from == Some(id.version))).then_some(next)
    };
    let next = unread_by(all_new)?;
    // A reader may keep a struct for each version that another repository writes, with no upcast between them.
    let is_copy = versions(all_new, &id.name)
        .all(|(_, one)| one.metadata.decode_only || one.metadata.retired);
    let settled = is_copy && contract.metadata.decode_only
        || all_old
            .get(&id)
            .is_some_and(|old| old.metadata.decode_only || unread_by(all_old).is_some());
    (!settled).then(|| {
        let message = format!("v{next} does not read this version, which may still be written or stored.");
        let fix = format!("Give v{next} an `upcast_from` until this version has been `decode_only` for one release.");
        Finding::new(&id, Breaking, "chain-broken", message, fix)
    })
}

/// The integers that JavaScript would round, where the baseline has not said so already.
pub fn wide_integers(new: &Contract, writer: &Model, old_writer: Option<&Model>) -> Vec<Finding> {
    let wide = |model: &Model| -> BTreeSet<String> {
        let is_wide = |alt: &Alt| matches!(alt, Alt::Integer(integers) if integers.outside(Floats::ALL.exact()).is_some());
        model
            .sites()
            .iter()
            .filter(|site| model.alts(site.node).iter().any(is_wide))
            .map(Site::path)
            .collect()
    };
    let known = old_writer.map(wide).unwrap_or_default();
    let paths: Vec<_> = wide(writer).difference(&known).cloned().collect();
    let note = |path: &String| {
        let message = format!(
            "{} can pass 2^53, which JavaScript's `JSON.parse` rounds.",
            place(path)
        );
        Finding::new(
            &new.id(),
            Info,
            "javascript-rounds",
            message,
            "If values get that large and have such readers, write them as strings.",
        )
        .at(path)
    };
    paths.iter().map(note).collect()
}

pub fn aggregate_changed(old: &Contract, new: &Contract) -> Finding {
    let (was, is) = (&old.metadata, &new.metadata);
    let cause =
        if was.upcast_from.is_some() && is.upcast_from.is_none() && is.aggregate == "default" {
            " It was inherited through `upcast_from`, which is gone."
        } else {
            ""
        };
    let message = format!(
        "The aggregate went from `{}` to `{}`, so events go to another destination, out of order with the older ones.{cause}",
        was.aggregate, is.aggregate
    );
    let owner = if is.upcast_from.is_some() {
        "the oldest version's struct"
    } else {
        "the struct"
    };
    let fix = format!(
        "Write `#[outbox(aggregate = {:?})]` on {owner}, or move the consumers and then waive this finding.",
        was.aggregate
    );
    Finding::new(&new.id(), Breaking, "aggregate-changed", message, fix)
}

fn key(contract: &Contract) -> String {
    if contract.metadata.key.is_empty() {
        return "the event's id".to_owned();
    }
    contract
        .metadata
        .key
        .iter()
        .map(|part| format!("`{part}`"))
        .collect::<Vec<_>>()
        .join(" and ")
}

/// Whether the field at `is` reads `was` as an alias.
fn reads_as(reader: &Model, was: &str, is: &str) -> bool {
    let ((was_parent, was), (parent, is)) = (split_last(was), split_last(is));
    let aliased = |alt: &Alt| matches!(alt, Alt::Object(object) if object.reader_of(&was).is_some_and(|(name, _)| *name == is));
    was_parent == parent
        && reader
            .sites()
            .iter()
            .any(|site| site.path() == parent && reader.alts(site.node).iter().any(aliased))
}
