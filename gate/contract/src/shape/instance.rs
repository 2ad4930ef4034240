//! Values made from the shapes, always the same ones.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::model::{MAX_DEPTH, Model};
use super::node::{Alt, Id, List, Object};
use crate::json::{child, integer};

/// Past this many values a payload gets only what it must have.
const MAX_OPTIONAL_VALUES: usize = 400;
const MAX_VALUES: usize = 5000;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Small, and from real payloads where there are some.
    Plain,
    /// Every field, each with a value of its own.
    Full,
    /// Nothing optional; null, empty and zero where allowed.
    Empty,
    /// Large numbers, odd text and repeated items.
    Extreme,
}

/// A position inside a list or an object.
#[derive(Clone)]
pub enum Slot {
    Item(usize),
    Field(String),
    Entry(String),
}

impl Slot {
    /// The step of a path through a payload.
    pub fn step(&self) -> String {
        match self {
            Self::Item(index) => format!("/{index}"),
            Self::Field(name) | Self::Entry(name) => child("", name),
        }
    }
}

/// A place, with the shortest way to it from the root.
pub struct Site {
    pub node: Id,
    pub(super) trail: Vec<(Id, usize, Slot)>,
}

impl Site {
    pub fn path(&self) -> String {
        self.trail.iter().map(|(.., slot)| slot.step()).collect()
    }
}

impl Model {
    pub fn instance(&self, node: Id, style: Style) -> Option<Value> {
        Generator::new(self).node(node, style, "text")
    }

    pub fn instance_of(&self, node: Id, alt: usize, style: Style) -> Option<Value> {
        Generator::new(self).alt(node, alt, style, "text")
    }

    /// A plain value that is not null, where the place has one.
    pub fn non_null_instance(&self, node: Id) -> Option<Value> {
        let mut alts =
            (0..self.alts(node).len()).filter(|alt| !matches!(self.alts(node)[*alt], Alt::Null));
        let value = alts
            .find_map(|alt| self.instance_of(node, alt, Style::Plain))
            .filter(|value| !matches!(value, Value::Array(items) if items.is_empty()));
        value.or_else(|| self.instance(node, Style::Full))
    }

    pub fn list_of(&self, list: &List, length: u64) -> Option<Value> {
        Generator::new(self).items(list, length, Style::Plain, "text")
    }

    /// A plain value of the alternative, with `value` in one slot.
    pub fn wrap(&self, node: Id, alt: usize, slot: &Slot, value: Value) -> Option<Value> {
        match (&self.alts(node)[alt], slot) {
            (Alt::List(list), Slot::Item(index)) => {
                let mut items = self.list_of(list, list.min.max(*index as u64 + 1))?;
                *items.get_mut(index)? = value;
                Some(items)
            }
            (_, Slot::Field(name) | Slot::Entry(name)) => {
                let mut object = self.instance_of(node, alt, Style::Plain)?;
                object.as_object_mut()?.insert(name.clone(), value);
                Some(object)
            }
            _ => None,
        }
    }

    /// A whole payload with `value` at the site.
    pub fn embed(&self, site: &Site, value: Value) -> Option<Value> {
        site.trail
            .iter()
            .rev()
            .try_fold(value, |value, (node, alt, slot)| {
                self.wrap(*node, *alt, slot, value)
            })
    }

    /// Every place that a payload can reach, nearest first.
    pub fn sites(&self) -> Vec<Site> {
        let (mut sites, mut seen) = (
            vec![Site {
                node: self.root,
                trail: Vec::new(),
            }],
            HashSet::from([self.root]),
        );
        let mut next = 0;
        while let Some(site) = sites.get(next).filter(|site| site.trail.len() < MAX_DEPTH) {
            let (node, trail) = (site.node, site.trail.clone());
            for (index, alt) in self.alts(node).iter().enumerate() {
                for (slot, inner) in slots(alt)
                    .into_iter()
                    .filter(|(_, inner)| seen.insert(*inner))
                {
                    sites.push(Site {
                        node: inner,
                        trail: [trail.as_slice(), &[(node, index, slot)]].concat(),
                    });
                }
            }
            next += 1;
        }
        sites
    }
}

pub(super) fn slots(alt: &Alt) -> Vec<(Slot, Id)> {
    match alt {
        Alt::List(list) => {
            let indexes = (0..=list.prefix.len()).filter(|index| (*index as u64) < list.max);
            indexes
                .map(|index| (Slot::Item(index), list.item(index)))
                .collect()
        }
        Alt::Object(object) => {
            let fields = object
                .fields
                .iter()
                .map(|(name, field)| (Slot::Field(name.clone()), field.node));
            fields
                .chain(
                    object
                        .entries
                        .iter()
                        .filter_map(|(keys, node)| Some((Slot::Entry(keys.example()?), *node))),
                )
                .collect()
        }
        _ => Vec::new(),
    }
}

