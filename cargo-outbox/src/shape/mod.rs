//! A schema read as the serde shapes that produce it: each place holds an ordered list of alternatives.
//!
//! This is not a model of JSON Schema. Keywords that serde's types never produce are kept aside, and left to the
//! prover.

mod instance;
mod parse;
mod read;
mod scalar;

use std::collections::{BTreeMap, HashMap};

pub use instance::{Site, Slot, Style};
pub use scalar::{FORMATS, Floats, INTEGER_FORMATS, Integers, Keys, Text};
use serde_json::Value;

pub type Id = usize;

/// The place that holds any value, in every model.
pub const ANY: Id = 0;
/// The same values, as one alternative for each kind.
pub const EVERY_KIND: Id = 1;

pub struct Model {
    pub schema: Value,
    pub nodes: Vec<Node>,
    pub root: Id,
    /// The depth of each place's smallest value, where it has a finite one.
    heights: Vec<Option<usize>>,
    /// The smallest value known to be real for an alternative of a place.
    known: HashMap<(Id, usize), Value>,
}

#[derive(Default)]
pub struct Node {
    pub pointer: String,
    /// In the order in which serde tries them.
    pub alts: Vec<Alt>,
    /// The constraints that the alternatives do not express.
    pub residue: Vec<Value>,
    /// The user's own, from the type and from the fields of that type.
    pub examples: Vec<Value>,
}

#[derive(Clone)]
pub enum Alt {
    Any,
    Null,
    Bool,
    Integer(Integers),
    Float(Floats),
    Text(Text),
    /// A unit variant or a tag, with the pointer of the schema that lists it.
    Const(Value, String),
    /// `#[serde(other)]`: any name that no other alternative has.
    Other,
    List(List),
    Object(Object),
}

#[derive(Clone)]
pub struct List {
    pub prefix: Vec<Id>,
    pub rest: Id,
    pub min: u64,
    pub max: u64,
    pub unique: bool,
}

#[derive(Clone, Default)]
pub struct Object {
    pub pointer: String,
    pub fields: BTreeMap<String, Field>,
    /// The entries of a map, flattened or not.
    pub entries: Vec<(Keys, Id)>,
    /// The pointer of the keyword that refuses unknown fields.
    pub closed: Option<String>,
}

#[derive(Clone)]
pub struct Field {
    pub pointer: String,
    pub node: Id,
    pub required: bool,
    pub aliases: Vec<String>,
}

/// How an alternative is told from the others of its enum.
#[derive(PartialEq)]
pub enum Label<'a> {
    Unit(&'a str),
    Wrapper(&'a str),
    Tag(&'a str),
}

impl<'a> Label<'a> {
    pub fn name(&self) -> &'a str {
        let (Self::Unit(name) | Self::Wrapper(name) | Self::Tag(name)) = self;
        name
    }
}

impl List {
    pub fn item(&self, index: usize) -> Id {
        self.prefix.get(index).copied().unwrap_or(self.rest)
    }
}

impl Object {
    /// The field that reads `name`, and that field's own name.
    pub fn reader_of(&self, name: &str) -> Option<(&String, &Field)> {
        let aliased = || self.fields.iter().find(|(_, field)| field.aliases.iter().any(|alias| alias == name));
        self.fields.get_key_value(name).or_else(aliased)
    }

    /// The place that holds the member `name`, as a field or as a map's entry.
    pub fn place_of(&self, name: &str) -> Option<Id> {
        let entry = || self.entries.iter().find(|(keys, _)| keys.admits(name)).map(|entry| entry.1);
        self.reader_of(name).map(|(_, field)| field.node).or_else(entry)
    }
}

impl Model {
    pub fn alts(&self, node: Id) -> &[Alt] {
        &self.nodes[node].alts
    }

    /// The fields of an object that always hold one name.
    pub fn tags<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = (&'a str, &'a str)> {
        object.fields.iter().filter(|(_, field)| field.required).filter_map(|(name, field)| {
            let own = |alt: &&Alt| !matches!(alt, Alt::Other) && !matches!(alt, Alt::Const(_, at) if at.is_empty());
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
            Alt::Object(object) => self.tags(object).next().map(|(_, tag)| Label::Tag(tag)).or_else(|| {
                let (name, field) = object.fields.first_key_value()?;
                let in_enum = object.pointer.contains("/oneOf/") || object.pointer.contains("/anyOf/");
                (in_enum && object.fields.len() == 1 && field.required && object.closed.is_some())
                    .then_some(Label::Wrapper(name))
            }),
            _ => None,
        }
    }

    /// A few words for a place's values, such as "u32 or null".
    pub fn describe(&self, node: Id) -> String {
        if self.schema.pointer(&self.nodes[node].pointer).is_some_and(|schema| schema.get("x-personal").is_some()) {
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
                Alt::Object(object) => {
                    if object.fields.is_empty() && !object.entries.is_empty() { "a map" } else { "a struct" }.to_owned()
                }
            };
            if !words.contains(&word) {
                words.push(word);
            }
        }
        if words.is_empty() { "nothing".to_owned() } else { words.join(" or ") }
    }
}
