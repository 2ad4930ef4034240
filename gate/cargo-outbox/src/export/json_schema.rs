//! What a reader should accept, in standard keywords alone.

use std::collections::BTreeMap;

use outbox_contract::json::{integer, pretty};
use serde_json::{Map, Value, json};

use super::catalogue::{Catalogue, Version};
use super::names::mark_of;
use super::types::{Absence, Body, Branch, Definition, Enum, Guard, Rest, Struct, Type};

/// The formats that validators read as Rust's types write them.
const FORMATS: [&str; 5] = ["date", "date-time", "ipv4", "ipv6", "uuid"];

#[derive(Clone, Copy)]
pub enum Dialect<'a> {
    /// Draft 2020-12, in a file whose root is the definition of this name.
    File { root: &'a str },
    /// Draft-07, among the components of an AsyncAPI document.
    Components,
}

pub fn files(catalogue: &Catalogue) -> BTreeMap<String, String> {
    let file = |Version {
                    metadata,
                    root,
                    definitions,
                    ..
                }: &Version| {
        let file = format!("{}/v{}.json", metadata.name, metadata.version);
        let dialect = Dialect::File { root };
        let mut all: Map<_, _> = (definitions.iter())
            .map(|one| (one.name.clone(), dialect.definition(one)))
            .collect();
        let mut schema = all.remove(root).unwrap_or_default();
        schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
        schema["$comment"] = mark_of(&file).into();
        schema["title"] = root.as_str().into();
        if !all.is_empty() {
            schema["$defs"] = all.into();
        }
        (file, pretty(&schema, &|_| false))
    };
    catalogue.versions.iter().map(file).collect()
}

