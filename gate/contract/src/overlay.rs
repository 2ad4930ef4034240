//! `x-outbox.reads`: how the schema of what is read differs from that of what is written.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json::{child, split_last};

/// The edits that turn the schema of what is written into that of what is read.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Overlay {
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    set: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    remove: Vec<String>,
}

impl Overlay {
    pub fn between(writes: &Value, reads: &Value) -> Self {
        let mut overlay = Self::default();
        overlay.add(writes, reads, "");
        overlay.remove.sort();
        overlay
    }

    /// Makes every edit that it can. False if one of them points nowhere.
    pub(crate) fn apply(&self, schema: &mut Value) -> bool {
        let removals = self.remove.iter().map(|pointer| (pointer, None));
        let mut complete = true;
        for (pointer, value) in removals.chain(
            self.set
                .iter()
                .map(|(pointer, value)| (pointer, Some(value))),
        ) {
            let (parent, name) = split_last(pointer);
            if let Some(Value::Object(members)) = schema.pointer_mut(parent) {
                match value {
                    Some(value) => members.insert(name, value.clone()),
                    None => members.remove(&name),
                };
            } else if let (Some(item), Some(value)) = (schema.pointer_mut(pointer), value) {
                *item = value.clone();
            } else {
                complete = false;
            }
        }
        complete
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }

    fn add(&mut self, writes: &Value, reads: &Value, at: &str) {
        match (writes, reads) {
            _ if writes == reads => {}
            (Value::Object(writes), Value::Object(reads)) => {
                self.remove.extend(
                    writes
                        .keys()
                        .filter(|name| !reads.contains_key(*name))
                        .map(|name| child(at, name)),
                );
                for (name, read) in reads {
                    match writes.get(name) {
                        Some(written) => self.add(written, read, &child(at, name)),
                        None => drop(self.set.insert(child(at, name), read.clone())),
                    }
                }
            }
            (Value::Array(writes), Value::Array(reads))
                if writes.len() == reads.len() && reads.iter().all(Value::is_object) =>
            {
                for (index, (written, read)) in writes.iter().zip(reads).enumerate() {
                    self.add(written, read, &format!("{at}/{index}"));
                }
            }
            _ => drop(self.set.insert(at.to_owned(), reads.clone())),
        }
    }
}
