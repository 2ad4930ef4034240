//! Finds where the partition key stands in the payload.

use outbox_contract::json::child;
use outbox_contract::shape::{Alt, Model, Style};
use serde_json::Value;

use super::repair::repair;
use crate::discover::{Answer, Code, EventStruct, fold_case};
use crate::error::{Error, Result};

/// A pointer for each part: by its names, corrected by where a real payload holds the real key.
pub fn pointers(
    code: &mut Code,
    writer: &mut Model,
    parts: &[Vec<String>],
    found: &EventStruct,
) -> Result<Vec<String>> {
    let mut pointers: Vec<_> = parts.iter().map(|names| by_name(writer, names)).collect();
    let Some(full) = writer.instance(writer.root, Style::Full) else {
        return Ok(pointers);
    };
    let Some(full) = repair(writer, full, |payload| code.read(payload))? else {
        return Ok(pointers);
    };
    let Answer::Read {
        written: Some(written),
        key,
        unfit,
        ..
    } = code.read(&full)?
    else {
        return Ok(pointers);
    };
    if let Some(mut cause) = unfit {
        let inner: Vec<_> = match (parts, serde_json::from_str(&key)) {
            ([_], Ok(Value::Array(items))) => {
                (0..items.len()).map(|index| index.to_string()).collect()
            }
            ([_], Ok(Value::Object(members))) => members.keys().cloned().collect(),
            _ => Vec::new(),
        };
        if !inner.is_empty() {
            let keys: Vec<_> = inner
                .iter()
                .map(|part| format!("key = {}.{part}", parts[0].join(".")))
                .collect();
            cause = format!(
                "its key has several parts: name them on the struct, with `#[outbox({})]`",
                keys.join(", ")
            );
        }
        return Err(Error::Unfit {
            event: found.to_string(),
            cause,
        });
    }
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let values = match serde_json::from_str::<Vec<Value>>(&key) {
        Ok(values) if parts.len() > 1 => values.iter().map(text).collect(),
        _ => vec![key],
    };
    for (pointer, value) in pointers.iter_mut().zip(values) {
        let mut holders = Vec::new();
        writer.walk(&written, |path, _, _, held| {
            holders.extend((text(held) == value).then(|| path.to_owned()))
        });
        if !holders.contains(pointer) && !holders.is_empty() {
            *pointer = holders.swap_remove(0);
        }
    }
    writer.learn(&full);
    Ok(pointers)
}

fn by_name(writer: &Model, names: &[String]) -> String {
    let (mut node, mut pointer) = (writer.root, String::new());
    for name in names {
        let Some(Alt::Object(object)) = writer.alts(node).first() else {
            break;
        };
        let loose = || {
            object
                .fields
                .iter()
                .find(|(other, _)| fold_case(other) == fold_case(name))
        };
        // A flattened field and a newtype have no name on the wire.
        if let Some((name, field)) = object.fields.get_key_value(name).or_else(loose) {
            (node, pointer) = (field.node, child(&pointer, name));
        }
    }
    pointer
}
