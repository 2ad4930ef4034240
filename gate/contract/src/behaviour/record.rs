//! The record as it stands in the file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// By the name of each place that has something to record.
pub type Behaviour = BTreeMap<String, Record>;

/// What the code makes of a value, when it reads it and writes it again.
#[derive(Clone, PartialEq)]
pub enum Outcome {
    Kept,
    Refused,
    /// It comes back as another scalar, which depends on it.
    Changed(Value),
    /// It is dropped, or comes back as a fallback, a list or an object.
    Replaced,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// No payload that the code takes has this place, so nothing is known.
    #[serde(skip_serializing_if = "is_default")]
    pub untried: bool,
    /// Present if the values do not behave as the schema says: what becomes of the strings that are not listed.
    #[serde(skip_serializing_if = "is_default")]
    pub strings: Option<Rest>,
    #[serde(skip_serializing_if = "is_default")]
    pub numbers: Option<Rest>,
    /// The integers that are kept.
    #[serde(skip_serializing_if = "is_default")]
    pub range: Option<Range>,
    /// The integers that a map takes as keys, where its schema says any string.
    #[serde(skip_serializing_if = "is_default")]
    pub keys: Option<Range>,
    /// The length of the longest string that is kept.
    #[serde(skip_serializing_if = "is_default")]
    pub longest: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub keeps: Vec<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub refuses: Vec<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub replaces: Vec<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<(Value, Value)>,
    /// The strings that are kept are a closed set of names.
    #[serde(skip_serializing_if = "is_default")]
    pub closed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Option<Unit>,
    /// The fields that are lost when this one is absent, as in a flattened `Option`.
    #[serde(skip_serializing_if = "is_default")]
    pub needed_by: Vec<String>,
    /// It is written whenever the fields beside it are, though the schema lets it be absent.
    #[serde(skip_serializing_if = "is_default")]
    pub always_written: bool,
    /// The lengths of a list or a map that are read.
    #[serde(skip_serializing_if = "is_default")]
    pub lengths: Option<Range>,
    /// The orders of a list's items that are refused, each with two items that show it.
    #[serde(skip_serializing_if = "is_default")]
    pub refuses_items: BTreeMap<Order, [Value; 2]>,
    /// By the name of a later sibling, this field's and that one's values that are refused together. Null also stands
    /// for absence.
    #[serde(skip_serializing_if = "is_default")]
    pub refuses_with: BTreeMap<String, Vec<(Value, Value)>>,
    /// What becomes of a map's keys, where its schema says any string and they are no integers.
    #[serde(skip_serializing_if = "is_default")]
    pub text_keys: Option<Box<Record>>,
    #[serde(skip_serializing_if = "is_default")]
    pub json: Option<Embedded>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Repeated,
    Ascending,
    Descending,
}

/// A struct that is written as JSON inside a string.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Embedded {
    /// A document with every field.
    pub example: String,
    /// By their pointers into the document.
    pub fields: BTreeMap<String, Member>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    #[serde(skip_serializing_if = "is_default")]
    pub required: bool,
    /// It is not always written.
    #[serde(skip_serializing_if = "is_default")]
    pub omitted: bool,
    /// Its struct refuses unknown fields.
    #[serde(skip_serializing_if = "is_default")]
    pub denies_unknown: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub keeps: Vec<Value>,
    /// The values that are read, and written in another way.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: Vec<Value>,
}

/// What becomes of the dictionary's values that a record does not list.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rest {
    AsSchema,
    Refused,
    Replaced,
}

/// What a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

/// Written as text, since a formatter may round a large number.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Range {
    pub min: i128,
    pub max: i128,
}

impl Record {
    /// Whether the place's values do not behave as the schema says.
    pub fn has_values(&self) -> bool {
        self.strings.is_some()
    }

    pub fn listed(&self) -> impl Iterator<Item = (&Value, Outcome)> {
        let lists = [
            (&self.keeps, Outcome::Kept),
            (&self.refuses, Outcome::Refused),
            (&self.replaces, Outcome::Replaced),
        ];
        let changes = self
            .changes
            .iter()
            .map(|(from, to)| (from, Outcome::Changed(to.clone())));
        lists
            .into_iter()
            .flat_map(|(values, outcome)| values.iter().map(move |value| (value, outcome.clone())))
            .chain(changes)
    }

    pub fn list(&mut self, value: Value, outcome: Outcome) {
        match outcome {
            Outcome::Kept => self.keeps.push(value),
            Outcome::Refused => self.refuses.push(value),
            Outcome::Replaced => self.replaces.push(value),
            Outcome::Changed(to) => self.changes.push((value, to)),
        }
    }
}

impl From<Range> for String {
    fn from(Range { min, max }: Range) -> Self {
        format!("{min}..={max}")
    }
}

impl TryFrom<String> for Range {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = |(min, max): (&str, &str)| {
            Some(Self {
                min: min.parse().ok()?,
                max: max.parse().ok()?,
            })
        };
        text.split_once("..=")
            .and_then(parse)
            .ok_or("a range is written as `0..=100`")
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
