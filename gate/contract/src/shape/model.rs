//! All the places of one schema.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde_json::Value;

use super::node::{Alt, Id, Label, Node, Object};
use super::parse;
use crate::error::Unfit;

/// `serde_json` reads 128 levels.
pub(super) const MAX_DEPTH: usize = 120;

pub struct Model {
    pub schema: Value,
    pub nodes: Vec<Node>,
    pub root: Id,
    /// The depth of each place's smallest value, where it has a finite one.
    heights: Vec<Option<usize>>,
    descriptions: Vec<OnceLock<String>>,
    /// The smallest value known to be real for an alternative of a place.
    pub(super) known: HashMap<(Id, usize), Value>,
}

impl Model {
    pub fn new(schema: Value) -> Result<Self, Unfit> {
        let (nodes, root) = parse::nodes(&schema)?;
        let mut model = Self {
            schema,
            descriptions: vec![OnceLock::new(); nodes.len()],
            nodes,
            root,
            heights: Vec::new(),
            known: HashMap::new(),
        };
        model.measure_heights();
        Ok(model)
    }

    pub fn alts(&self, node: Id) -> &[Alt] {
        &self.nodes[node].alts
    }

    /// The fields of an object that always hold one name.
    pub fn tags<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = (&'a str, &'a str)> {
        object
            .fields
            .iter()
            .filter(|(_, field)| field.required)
            .filter_map(|(name, field)| {
                let own = |alt: &&Alt| {
                    !matches!(alt, Alt::Other) && !matches!(alt, Alt::Const(_, at) if at.is_empty())
                };
                let mut alts = self.alts(field.node).iter().filter(own);
                match (alts.next(), alts.next()) {
                    // A field of an enum type with one variant refers to that type; a tag is written in place.
                    (Some(Alt::Const(Value::String(tag), at)), None) if *at == field.pointer => {
                        Some((name.as_str(), tag.as_str()))
                    }
                    _ => None,
                }
            })
    }

    pub fn label<'a>(&'a self, alt: &'a Alt) -> Option<Label<'a>> {
        match alt {
            Alt::Const(Value::String(name), _) => Some(Label::Unit(name)),
            Alt::Object(object) => self
                .tags(object)
                .next()
                .map(|(_, tag)| Label::Tag(tag))
                .or_else(|| {
                    let (name, field) = object.fields.first_key_value()?;
                    let in_enum =
                        object.pointer.contains("/oneOf/") || object.pointer.contains("/anyOf/");
                    (in_enum
                        && object.fields.len() == 1
                        && field.required
                        && object.closed.is_some())
                    .then_some(Label::Wrapper(name))
                }),
            _ => None,
        }
    }

    /// A few words for a place's values, such as "u32 or null".
    pub fn describe(&self, node: Id) -> String {
        self.descriptions[node]
            .get_or_init(|| self.description(node))
            .clone()
    }

    fn description(&self, node: Id) -> String {
        if self
            .schema
            .pointer(&self.nodes[node].pointer)
            .is_some_and(|schema| schema.get("x-personal").is_some())
        {
            return "personal data".to_owned();
        }
        let mut words = Vec::new();
        for alt in self.alts(node) {
            let word = match alt {
                Alt::Other => continue,
                _ if self.label(alt).is_some() => "an enum".to_owned(),
                Alt::Any => "any JSON value".to_owned(),
                Alt::Null => "null".to_owned(),
                Alt::Bool => "a boolean".to_owned(),
                Alt::Integer(integers) => integers.to_string(),
                Alt::Float(floats) => floats.to_string(),
                Alt::Text(text) => text.to_string(),
                Alt::Const(..) => "a constant".to_owned(),
                Alt::List(list) if list.min == list.max => format!("a list of {}", list.min),
                Alt::List(list) => if list.unique { "a set" } else { "a list" }.to_owned(),
                Alt::Object(object) => if object.fields.is_empty() && !object.entries.is_empty() {
                    "a map"
                } else {
                    "a struct"
                }
                .to_owned(),
            };
            if !words.contains(&word) {
                words.push(word);
            }
        }
        if words.is_empty() {
            "nothing".to_owned()
        } else {
            words.join(" or ")
        }
    }

    fn measure_heights(&mut self) {
        self.heights = vec![None; self.nodes.len()];
        for _ in 0..MAX_DEPTH {
            let mut changed = false;
            for node in (0..self.nodes.len()).rev() {
                let height = self
                    .alts(node)
                    .iter()
                    .filter_map(|alt| self.height(alt))
                    .min();
                changed |= std::mem::replace(&mut self.heights[node], height) != height;
            }
            if !changed {
                break;
            }
        }
    }

    /// The depth of the smallest value of an alternative, where it has a finite one.
    pub(super) fn height(&self, alt: &Alt) -> Option<usize> {
        let needed: Vec<Id> = match alt {
            Alt::Other => return None,
            Alt::Null => return Some(0),
            Alt::List(list) => (0..=list.prefix.len())
                .take_while(|index| (*index as u64) < list.min)
                .map(|index| list.item(index))
                .collect(),
            Alt::Object(object) => object
                .fields
                .values()
                .filter(|field| field.required)
                .map(|field| field.node)
                .collect(),
            _ => Vec::new(),
        };
        needed
            .into_iter()
            .try_fold(1, |height, node| Some(height.max(self.heights[node]? + 1)))
    }
}
