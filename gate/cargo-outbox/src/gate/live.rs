//! The rules that run the real code, and so catch what a schema does not say.

use std::collections::BTreeMap;

use outbox_contract::compatibility::Direction;
use outbox_contract::contract::{Contract, EventVersion, Sides};
use outbox_contract::json::{child, normalize, split_last};
use outbox_contract::shape::{Alt, Model};
use serde_json::Value;

use super::finding::Severity::{Breaking, Warning};
use super::finding::{Finding, NEW_VERSION, add_unexplained, place, refused_path};
use super::judge::Gate;
use super::wording::sample_refused;
use super::{downcast, hidden, own_output, unwritable, upcast};
use crate::discover::{Answer, Code};
use crate::error::Result;
use crate::generate::{Build, altered};
use crate::progress;

pub fn add_findings(gate: &Gate, build: &Build, findings: &mut Vec<Finding>) -> Result<()> {
    let mut by_event = BTreeMap::<_, Vec<_>>::new();
    for finding in findings.drain(..) {
        by_event.entry(finding.id()).or_default().push(finding);
    }
    for (id, (found, _)) in progress::show("Checking", build.events.iter()) {
        let Some(new) = gate.new.get(id) else {
            continue;
        };
        let (own, newest) = (
            by_event.entry(id.clone()).or_default(),
            build.newest_reader(id),
        );
        // A version that is as it was released, and that gave no finding the last time, gives none now.
        let is_settled = own.is_empty()
            && gate.old.get(id) == Some(new)
            && newest.is_none_or(|(id, _)| gate.old.contains_key(id));
        let (newest, fact) = (
            newest.map(|(_, found)| found),
            ["quiet", &new.render(), &format!("{:?}", gate.mode)],
        );
        if !(is_settled && build.memo.knows(found, newest, &fact)) {
            add_for(gate, build, new, own)?;
            if is_settled && own.is_empty() {
                build.memo.learn(found, newest, &fact);
            }
        }
    }
    findings.extend(by_event.into_values().flatten());
    Ok(())
}

fn add_for(gate: &Gate, build: &Build, new: &Contract, findings: &mut Vec<Finding>) -> Result<()> {
    let id = &new.id();
    let (found, description) = &build.events[id];
    let (mut code, sides) = (Code::start(found)?.0, new.sides()?);
    clear_skipped_nulls(&mut code, findings)?;
    unwritable::add_findings(&mut code, gate.old.get(id), new, &sides.writer, findings)?;
    let old = gate
        .old
        .get(id)
        .filter(|_| gate.mode_of(new).covers(Direction::Backward));
    if let Some(old) = old {
        add_unexplained(findings, released_samples(&mut code, old, &sides)?);
    }
    let unreadable = own_output::findings(&mut code, new, &sides)?;
    if new.metadata.samples.is_empty() && unreadable.is_empty() {
        let message = "The type refused every made-up payload, so the gate knows only its schema, and not its aliases, catch-all variants or map keys.";
        findings.push(Finding::new(
            id,
            Warning,
            "no-samples",
            message,
            "Give the struct a `#[schemars(example = …)]`.",
        ));
    }
    // Both come from a missing default, and this one says so.
    findings.retain(|other| {
        other.rule != "field-now-omitted"
            || !unreadable
                .iter()
                .any(|finding| finding.id() == other.id() && finding.path == other.path)
    });
    add_unexplained(findings, unreadable);
    add_unexplained(
        findings,
        Vec::from_iter(schema_untrue(&mut code, new, &sides.writer)?),
    );
    findings.extend(hidden::warnings(new, &sides, &build.sources, found));
    let older = new.metadata.downcast_to.map(|version| EventVersion {
        version,
        ..id.clone()
    });
    if let Some((older, (found, _))) = older.and_then(|older| build.events.get_key_value(&older)) {
        let is_new = gate
            .old
            .get(id)
            .is_none_or(|old| old.metadata.downcast_to.is_none());
        findings.extend(downcast::findings(
            [&mut code, &mut Code::start(found)?.0],
            [new, &gate.new[older]],
            is_new,
        )?);
    }
    if let Some((newest, found)) = build.newest_reader(id) {
        let mut examples = description.writes["examples"].clone();
        normalize(&mut examples);
        let released = gate.old.get(id).filter(|_| gate.old.contains_key(newest));
        let mut newest_code = Code::start(found)?.0;
        let target = (&gate.new[newest], !gate.old.contains_key(newest));
        findings.extend(upcast::changes([&mut code, &mut newest_code], new, target)?);
        findings.extend(upcast::refusals(
            &mut newest_code,
            new,
            released,
            &examples,
            newest,
        )?);
    }
    Ok(())
}

