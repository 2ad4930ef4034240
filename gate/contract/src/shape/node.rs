//! One place in a payload, and the alternatives that it may hold.

use std::collections::BTreeMap;

use serde_json::Value;

use super::scalar::{Floats, Integers, Keys, Text};

pub type Id = usize;

/// The place that holds any value, in every model.
pub const ANY: Id = 0;
/// The same values, as one alternative for each kind.
pub const EVERY_KIND: Id = 1;

#[derive(Default)]
pub struct Node {
    pub pointer: String,
    /// In the order in which serde tries them.
    pub alts: Vec<Alt>,
    /// The constraints that the alternatives do not express.
    pub constraints: Vec<Value>,
    /// The user's own, from the type and from the fields of that type.
    pub examples: Vec<Value>,
    /// The internally tagged variants whose data is no object, and so has no room for the tag.
    pub untaggable: Vec<String>,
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
    /// A tag that is also the name of a field beside it.
    pub repeated: Option<String>,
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
        let aliased = || {
            self.fields
                .iter()
                .find(|(_, field)| field.aliases.iter().any(|alias| alias == name))
        };
        self.fields.get_key_value(name).or_else(aliased)
    }

    /// The place that holds the member `name`, as a field or as a map's entry.
    pub fn place_of(&self, name: &str) -> Option<Id> {
        let entry = || {
            self.entries
                .iter()
                .find(|(keys, _)| keys.admits(name))
                .map(|entry| entry.1)
        };
        self.reader_of(name)
            .map(|(_, field)| field.node)
            .or_else(entry)
    }
}