struct Generator<'m> {
    model: &'m Model,
    inside: Vec<Id>,
    made: usize,
}

impl<'m> Generator<'m> {
    fn new(model: &'m Model) -> Self {
        Self {
            model,
            inside: Vec::new(),
            made: 0,
        }
    }

    fn node(&mut self, node: Id, style: Style, name: &str) -> Option<Value> {
        let model = self.model;
        let with_optional = matches!(style, Style::Full | Style::Extreme);
        let style =
            if with_optional && (self.inside.contains(&node) || self.made > MAX_OPTIONAL_VALUES) {
                Style::Plain
            } else {
                style
            };
        let finite = model
            .alts(node)
            .iter()
            .enumerate()
            .filter_map(|(index, alt)| Some((model.height(alt)?, index)));
        let (_, alt) = match style {
            Style::Plain | Style::Empty => finite.min(),
            Style::Full => finite.min_by_key(|(height, _)| *height == 0),
            Style::Extreme => finite.max_by_key(|(height, _)| *height > 0),
        }?;
        self.alt(node, alt, style, name)
    }

    fn alt(&mut self, node: Id, alt: usize, style: Style, name: &str) -> Option<Value> {
        self.made += 1;
        if self.made > MAX_VALUES || self.inside.len() > MAX_DEPTH {
            return None;
        }
        if let (Style::Plain, Some(known)) = (style, self.model.known.get(&(node, alt))) {
            return Some(known.clone());
        }
        self.inside.push(node);
        let value = self.fresh(&self.model.alts(node)[alt], style, name);
        self.inside.pop();
        value.or_else(|| self.model.nodes[node].examples.first().cloned())
    }

    fn fresh(&mut self, alt: &Alt, style: Style, name: &str) -> Option<Value> {
        Some(match alt {
            Alt::Other => return None,
            Alt::Null => Value::Null,
            Alt::Any => {
                if style == Style::Empty {
                    Value::Null
                } else {
                    name.into()
                }
            }
            Alt::Bool => (style != Style::Empty).into(),
            Alt::Const(value, _) => value.clone(),
            Alt::Integer(integers) => integer(integers.nearest(match style {
                Style::Empty => 0,
                Style::Plain => 1,
                Style::Full => self.made as i128,
                // Samples stay within what JavaScript and its formatters keep exactly.
                Style::Extreme => ((1 << 53) - 1) * if integers.min < 0 { -1 } else { 1 },
            })?),
            Alt::Float(floats) => {
                let wanted = match style {
                    Style::Empty => 0.0,
                    Style::Extreme => -1_234.567_891_f64,
                    _ => 1.5,
                };
                wanted.max(floats.min).min(floats.max).into()
            }
            Alt::Text(text) => {
                let wanted = match style {
                    Style::Empty => "",
                    Style::Extreme => " Zoë \"☃\" and a longer Text ",
                    _ => name,
                };
                let mut string = text.members(&[wanted], style == Style::Extreme).next()?;
                if style == Style::Full && text.format.as_deref() == Some("uuid") {
                    string.replace_range(32.., &format!("{:04}", self.made));
                }
                string.into()
            }
            Alt::List(list) => {
                let wanted = match style {
                    Style::Full => 1,
                    Style::Extreme => {
                        if list.unique {
                            1
                        } else {
                            2
                        }
                    }
                    _ => 0,
                };
                self.items(list, wanted.min(list.max).max(list.min), style, name)?
            }
            Alt::Object(object) => self.object(object, style)?,
        })
    }

    fn items(&mut self, list: &List, length: u64, style: Style, name: &str) -> Option<Value> {
        let item = |index: usize| {
            let node = list.item(index);
            if list.unique && index > 0 {
                self.node(node, Style::Full, &format!("{name}{index}"))
            } else {
                self.node(node, style, name)
            }
        };
        (0..usize::try_from(length).ok()?).map(item).collect()
    }

    fn object(&mut self, object: &Object, style: Style) -> Option<Value> {
        let with_optional = matches!(style, Style::Full | Style::Extreme);
        let mut members = Map::new();
        for (name, field) in object
            .fields
            .iter()
            .filter(|(_, field)| with_optional || field.required)
        {
            match self.node(field.node, style, name) {
                Some(value) => drop(members.insert(name.clone(), value)),
                None if field.required => return None,
                None => {}
            }
        }
        for (keys, node) in object.entries.iter().filter(|_| with_optional) {
            members.extend(keys.example().zip(self.node(*node, style, "text")));
        }
        Some(members.into())
    }
}