fn released_samples(code: &mut Code, old: &Contract, new: &Sides) -> Result<Vec<Finding>> {
    let (was, Sides { writer, reader, .. }) = (old.sides()?.reader, new);
    let schemas_show = |sample| {
        reader.invalid_at(reader.root, sample).is_some()
            && was.invalid_at(was.root, sample).is_none()
    };
    let mut findings = Vec::new();
    for sample in old
        .metadata
        .samples
        .iter()
        .filter(|sample| !schemas_show(sample))
    {
        match code.read(sample)? {
            Answer::Refused { path, reason, .. } => {
                findings.push(sample_refused(
                    &old.id(),
                    sample,
                    &refused_path(&path, &reason),
                    &reason,
                ));
            }
            Answer::Read {
                written: Some(written),
                ..
            } => {
                let Some(path) = altered(code, writer, sample, &written)? else {
                    continue;
                };
                let show = |payload: &Value| {
                    payload
                        .pointer(&path)
                        .map_or_else(|| "nothing".to_owned(), Value::to_string)
                };
                let message = format!(
                    "The new code reads {} at {} of a committed sample, and writes it back as {}.",
                    show(sample),
                    place(&path),
                    show(&written)
                );
                let finding = Finding::new(
                    &old.id(),
                    Breaking,
                    "sample-changed",
                    message,
                    format!("Keep the value as it was written, or {NEW_VERSION}."),
                );
                findings.push(
                    finding
                        .at(path)
                        .shown_by(Direction::Backward, Some(sample.clone())),
                );
            }
            Answer::Read { .. } => {}
        }
    }
    Ok(findings)
}

fn schema_untrue(code: &mut Code, contract: &Contract, writer: &Model) -> Result<Option<Finding>> {
    let mut hidden = None;
    for sample in &contract.metadata.samples {
        let Some(written) = code.read(sample)?.written() else {
            continue;
        };
        let finding = |severity, path: String, message: &str, fix| {
            let finding = Finding::new(
                &contract.id(),
                severity,
                "schema-untrue",
                format!("The code writes {} {message}.", place(&path)),
                fix,
            );
            Finding {
                example: Some(written.clone()),
                ..finding.at(path)
            }
        };
        if let Some(path) = writer.invalid_at(writer.root, &written) {
            let fix =
                "Say what a custom serializer writes, as with `#[schemars(with = \"String\")]`.";
            return Ok(Some(finding(
                Breaking,
                path,
                "in a form that its schema does not allow",
                fix,
            )));
        }
        writer.walk(&written, |path, node, alt, value| {
            if let (Some(Alt::Object(object)), Value::Object(members)) =
                (alt.map(|alt| &writer.alts(node)[alt]), value)
                && let Some(name) = members.keys().find(|name| object.place_of(name).is_none())
            {
                hidden = Some(finding(
                    Warning,
                    child(path, name),
                    "though its schema lacks it, so the gate cannot guard it",
                    "Add the field to the schema.",
                ));
            }
        });
    }
    Ok(hidden)
}

/// The schema of an `Option` that is skipped allows a null that is never written.
fn clear_skipped_nulls(code: &mut Code, findings: &mut Vec<Finding>) -> Result<()> {
    for finding in std::mem::take(findings) {
        let path = finding.path.replace("/*", "/0");
        let example = finding.example.as_ref().filter(|example| {
            finding.rule == "null-written" && example.pointer(&path) == Some(&Value::Null)
        });
        let written = example
            .map(|example| code.read(example))
            .transpose()?
            .and_then(Answer::written);
        if !written.is_some_and(|written| {
            written.pointer(&path).is_none()
                && written
                    .pointer(split_last(&path).0)
                    .is_some_and(Value::is_object)
        }) {
            findings.push(finding);
        }
    }
    Ok(())
}