impl Dialect<'_> {
    pub fn definition(self, Definition { doc, body, .. }: &Definition) -> Value {
        let schema = match body {
            Body::Struct(body) => self.object(body),
            Body::Alias { of, .. } => self.schema(of),
        };
        self.beside(schema, "description", (!doc.is_empty()).then(|| json!(doc)))
    }

    fn schema(self, of: &Type) -> Value {
        let mut schema = match of {
            Type::Unknown => json!({}),
            Type::Null => json!({"type": "null"}),
            Type::Bool => json!({"type": "boolean"}),
            Type::Integer(bounds) => {
                let [min, max] = [bounds.min, bounds.max].map(|end| end.map(integer));
                let zero = bounds.nonzero.then(|| json!({"const": 0}));
                json!({"type": "integer", "minimum": min, "maximum": max, "not": zero})
            }
            Type::Float { min, max } => json!({"type": "number", "minimum": min, "maximum": max}),
            Type::Text { format, length, .. } => {
                let format = format.as_deref().filter(|name| FORMATS.contains(name));
                json!({"type": "string", "format": format, "minLength": length.min, "maxLength": length.max})
            }
            Type::Enum(units) => names(units),
            Type::Constant(value) => json!({"const": value}),
            Type::List(item, length) => {
                json!({"type": "array", "items": self.schema(item), "minItems": length.min, "maxItems": length.max})
            }
            Type::Tuple(items) => {
                let keyword = match self {
                    Self::File { .. } => "prefixItems",
                    Self::Components => "items",
                };
                let (length, items) = (items.len(), items.iter().map(|item| self.schema(item)));
                let items = (length > 0).then(|| items.collect::<Value>());
                json!({"type": "array", keyword: items, "minItems": length, "maxItems": length})
            }
            Type::Map {
                integer_keys,
                value,
            } => {
                let keys = integer_keys.map(|_| json!({"pattern": "^-?[0-9]+$"}));
                json!({"type": "object", "additionalProperties": self.schema(value), "propertyNames": keys})
            }
            Type::Union(branches) => self.union(branches),
            Type::Named(name) => json!({"$ref": match self {
                Self::File { root } if root == name => "#".to_owned(),
                Self::File { .. } => format!("#/$defs/{name}"),
                Self::Components => format!("#/components/schemas/{name}"),
            }}),
        };
        if let Value::Object(keywords) = &mut schema {
            keywords.retain(|_, value| !value.is_null());
        }
        schema
    }

    fn union(self, branches: &[Branch]) -> Value {
        let branch = |Branch { guards, of }: &Branch| {
            // A catch-all's tag is any string, and must not take a known variant that is malformed.
            let known = guards.iter().filter_map(|guard| match guard {
                Guard::IsNot(field, names) if !names.is_empty() => {
                    let names = std::collections::BTreeSet::from_iter(names);
                    Some((field.clone(), json!({"not": {"enum": names}})))
                }
                _ => None,
            });
            let known = Some(known.collect::<Map<_, _>>()).filter(|known| !known.is_empty());
            self.beside(self.schema(of), "properties", known.map(Value::Object))
        };
        let schemas: Vec<_> = branches.iter().map(branch).collect();
        // Generators know this spelling of an `Option` best.
        if let [value, null] = &schemas[..]
            && null["type"] == "null"
            && value["type"].is_string()
            && value.get("enum").is_none()
        {
            let mut schema = value.clone();
            schema["type"] = json!([value["type"], "null"]);
            return schema;
        }
        json!({"anyOf": schemas})
    }

    fn object(self, Struct { fields, rest, .. }: &Struct) -> Value {
        let (mut properties, mut required, mut choices) = (Map::new(), Vec::new(), Vec::new());
        for field in fields {
            let doc = (!field.doc.is_empty()).then(|| json!(field.doc));
            let mut schema = self.beside(self.schema(&field.of), "description", doc);
            match &field.absence {
                Absence::Refused if field.aliases.is_empty() => required.push(&field.name),
                Absence::Refused => {
                    let names = field.names().map(|name| json!({"required": [name]}));
                    choices.push(json!({"anyOf": names.collect::<Value>()}));
                }
                Absence::Default(value) if !value.is_null() && !has_reference(value) => {
                    schema = self.beside(schema, "default", Some(value.clone()));
                }
                _ => {}
            }
            properties.extend(field.names().map(|name| (name.clone(), schema.clone())));
        }
        let mut schema = json!({"type": "object"});
        // AsyncAPI's parser takes these for JavaScript's prototype and for a reference.
        for (name, pattern) in [("__proto__", "^__proto__$"), ("$ref", "^[$]ref$")] {
            if matches!(self, Self::Components)
                && let Some(field) = properties.remove(name)
            {
                schema["patternProperties"][pattern] = field;
            }
        }
        schema["properties"] = properties.into();
        if !required.is_empty() {
            schema["required"] = json!(required);
        }
        if !choices.is_empty() {
            schema["allOf"] = choices.into();
        }
        match rest {
            Rest::Ignored => {}
            Rest::Refused => schema["additionalProperties"] = false.into(),
            Rest::Kept(of) => schema["additionalProperties"] = self.schema(of),
        }
        schema
    }

    /// Draft-07 ignores what stands beside a reference.
    fn beside(self, mut schema: Value, keyword: &str, value: Option<Value>) -> Value {
        if let Some(value) = value {
            if matches!(self, Self::Components) && schema.get("$ref").is_some() {
                schema = json!({"allOf": [schema]});
            }
            schema[keyword] = value;
        }
        schema
    }
}

/// Whether a tool that resolves references would find one in this data, and fetch it.
pub fn has_reference(data: &Value) -> bool {
    match data {
        Value::Array(items) => items.iter().any(has_reference),
        Value::Object(members) => {
            members.contains_key("$ref") || members.values().any(has_reference)
        }
        _ => false,
    }
}

fn names(units: &Enum) -> Value {
    let names: Vec<_> = units.spellings().map(|(name, _)| name).collect();
    match units.other {
        Some(_) => json!({"type": "string", "examples": names}),
        None => json!({"type": "string", "enum": names}),
    }
}
