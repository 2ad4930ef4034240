//! A value held against the shapes.

use serde_json::Value;

use super::model::Model;
use super::node::{Alt, Id};
use crate::json::{child, same_scalar};

impl Model {
    /// The path at which `value` does not fit the place, if there is one.
    pub fn invalid_at(&self, node: Id, value: &Value) -> Option<String> {
        let mut deepest = String::new();
        for alt in self
            .alts(node)
            .iter()
            .filter(|alt| self.could_be(alt, value))
        {
            let path = self.invalid_inside(alt, value)?;
            deepest = std::cmp::max_by_key(path, deepest, String::len);
        }
        Some(deepest)
    }

    pub fn fits(&self, alt: &Alt, value: &Value) -> bool {
        self.could_be(alt, value) && self.invalid_inside(alt, value).is_none()
    }

    /// The alternative that `value` was meant for, even if something inside it does not fit.
    pub fn alt_of(&self, node: Id, value: &Value) -> Option<usize> {
        let candidates: Vec<_> = self
            .alts(node)
            .iter()
            .enumerate()
            .filter(|(_, alt)| self.could_be(alt, value))
            .collect();
        if let [(only, _)] = candidates.as_slice() {
            return Some(*only);
        }
        // Of an untagged enum's structs, the one that knows the most of the value's fields.
        let unknown_fields = |alt: &Alt| match (alt, value) {
            (Alt::Object(object), Value::Object(members)) => members
                .keys()
                .filter(|name| object.place_of(name).is_none())
                .count(),
            _ => 0,
        };
        candidates
            .into_iter()
            .min_by_key(|(_, alt)| (!self.fits(alt, value), unknown_fields(alt)))
            .map(|(index, _)| index)
    }

    /// Calls `visit` with the path, place and alternative of the payload and of each value in it, parents first.
    pub fn walk<'v>(
        &self,
        payload: &'v Value,
        mut visit: impl FnMut(&str, Id, Option<usize>, &'v Value),
    ) {
        let mut pending = vec![(String::new(), self.root, payload)];
        while let Some((path, node, value)) = pending.pop() {
            let alt = self.alt_of(node, value);
            visit(&path, node, alt, value);
            let inside = alt
                .map(|alt| children(&self.alts(node)[alt], value))
                .unwrap_or_default();
            pending.extend(
                inside
                    .into_iter()
                    .rev()
                    .filter_map(|(name, node, value)| Some((child(&path, &name), node?, value))),
            );
        }
    }

    /// Takes a real payload's values for the examples that are made later.
    pub fn learn(&mut self, payload: &Value) {
        if self.invalid_at(self.root, payload).is_some() {
            return;
        }
        let mut seen = Vec::new();
        self.walk(payload, |_, node, alt, value| {
            seen.extend(alt.map(|alt| ((node, alt), value)))
        });
        // Short, yet not empty or zero: an empty key could never have been enqueued.
        let rank = |value: &Value| {
            let text = value.to_string();
            (text.contains("\"\"") || text == "0", text.len())
        };
        // A whole number would not show that a float is not an integer.
        seen.retain(|((node, alt), value)| {
            value.is_f64() || !matches!(self.alts(*node)[*alt], Alt::Float(_))
        });
        for (at, value) in seen {
            if self
                .known
                .get(&at)
                .is_none_or(|known| rank(value) < rank(known))
            {
                self.known.insert(at, value.clone());
            }
        }
    }

    /// Judges a scalar, and the kind and tags of anything else.
    fn could_be(&self, alt: &Alt, value: &Value) -> bool {
        match (alt, value) {
            (Alt::Any, _)
            | (Alt::Null, Value::Null)
            | (Alt::Bool, Value::Bool(_))
            | (Alt::Other, Value::String(_))
            | (Alt::List(_), Value::Array(_)) => true,
            (Alt::Integer(integers), Value::Number(number)) => number
                .as_i128()
                .is_some_and(|number| integers.admits(number)),
            (Alt::Float(floats), Value::Number(number)) => {
                number.as_f64().is_some_and(|number| floats.admits(number))
            }
            (Alt::Text(text), Value::String(string)) => text.admits(string),
            (Alt::Const(constant, _), value) => same_scalar(constant, value),
            (Alt::Object(object), Value::Object(members)) => self.tags(object).all(|(name, _)| {
                members
                    .get(name)
                    .is_some_and(|tag| self.invalid_at(object.fields[name].node, tag).is_none())
            }),
            _ => false,
        }
    }

    fn invalid_inside(&self, alt: &Alt, value: &Value) -> Option<String> {
        match (alt, value) {
            (Alt::List(list), Value::Array(items))
                if !(list.min..=list.max).contains(&(items.len() as u64)) =>
            {
                return Some(String::new());
            }
            (Alt::Object(object), Value::Object(members)) => {
                let absent = object.fields.iter().find(|(name, field)| {
                    field.required
                        && !field
                            .aliases
                            .iter()
                            .chain([*name])
                            .any(|name| members.contains_key(name))
                });
                let unknown = || {
                    members
                        .keys()
                        .find(|name| object.closed.is_some() && object.place_of(name).is_none())
                };
                if let Some(name) = absent.map(|(name, _)| name).or_else(unknown) {
                    return Some(child("", name));
                }
            }
            _ => {}
        }
        children(alt, value)
            .into_iter()
            .find_map(|(name, node, value)| {
                Some(child("", &name) + &self.invalid_at(node?, value)?)
            })
    }
}

fn children<'v>(alt: &Alt, value: &'v Value) -> Vec<(String, Option<Id>, &'v Value)> {
    match (alt, value) {
        (Alt::List(list), Value::Array(items)) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), Some(list.item(index)), item))
            .collect(),
        (Alt::Object(object), Value::Object(members)) => members
            .iter()
            .map(|(name, value)| (name.clone(), object.place_of(name), value))
            .collect(),
        _ => Vec::new(),
    }
}
