//! Structs and maps. A writer writes only what it declares; a reader ignores the rest unless it is closed.

use std::collections::BTreeMap;

use serde_json::Value;

use super::at::{At, Recurse};
use super::mismatch::{Kind, Mismatch};
use super::scalar;
use crate::json::child;
use crate::shape::{Id, Keys, Object, Slot, Style};

/// Each example is a whole payload, so only the first mismatches of a struct get one.
const MAX_EXAMPLES: usize = 50;

pub fn compare(at: At, recurse: &mut Recurse, written: &Object, read: &Object) -> Vec<Mismatch> {
    let mut found = Vec::new();
    // For each of the reader's fields that is written, whether it always is.
    let mut supplied = BTreeMap::new();
    for (name, field) in &written.fields {
        let slot = Slot::Field(name.clone());
        let has_example = found.len() < MAX_EXAMPLES;
        let own = |kind| Mismatch {
            path: slot.step(),
            written: at.writer.describe(field.node),
            pointers: (field.pointer.clone(), read.pointer.clone()),
            always: field.required && kind == Kind::UnknownField,
            ..at.mismatch(
                kind,
                has_example
                    .then(|| example_holding(at, &slot, field.node))
                    .flatten(),
            )
        };
        let target = if let Some((own_name, target)) = read.reader_of(name) {
            if supplied.insert(own_name, field.required).is_some() {
                found.push(own(Kind::DuplicateField));
                continue;
            }
            Some(target.node)
        } else {
            read.entries
                .iter()
                .find(|(keys, _)| keys.admits_name(name))
                .map(|entry| entry.1)
        };
        match target {
            Some(target) => {
                let mut inside = recurse(field.node, target).to_vec();
                inside
                    .iter_mut()
                    .filter(|_| !has_example)
                    .for_each(|mismatch| mismatch.example = None);
                found.extend(at.lift(&inside, &slot, &slot.step(), field.required));
            }
            None if read.closed.is_some() || !read.entries.is_empty() => {
                found.push(own(Kind::UnknownField))
            }
            None => found.push(own(Kind::IgnoredField)),
        }
    }
    for (name, field) in &read.fields {
        let entry = written
            .entries
            .iter()
            .find(|(keys, _)| !supplied.contains_key(name) && keys.admits_name(name));
        if let Some((_, node)) = entry {
            let slot = Slot::Entry(name.clone());
            found.extend(at.lift(&recurse(*node, field.node), &slot, &slot.step(), false));
        }
        let kind = match (
            supplied.get(name).copied().or(entry.map(|_| false)),
            field.required,
        ) {
            (None, true) => Kind::MissingField,
            (Some(false), true) => Kind::OmittedField,
            (None, false) => Kind::DefaultedField,
            _ => continue,
        };
        let mut example = (found.len() < MAX_EXAMPLES)
            .then(|| at.example(Style::Plain))
            .flatten();
        if let Some(Value::Object(members)) = &mut example {
            members.retain(|member, _| member != name && !field.aliases.contains(member));
        }
        found.push(Mismatch {
            path: child("", name),
            read: at.reader.describe(field.node),
            pointers: (written.pointer.clone(), field.pointer.clone()),
            always: kind == Kind::MissingField,
            ..at.mismatch(kind, example)
        });
    }
    for (keys, node) in &written.entries {
        found.extend(entries(at, recurse, written, (keys, *node), read));
    }
    if written.entries.is_empty()
        && !read.entries.is_empty()
        && written
            .fields
            .keys()
            .all(|name| read.reader_of(name).is_some())
    {
        let example = at.example(Style::Plain);
        found.push(Mismatch {
            path: "/*".to_owned(),
            ..at.mismatch(Kind::DefaultedField, example)
        });
    }
    found
}

fn entries(
    at: At,
    recurse: &mut Recurse,
    written: &Object,
    (keys, node): (&Keys, Id),
    read: &Object,
) -> Vec<Mismatch> {
    let slot = Slot::Entry(keys.example().unwrap_or_default());
    let faults = read
        .entries
        .iter()
        .map(|(other, target)| (scalar::keys(keys, other), other, *target));
    let Some((fault, other, target)) = faults.min_by_key(|(fault, ..)| fault.is_some()) else {
        let kind = match (&read.closed, keys) {
            (Some(_), Keys::Integer(_)) if read.fields.is_empty() => Kind::UnreadableKeys,
            (Some(_), _) => Kind::UnknownField,
            (None, _) => Kind::IgnoredField,
        };
        let pointers = (format!("{}/*", written.pointer), read.pointer.clone());
        return vec![Mismatch {
            path: "/*".to_owned(),
            pointers,
            ..at.mismatch(kind, example_holding(at, &slot, node))
        }];
    };
    let mut found = at.lift(&recurse(node, target), &slot, "/*", false);
    if let Some((kind, key)) = fault {
        let example =
            key.and_then(|key| example_holding(at, &Slot::Entry(key.as_str()?.to_owned()), node));
        found.push(Mismatch {
            written: keys.to_string(),
            read: other.to_string(),
            ..at.mismatch(kind, example)
        });
    }
    found
}

/// A value of the writer's object with something in the slot.
fn example_holding(at: At, slot: &Slot, node: Id) -> Option<Value> {
    at.example_with(slot, at.writer.non_null_instance(node)?)
}
