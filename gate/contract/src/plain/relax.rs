//! Takes one unmet demand out of a reader, so that the next one shows.

use serde_json::Value;

use super::bundle::Bundle;
use super::counterexample::Fault;
use super::dialect::subschemas;
use crate::json::split_last;

/// `None` if the demand cannot be found.
pub fn relaxed(writer: &Bundle, reader: &Bundle, fault: &Fault) -> Option<Bundle> {
    let (index, pointer) = match fault.keyword.strip_prefix("/$defs/") {
        Some(rest) => {
            let (index, pointer) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (
                index
                    .parse::<usize>()
                    .ok()?
                    .checked_sub(writer.definitions.len())?,
                pointer,
            )
        }
        None => (root(reader), fault.keyword.as_str()),
    };
    let mut relaxed = reader.clone();
    let definition = relaxed.definitions.get_mut(index)?;
    let (owner, keyword) = split_last(pointer);
    let is_written = |name: &String| {
        writer
            .definitions
            .iter()
            .any(|schema| declares(schema, name))
    };
    match (keyword.as_str(), definition.pointer_mut(pointer)?) {
        ("required", Value::Array(names)) if !fault.names.is_empty() => {
            names.retain(|name| !fault.names.iter().any(|missing| name == missing));
        }
        ("additionalProperties", _)
            if !fault.names.is_empty() && fault.names.iter().all(is_written) =>
        {
            let owner = definition.pointer_mut(owner)?;
            for name in &fault.names {
                owner["properties"][name] = true.into();
            }
        }
        (_, demand @ Value::Bool(false)) => *demand = true.into(),
        _ => drop(
            definition
                .pointer_mut(owner)?
                .as_object_mut()?
                .remove(&keyword),
        ),
    }
    (relaxed.definitions != reader.definitions).then_some(relaxed)
}

/// The definition that the root stands for, if it is a bare reference.
fn root(bundle: &Bundle) -> usize {
    let target = |index: &usize| {
        let keywords = bundle
            .definitions
            .get(*index)?
            .as_object()
            .filter(|all| all.len() == 1)?;
        usize::try_from(keywords.get("$ref")?.as_u64()?).ok()
    };
    std::iter::successors(Some(0), target).last().unwrap_or(0)
}

/// Whether a schema, or one inside it, has a property of this name.
fn declares(schema: &Value, name: &str) -> bool {
    let keywords = schema.as_object().into_iter().flatten();
    let mut inner = keywords.flat_map(|(keyword, value)| subschemas(keyword, value));
    schema["properties"].get(name).is_some() || inner.any(|inner| declares(inner, name))
}
