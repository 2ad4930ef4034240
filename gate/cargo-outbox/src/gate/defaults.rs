//! The rule `default-changed`: a payload that lacks a field must go on meaning the same.

use outbox_contract::compare::{Kind, mismatches};
use outbox_contract::compatibility::{Compatibility, Direction};
use outbox_contract::contract::{Contract, Sides};
use outbox_contract::json::{child, compact, same_scalar, split_last};
use outbox_contract::shape::{Alt, Model, Place};
use outbox_contract::unstated::Absent;
use serde_json::Value;

use super::facts;
use super::finding::{Finding, NEW_VERSION, Severity, place};
use crate::error::Result;

/// `history` gives the earlier releases, and `others` is what the shapes have raised.
pub fn breaks(
    (old, was): (&Contract, &Sides),
    (new, is): (&Contract, &Sides),
    history: impl Fn() -> Result<Vec<Contract>>,
    mode: Compatibility,
    others: &[Finding],
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if old.metadata.behaviour.is_none() || new.metadata.behaviour.is_none() {
        return Ok(findings);
    }
    let new_places = is.reader.places();
    for before in was.reader.places().iter().filter(|place| place.optional) {
        let Some(after) = successor(before, &is.reader, &new_places).filter(|place| place.optional)
        else {
            continue;
        };
        let (from, to) = (
            default(old, &was.reader, before),
            default(new, &is.reader, after),
        );
        let fits = |default: &Absent, writer: &Model, path: &str| {
            let (Absent::Value(value), places) = (default, facts::places(writer, path)) else {
                return true;
            };
            places
                .iter()
                .any(|place| writer.invalid_at(place.node, value).is_none())
        };
        // A default that has only followed its type to another spelling is the same default.
        let respelled = !fits(&from, &is.writer, &after.path)
            && !matches!(from, Absent::Value(Value::Null | Value::Object(_)));
        let retyped = others.iter().any(|other| other.overlaps(&before.path))
            && !(fits(&from, &is.writer, &after.path) && fits(&to, &was.writer, &before.path));
        if !differ(&from, &to) || respelled || retyped {
            continue;
        }
        let mut shown = None;
        if mode.covers(Direction::Backward) {
            let mut example =
                lacking(&was.writer, before).or_else(|| sample_lacking(old, &was.reader, before));
            if example.is_none() {
                for earlier in history()?
                    .iter()
                    .take_while(|earlier| !earlier.metadata.unstable)
                {
                    let writer = earlier.sides()?.writer;
                    example = example.or_else(|| lacking(&writer, before)).or_else(|| {
                        let mut found = mismatches(&writer, &was.reader).into_iter();
                        found
                            .find(|found| {
                                found.kind == Kind::DefaultedField && found.path == before.path
                            })?
                            .example
                    });
                }
            }
            shown = example.map(|example| (Direction::Backward, example));
        }
        if shown.is_none() && mode.covers(Direction::Forward) {
            shown = lacking(&is.writer, after).map(|example| (Direction::Forward, example));
        }
        if let Some((direction, example)) = shown {
            let message = format!(
                "A payload may lack {}. The old code then reads {}, and the new code {}.",
                place(&before.path),
                words(&from),
                words(&to)
            );
            let fix = format!("Keep the old default, or {NEW_VERSION}.");
            let finding = Finding::new(
                &new.id(),
                Severity::Breaking,
                "default-changed",
                message,
                fix,
            );
            findings.push(Finding {
                change: [
                    format!("-default {}", words(&from)),
                    format!("+default {}", words(&to)),
                ]
                .into(),
                ..finding.at(&before.path).shown_by(direction, Some(example))
            });
        }
    }
    Ok(findings)
}

/// The place that reads the field now, under its name or through an alias.
fn successor<'p>(before: &Place, reader: &Model, places: &'p [Place]) -> Option<&'p Place> {
    let name = before.name();
    places
        .iter()
        .find(|place| place.name() == name)
        .or_else(|| {
            let field = facts::places(reader, &before.path).first()?.field?;
            let path = child(split_last(&before.path).0, &split_last(&field.pointer).1);
            let name = name.replacen(&before.path, &path, 1);
            places.iter().find(|place| place.name() == name)
        })
}

fn default(contract: &Contract, reader: &Model, place: &Place) -> Absent {
    let recorded = contract.metadata.defaults.get(&place.name()).cloned();
    recorded.unwrap_or_else(|| Absent::usual(reader, place.site.node))
}

fn differ(from: &Absent, to: &Absent) -> bool {
    match (from, to) {
        (Absent::Unknown, _) | (_, Absent::Unknown) => false,
        (Absent::Value(from), Absent::Value(to)) => !alike(from, to),
        _ => from != to,
    }
}

/// A struct may have gained or lost some of its fields, which other rules judge.
fn alike(from: &Value, to: &Value) -> bool {
    match (from, to) {
        (Value::Object(from), Value::Object(to)) => {
            let shared = from
                .iter()
                .filter_map(|(name, from)| Some((from, to.get(name)?)));
            let shared: Vec<_> = shared.collect();
            shared.iter().all(|(from, to)| alike(from, to)) && (!shared.is_empty() || from == to)
        }
        (Value::Array(from), Value::Array(to)) => {
            from.len() == to.len() && from.iter().zip(to).all(|(from, to)| alike(from, to))
        }
        _ => from == to || same_scalar(from, to),
    }
}

/// A payload without the field, if the writer may leave it out.
fn lacking(writer: &Model, field: &Place) -> Option<Value> {
    let places = writer.places();
    let own = places
        .iter()
        .find(|place| place.optional && place.name() == field.name())?;
    let (mut payload, path) = (writer.embed(&own.site, Value::Null)?, own.site.path());
    let (parent, name) = split_last(&path);
    payload.pointer_mut(parent)?.as_object_mut()?.remove(&name);
    Some(payload)
}

/// The samples stand for the earlier releases when there is no history to read.
fn sample_lacking(contract: &Contract, reader: &Model, field: &Place) -> Option<Value> {
    let path = field.site.path();
    let (parent, name) = split_last(&path);
    let Alt::Object(object) = field.owner(reader)? else {
        return None;
    };
    let lacks = |sample: &&Value| {
        sample
            .pointer(parent)
            .and_then(Value::as_object)
            .is_some_and(|members| {
                reader
                    .tags(object)
                    .all(|(tag, variant)| members.get(tag).is_some_and(|own| own == variant))
                    && members.keys().all(|member| {
                        object
                            .reader_of(member)
                            .is_some_and(|(own, _)| *own != name)
                    })
            })
    };
    contract.metadata.samples.iter().find(lacks).cloned()
}

fn words(default: &Absent) -> String {
    match default {
        Absent::Value(value) => compact(value),
        Absent::Varies | Absent::Unknown => "a value that varies".to_owned(),
    }
}
