//! What serde reads, in JSON Schema's own keywords, for a validator that does not know the `x-` ones.

use serde_json::Value;

use crate::contract::Contract;
use crate::error::{Error, Result};

/// `file` is the name for messages.
pub fn reader_schema(contract: &Contract, file: &str) -> Result<Value> {
    let mut schema = contract.writes.clone();
    if !contract.metadata.reads.apply(&mut schema) {
        return Err(Error::Malformed {
            file: file.to_owned(),
            cause: "`x-outbox.reads` points nowhere".to_owned(),
        });
    }
    spell_out(&mut schema);
    Ok(schema)
}

fn spell_out(schema: &mut Value) {
    let Value::Object(keywords) = schema else {
        return;
    };
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs", Value::Object(members)) => {
                members.values_mut().for_each(spell_out)
            }
            ("oneOf" | "anyOf" | "allOf" | "prefixItems", Value::Array(branches)) => {
                branches.iter_mut().for_each(spell_out)
            }
            ("items" | "additionalProperties" | "unevaluatedProperties", value) => spell_out(value),
            _ => {}
        }
    }
    // serde takes the first variant that fits, and a set drops what is repeated.
    keywords.remove("uniqueItems");
    if !keywords.contains_key("anyOf")
        && let Some(variants) = keywords.remove("oneOf")
    {
        keywords.insert("anyOf".to_owned(), variants);
    }
    if keywords.contains_key("x-unenforced") {
        let bounds = [
            "minimum",
            "maximum",
            "exclusiveMinimum",
            "exclusiveMaximum",
            "minLength",
            "maxLength",
            "pattern",
            "minItems",
            "maxItems",
        ];
        keywords.retain(|keyword, _| !bounds.contains(&keyword.as_str()));
    }
    // Other formats are mostly hints from validation attributes.
    if keywords.contains_key("x-unenforced")
        || !matches!(
            keywords.get("format").and_then(Value::as_str),
            Some("uuid" | "date-time")
        )
    {
        keywords.remove("format");
    }
    if let Some(format) = keywords
        .get("x-key-format")
        .filter(|format| *format == "uuid")
        .cloned()
    {
        keywords.insert(
            "propertyNames".to_owned(),
            serde_json::json!({"format": format}),
        );
    }
    if keywords.contains_key("x-other") {
        keywords.retain(|keyword, _| keyword != "const" && keyword != "enum");
    } else if let Some(Value::Array(mut names)) = keywords.remove("x-variant-aliases") {
        names.extend(keywords.remove("const"));
        names.extend(
            keywords
                .get("enum")
                .and_then(Value::as_array)
                .cloned()
                .unwrap_or_default(),
        );
        keywords.insert("enum".to_owned(), names.into());
    }
    let fields = keywords
        .get("properties")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    for (name, field) in fields {
        let aliases = field["x-aliases"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let names: Vec<_> = aliases.chain([name.as_str()]).collect();
        let required = schema
            .get_mut("required")
            .and_then(Value::as_array_mut)
            .filter(|_| names.len() > 1);
        if let Some(required) = required.filter(|required| required.contains(&name.as_str().into()))
        {
            required.retain(|other| *other != *name);
            let any: Vec<_> = names
                .iter()
                .map(|name| serde_json::json!({"required": [name]}))
                .collect();
            let others = schema["allOf"].as_array().cloned().unwrap_or_default();
            schema["allOf"] = others
                .into_iter()
                .chain([serde_json::json!({"anyOf": any})])
                .collect();
        }
        names
            .iter()
            .for_each(|name| schema["properties"][name] = field.clone());
    }
}
