//! The order in which a payload's keys are sent to the real code.
//!
//! serde writes a tag before its content. Given the content first it has to buffer it, and then refuses integer keys,
//! 128-bit integers and raw JSON, which it reads from its own output.

use std::collections::BTreeSet;

use outbox_contract::json::{compact, each_schema, split_last};
use serde_json::Value;

/// The default is alphabetical.
#[derive(Default)]
pub struct KeyOrder {
    tags: BTreeSet<String>,
}

impl KeyOrder {
    pub fn tags_first(schema: &Value) -> Self {
        let mut tags = BTreeSet::new();
        each_schema(&mut schema.clone(), "", &mut |at, keywords| {
            let (parent, name) = split_last(at);
            if parent.ends_with("/properties") && keywords.contains_key("const") {
                tags.insert(name);
            }
        });
        Self { tags }
    }

    pub fn write(&self, value: &Value) -> String {
        match value {
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(|item| self.write(item)).collect();
                format!("[{}]", items.join(","))
            }
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                members.sort_by_key(|(name, value)| {
                    (!(value.is_string() && self.tags.contains(*name)), *name)
                });
                let members: Vec<_> = members
                    .into_iter()
                    .map(|(name, value)| {
                        format!("{}:{}", Value::from(name.as_str()), self.write(value))
                    })
                    .collect();
                format!("{{{}}}", members.join(","))
            }
            _ => compact(value),
        }
    }
}
