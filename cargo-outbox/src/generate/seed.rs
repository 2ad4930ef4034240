//! Finds strings that a type takes when its schema gives no hint: names from the source, and JSON inside a string.

use std::collections::BTreeSet;

use outbox_contract::behaviour::dictionary::ALL;
use outbox_contract::json::compact;
use outbox_contract::shape::Model;
use serde_json::{Value, json};

use super::repair::repair;
use crate::discover::{Answer, Code};
use crate::error::Result;

/// How many strings of one payload, or fields of one embedded document, are looked for.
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
        let document = document(code, &payload, &path)?.map(|document| compact(&document).into());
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

/// If the string at `path` holds a struct as JSON: one that it takes, and variations of each of its fields.
pub fn documents(code: &mut Code, payload: &Value, path: &str) -> Result<Vec<Value>> {
    let Some(Value::Object(fields)) = document(code, payload, path)? else {
        return Ok(Vec::new());
    };
    let mut documents = vec![Value::Object(fields.clone())];
    for (name, _) in fields.iter().filter(|(_, value)| value.is_number()) {
        for number in [-1_i64, 1 << 8, 1 << 16, 1 << 32] {
            let mut fields = fields.clone();
            fields.insert(name.clone(), number.into());
            documents.push(fields.into());
        }
    }
    Ok(documents
        .iter()
        .map(|document| compact(document).into())
        .collect())
}

pub fn with(payload: &Value, path: &str, value: &Value) -> Value {
    let mut payload = payload.clone();
    if let Some(slot) = payload.pointer_mut(path) {
        slot.clone_from(value);
    }
    payload
}

/// Builds the embedded struct from serde's complaints about missing fields.
fn document(code: &mut Code, payload: &Value, path: &str) -> Result<Option<Value>> {
    let mut ask = |document: &Value| refusal(code, payload, path, &compact(document).into());
    let missing = |reason: &str| {
        Some(
            reason
                .strip_prefix("missing field `")?
                .split_once('`')?
                .0
                .to_owned(),
        )
    };
    let mut document = json!({});
    let mut reason = ask(&document)?;
    for _ in 0..MAX_STEPS {
        let Some(name) = reason.as_deref().and_then(missing) else {
            break;
        };
        for value in [json!(1), json!([])].iter().chain(ALL.iter()) {
            document[&name] = value.clone();
            reason = ask(&document)?;
            if reason
                .as_deref()
                .is_none_or(|reason| missing(reason).is_some())
            {
                break;
            }
        }
    }
    Ok((reason.is_none() && document != json!({})).then_some(document))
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
