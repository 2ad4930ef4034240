//! Finds strings that a type takes when its schema gives no hint: names from the source, and JSON inside a string.

use std::collections::BTreeSet;

use outbox_contract::behaviour::dictionary::ALL;
use outbox_contract::json::{child, compact, with_member};
use outbox_contract::shape::{Alt, Model};
use serde_json::Value;

use super::ascending;
use super::embedded::Text;
use super::repair::repair;
use crate::discover::{Answer, Code};
use crate::error::Result;

/// How many strings of one payload are looked for.
const MAX_STEPS: usize = 32;

/// `payload`, or one like it that the code takes.
pub fn accepted(
    code: &mut Code,
    model: &Model,
    mut payload: Value,
    names: &BTreeSet<String>,
) -> Result<Option<Value>> {
    for _ in 0..MAX_STEPS {
        if let Some(repaired) = repair(model, payload.clone(), |payload| code.read(payload))? {
            return Ok(Some(repaired));
        }
        let Answer::Refused { path, .. } = code.read(&payload)? else {
            break;
        };
        if let Some(varied) = varied(code, model, &payload, &path)? {
            payload = varied;
            continue;
        }
        let document = Text {
            code,
            payload: &payload,
            path: &path,
        }
        .document()?
        .map(|document| compact(&document).into());
        let names = names.iter().map(|name| Value::from(name.as_str()));
        let mut found = None;
        for value in document.into_iter().chain(ALL.iter().cloned()).chain(names) {
            if !path.is_empty() && refusal(code, &payload, &path, &value)?.is_none() {
                found = Some(value);
                break;
            }
        }
        let Some(value) = found else { break };
        payload = with(&payload, &path, &value);
    }
    Ok(None)
}

pub fn with(payload: &Value, path: &str, value: &Value) -> Value {
    let mut payload = payload.clone();
    if let Some(slot) = payload.pointer_mut(path) {
        slot.clone_from(value);
    }
    payload
}

/// The payload with another value for one field of the struct at `path`, if that satisfies a rule for the whole struct.
fn varied(code: &mut Code, model: &Model, payload: &Value, path: &str) -> Result<Option<Value>> {
    let alt = model.node_at(payload, path).and_then(|node| {
        model
            .alts(node)
            .get(model.alt_of(node, payload.pointer(path)?)?)
    });
    let Some(Alt::Object(object)) = alt else {
        return Ok(None);
    };
    for (name, field) in &object.fields {
        let Some(like) = model.non_null_instance(field.node) else {
            continue;
        };
        let values = ascending::of(model, field.node, &like, 2);
        for value in values.iter().chain([&like, &Value::Null]) {
            let varied = with_member(payload, &child(path, name), Some(value));
            if model.invalid_at(model.root, &varied).is_none() && code.read(&varied)?.is_read() {
                return Ok(Some(varied));
            }
        }
    }
    Ok(None)
}

/// Why the code refuses this value at `path`. A refusal elsewhere is about another value.
fn refusal(code: &mut Code, payload: &Value, path: &str, value: &Value) -> Result<Option<String>> {
    Ok(match code.read(&with(payload, path, value))? {
        Answer::Refused {
            path: at, reason, ..
        } if path.starts_with(&at) => Some(reason),
        _ => None,
    })
}
