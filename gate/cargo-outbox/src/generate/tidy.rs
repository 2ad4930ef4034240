//! Makes schemars' output the same from run to run, and complete for other languages.

use outbox_contract::json::{each_schema, integer, normalize};
use outbox_contract::shape::Integers;
use serde_json::Value;

use crate::discover::Description;

pub struct Schemas {
    pub writes: Value,
    pub reads: Value,
}

/// A payload from `#[schemars(example = …)]` on the event.
pub struct Example {
    pub payload: Value,
    /// It holds no random id and no current time.
    pub stable: bool,
}

pub fn schemas(description: &Description) -> (Schemas, Vec<Example>) {
    let tidy = |schema: &Value| {
        let mut schema = schema.clone();
        each_schema(&mut schema, "", &mut |at, keywords| {
            // A default function may give a new value each time.
            keywords.remove("default");
            let examples = format!("{at}/examples");
            if description
                .writes
                .pointer(&examples)
                .is_none_or(|first| Some(first) != description.writes_again.pointer(&examples))
            {
                keywords.remove("examples");
            }
            if let Some(Value::Array(required)) = keywords.get_mut("required") {
                required.sort_by_cached_key(Value::to_string);
                required.dedup();
            }
            // The bounds of wider integers stay implied by `format`: JSON tools would round them.
            let format = keywords
                .get("format")
                .and_then(Value::as_str)
                .filter(|format| format.ends_with("int32"));
            if let Some(range) = format.and_then(Integers::of_format) {
                keywords.entry("minimum").or_insert(integer(range.min));
                keywords.entry("maximum").or_insert(integer(range.max));
            }
        });
        // The struct's own name is not part of the contract.
        schema["title"] = description.name.as_str().into();
        normalize(&mut schema);
        schema
    };
    let given = description.writes["examples"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate();
    let examples = given.map(|(index, example)| {
        let mut payload = example.clone();
        normalize(&mut payload);
        Example {
            payload,
            stable: *example == description.writes_again["examples"][index],
        }
    });
    (
        Schemas {
            writes: tidy(&description.writes),
            reads: tidy(&description.reads),
        },
        examples.collect(),
    )
}
