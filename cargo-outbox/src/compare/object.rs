//! Structs and maps. A writer writes only what it declares; a reader ignores the rest unless it is closed.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{At, Comparison, Kind, Mismatch, scalar};
use crate::json::child;
use crate::shape::{Id, Keys, Object, Slot, Style};

impl Comparison<'_> {
    pub(super) fn objects(&mut self, at: At, written: &Object, read: &Object) -> Vec<Mismatch> {
        let mut found = Vec::new();
        // For each of the reader's fields that is written, whether it always is.
        let mut supplied = BTreeMap::new();
        for (name, field) in &written.fields {
            let slot = Slot::Field(name.clone());
            let own = |this: &Self, kind| Mismatch {
                path: slot.step(),
                written: this.writer.describe(field.node),
                pointers: (field.pointer.clone(), read.pointer.clone()),
                always: field.required && kind == Kind::Stranger,
                ..this.mismatch(at, kind, this.holding(at, &slot, field.node))
            };
            let target = if let Some((own_name, target)) = read.reader_of(name) {
                if supplied.insert(own_name, field.required).is_some() {
                    found.push(own(self, Kind::Twice));
                    continue;
                }
                Some(target.node)
            } else {
                read.entries.iter().find(|(keys, _)| keys.admits_name(name)).map(|entry| entry.1)
            };
            match target {
                Some(target) => {
                    found.extend(self.inside(at, (&slot, &slot.step()), (field.node, target), field.required));
                }
                None if read.closed.is_some() || !read.entries.is_empty() => found.push(own(self, Kind::Stranger)),
                None => found.push(own(self, Kind::Dropped)),
            }
        }
        for (name, field) in &read.fields {
            let entry = written.entries.iter().find(|(keys, _)| !supplied.contains_key(name) && keys.admits_name(name));
            if let Some((_, node)) = entry {
                let slot = Slot::Entry(name.clone());
                found.extend(self.inside(at, (&slot, &slot.step()), (*node, field.node), false));
            }
            let kind = match (supplied.get(name).copied().or(entry.map(|_| false)), field.required) {
                (None, true) => Kind::Absent,
                (Some(false), true) => Kind::Omitted,
                (None, false) => Kind::Starved,
                _ => continue,
            };
            let mut example = self.writer.instance_of(at.node, at.alt, Style::Plain);
            if let Some(Value::Object(members)) = &mut example {
                members.retain(|member, _| member != name && !field.aliases.contains(member));
            }
            found.push(Mismatch {
                path: child("", name),
                read: self.reader.describe(field.node),
                pointers: (written.pointer.clone(), field.pointer.clone()),
                always: kind == Kind::Absent,
                ..self.mismatch(at, kind, example)
            });
        }
        for (keys, node) in &written.entries {
            found.extend(self.entries(at, written, (keys, *node), read));
        }
        if written.entries.is_empty()
            && !read.entries.is_empty()
            && written.fields.keys().all(|name| read.reader_of(name).is_some())
        {
            let example = self.writer.instance_of(at.node, at.alt, Style::Plain);
            found.push(Mismatch { path: "/*".to_owned(), ..self.mismatch(at, Kind::Starved, example) });
        }
        found
    }

    fn entries(&mut self, at: At, written: &Object, (keys, node): (&Keys, Id), read: &Object) -> Vec<Mismatch> {
        let slot = Slot::Entry(keys.example().unwrap_or_default());
        let faults = read.entries.iter().map(|(other, target)| (scalar::keys(keys, other), other, *target));
        let Some((fault, other, target)) = faults.min_by_key(|(fault, ..)| fault.is_some()) else {
            let kind = if read.closed.is_some() { Kind::Stranger } else { Kind::Dropped };
            let pointers = (format!("{}/*", written.pointer), read.pointer.clone());
            return vec![Mismatch {
                path: "/*".to_owned(),
                pointers,
                ..self.mismatch(at, kind, self.holding(at, &slot, node))
            }];
        };
        let mut found = self.inside(at, (&slot, "/*"), (node, target), false);
        if let Some((kind, key)) = fault {
            let example = key.and_then(|key| self.holding(at, &Slot::Entry(key.as_str()?.to_owned()), node));
            found.push(Mismatch {
                written: keys.to_string(),
                read: other.to_string(),
                ..self.mismatch(at, kind, example)
            });
        }
        found
    }

    /// A value of the writer's object with something in the slot.
    fn holding(&self, at: At, slot: &Slot, node: Id) -> Option<Value> {
        self.writer.wrap(at.node, at.alt, slot, self.writer.something(node)?)
    }
}
