//! Repairs a made-up payload until the real code takes it, for types that validate more than their schema says.

use outbox_contract::json::split_last;
use outbox_contract::shape::{FORMATS, Id, Model, Style};
use serde_json::{Value, json};

use crate::discover::{Answer, fold_case};
use crate::error::Result;

const MAX_TRIES: usize = 1500;

/// What a field with one of these words in its name probably holds.
const BY_NAME: [(&str, &str); 9] = [
    ("mail", "user@example.com"),
    ("currency", "USD"),
    ("country", "US"),
    ("phone", "+15555550100"),
    ("url", "https://example.com/"),
    ("lang", "en"),
    ("locale", "en-US"),
    ("zone", "UTC"),
    ("iban", "GB82WEST12345698765432"),
];
const COMMON: [&str; 15] = [
    "1",
    "a",
    "ABC",
    "12.50",
    "ABC-123",
    "1.0.0",
    "12345",
    "00ff",
    "YQ==",
    "#a0b1c2",
    "a:1",
    "192.0.2.1:80",
    "01ARZ3NDEKTSV4RRFFQ69G5FAV",
    "Tue, 03 Mar 2026 10:00:00 +0000",
    "2026-03-03 10:00:00.0 +00:00:00",
];

/// `payload`, or one like it that `read` accepts.
pub fn repair(
    model: &Model,
    mut payload: Value,
    mut read: impl FnMut(&Value) -> Result<Answer>,
) -> Result<Option<Value>> {
    let mut tries = 0;
    'repaired: while let Answer::Refused { path: refused, .. } = read(&payload)? {
        // Inside a flattened or tagged value, serde cannot say where the fault is.
        let mut suspects = Vec::new();
        model.walk(&payload, |path, node, _, value| {
            if within(path, &refused) {
                suspects.push((path.to_owned(), node, value.is_object() || value.is_array()));
            }
        });
        let mut all_guessed = payload.clone();
        for (path, node, _) in suspects.iter().filter(|(.., compound)| !compound) {
            if let (Some(slot), Some(guess)) = (
                all_guessed.pointer_mut(path),
                guesses(model, *node, path).into_iter().next(),
            ) {
                *slot = guess;
            }
        }
        let mut attempts = vec![(refused.clone(), all_guessed)];
        for (path, node, compound) in suspects.iter().rev() {
            let common = (!compound).then(common_values).into_iter().flatten();
            for value in guesses(model, *node, path)
                .into_iter()
                .chain(model.instance(*node, Style::Full))
                .chain(common)
            {
                let mut attempt = payload.clone();
                attempt
                    .pointer_mut(path)
                    .into_iter()
                    .for_each(|slot| *slot = value.clone());
                attempts.push((path.clone(), attempt));
            }
            if attempts.len() > MAX_TRIES {
                break;
            }
        }
        for (changed, attempt) in attempts {
            tries += 1;
            if tries > MAX_TRIES {
                return Ok(None);
            }
            let progress = match read(&attempt)? {
                Answer::Read { .. } => true,
                Answer::Refused { path, .. } => {
                    !within(&path, &changed) && !within(&changed, &path)
                }
            };
            if progress {
                payload = attempt;
                continue 'repaired;
            }
        }
        return Ok(None);
    }
    Ok(Some(payload))
}

fn within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The user's own examples, a value that suits the name, and one that has worked before.
fn guesses(model: &Model, node: Id, path: &str) -> Vec<Value> {
    let pointer = &model.nodes[node].pointer;
    let examples = model.nodes[node].examples.iter().cloned();
    let name = fold_case(&format!("{} {}", split_last(path).1, split_last(pointer).1));
    let by_name = BY_NAME
        .iter()
        .filter(|(word, _)| name.contains(word))
        .map(|(_, value)| Value::from(*value));
    examples
        .chain(by_name.filter(|value| model.invalid_at(node, value).is_none()))
        .chain(model.non_null_instance(node))
        .collect()
}

/// Of every kind, since a custom serializer may not write what the schema says.
fn common_values() -> Vec<Value> {
    let texts = COMMON
        .into_iter()
        .chain(BY_NAME.map(|known| known.1))
        .chain(FORMATS.map(|known| known.1));
    [
        json!(1),
        json!(100),
        json!(2026),
        json!(0.5),
        json!(0),
        json!(false),
    ]
    .into_iter()
    .chain(texts.map(Value::from))
    .chain([Value::Null])
    .collect()
}
