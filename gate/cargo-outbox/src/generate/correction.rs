//! What a probe has learned, and how it is written into the schemas.

use outbox_contract::json::split_last;
use serde_json::{Value, json};

use super::tidy::Schemas;

pub enum Correction {
    /// Adds to a list under a keyword of the reader's schema.
    Alias {
        at: String,
        keyword: &'static str,
        name: String,
    },
    Other {
        at: String,
        variant: Value,
    },
    /// The keyword at this pointer claims wrongly that unknown fields are refused.
    Open(String),
    /// A unit variant of an adjacently tagged enum refuses content.
    NoContent {
        at: String,
        name: String,
    },
    /// Whether the field at this pointer must be present, where the schema says the opposite.
    Required(String, bool),
    /// serde cannot read integer keys inside a flattened struct, or an enum that is not externally tagged.
    NoKeys(String),
    /// The bounds at this pointer come from a schemars attribute, and serde does not check them.
    Unenforced(String),
    KeyFormat {
        at: String,
        format: &'static str,
    },
    KeyNames {
        at: String,
        names: Vec<String>,
    },
}

impl Correction {
    pub fn record(&self, schemas: &mut Schemas) {
        fn keywords<'s>(
            schema: &'s mut Value,
            at: &str,
        ) -> Option<&'s mut serde_json::Map<String, Value>> {
            let schema = schema.pointer_mut(at)?;
            if *schema == true {
                *schema = json!({});
            }
            schema.as_object_mut()
        }
        let Schemas { writes, reads } = schemas;
        match self {
            Self::Alias { at, keyword, name } => {
                let list = keywords(reads, at).and_then(|keywords| {
                    keywords.entry(*keyword).or_insert(json!([])).as_array_mut()
                });
                list.filter(|list| !list.contains(&json!(name)))
                    .into_iter()
                    .for_each(|list| list.push(json!(name)));
            }
            Self::Other { at, variant } => {
                drop(
                    keywords(reads, at)
                        .map(|keywords| keywords.insert("x-other".into(), variant.clone())),
                );
            }
            Self::Open(at) => {
                let (parent, keyword) = split_last(at);
                keywords(reads, parent).map(|keywords| keywords.remove(&keyword));
            }
            Self::NoContent { at, name } => {
                drop(
                    keywords(reads, at)
                        .map(|fields| fields.insert(name.clone(), json!({"type": "null"}))),
                );
            }
            Self::Required(at, required) => {
                let (properties, name) = split_last(at);
                let object = keywords(reads, split_last(properties).0);
                if let Some(Value::Array(names)) =
                    object.map(|object| object.entry("required").or_insert(json!([])))
                {
                    names.retain(|other| *other != name);
                    names.extend(required.then(|| name.into()));
                    names.sort_by_cached_key(Value::to_string);
                }
            }
            Self::Unenforced(at) => {
                for keywords in [writes, reads]
                    .into_iter()
                    .filter_map(|schema| keywords(schema, at))
                {
                    keywords.insert("x-unenforced".into(), true.into());
                }
            }
            Self::NoKeys(at) => {
                drop(keywords(reads, at).map(|map| map.remove("patternProperties")))
            }
            Self::KeyFormat { at, format } => {
                for map in [writes, reads]
                    .into_iter()
                    .filter_map(|schema| keywords(schema, at))
                {
                    map.insert("x-key-format".into(), json!(format));
                }
            }
            Self::KeyNames { at, names } => {
                for map in [writes, reads]
                    .into_iter()
                    .filter_map(|schema| keywords(schema, at))
                {
                    let value = map
                        .insert("additionalProperties".into(), false.into())
                        .unwrap_or(true.into());
                    map.insert(
                        "properties".into(),
                        names
                            .iter()
                            .map(|name| (name.clone(), value.clone()))
                            .collect(),
                    );
                }
            }
        }
    }
}
