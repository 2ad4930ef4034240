//! What the code does and no schema states: `x-outbox.defaults` and `x-outbox.hidden`.
//!
//! Both count only in a file that has `x-outbox.behaviour`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::shape::{Alt, Id, Model};

/// By the name of each field's place. A field with the [usual](Absent::usual) default is left out.
pub type Defaults = BTreeMap<String, Absent>;

/// The fields and variants that serde reads and the schema lacks, by path. A variant's path ends in `/(Name)`.
pub type Hidden = BTreeMap<String, Unlisted>;

/// What a field holds when the payload lacks it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Absent {
    /// Always this.
    Value(Value),
    /// It comes from the clock, or from chance.
    Varies,
    /// No made-up payload showed it.
    Unknown,
}

/// What is known of a name that the schema lacks.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unlisted {
    /// Its data is not known.
    Variant,
    /// A field that no made-up payload could do without.
    Required,
    /// A field, with those of a few fixed values that it reads.
    Takes(Vec<Value>),
}

impl Absent {
    /// Null where that is allowed, and otherwise zero or empty.
    pub fn usual(reader: &Model, node: Id) -> Self {
        if reader.invalid_at(node, &Value::Null).is_none() {
            return Self::Value(Value::Null);
        }
        Self::Value(match reader.alts(node).first() {
            Some(Alt::Bool) => json!(false),
            Some(Alt::Integer(_) | Alt::Float(_)) => json!(0),
            Some(Alt::Text(_)) => json!(""),
            Some(Alt::List(_)) => json!([]),
            Some(Alt::Object(object)) if object.fields.is_empty() => json!({}),
            _ => return Self::Unknown,
        })
    }
}
