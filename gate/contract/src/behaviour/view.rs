//! What is known of one place: its schema's prediction, corrected by its record.

use std::sync::LazyLock;

use serde_json::Value;

use super::dictionary::{ALL, DECIMALS, LONG, MANY, SCREEN};
use super::record::{Outcome, Range, Record, Rest};
use crate::json::{integer, same_scalar};
use crate::shape::{Alt, FORMATS, Id, Keys, Model, Text};

static ANY_STRING: LazyLock<Option<Model>> =
    LazyLock::new(|| Model::new(serde_json::json!({"type": "string"})).ok());
static AS_SCHEMA: LazyLock<Record> = LazyLock::new(Record::default);

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub writer: &'a Model,
    pub written: Id,
    pub reader: &'a Model,
    pub read: Id,
    pub record: &'a Record,
}

impl<'a> View<'a> {
    /// A map's keys as a place of their own, if its schema allows any string and the code takes more than integers.
    pub fn of_keys(self) -> Option<View<'a>> {
        self.entries()
            .filter(|(keys, _)| *keys == Keys::Text(Text::ALL) && self.record.keys.is_none())?;
        let model = ANY_STRING.as_ref()?;
        let record = self.record.text_keys.as_deref().unwrap_or(&AS_SCHEMA);
        Some(View {
            writer: model,
            written: model.root,
            reader: model,
            read: model.root,
            record,
        })
    }

    /// The lengths that the schema allows, if the place holds a list or a map.
    pub fn declared_lengths(self) -> Option<Range> {
        let many = MANY as i128;
        let list = self
            .writer
            .alts(self.written)
            .iter()
            .find_map(|alt| match alt {
                Alt::List(list) if list.prefix.is_empty() => Some(Range {
                    min: list.min.into(),
                    max: many.min(list.max.into()),
                }),
                _ => None,
            });
        list.or(self.entries().map(|_| Range { min: 0, max: many }))
    }

    pub fn lengths(self) -> Option<Range> {
        self.record.lengths.or(self.declared_lengths())
    }

    /// `None` if it is not known.
    pub fn outcome(self, value: &Value) -> Option<Outcome> {
        let record = self.record;
        if let Some((_, outcome)) = record
            .listed()
            .find(|(listed, _)| same_scalar(listed, value))
        {
            return Some(outcome);
        }
        let rest = match value {
            Value::String(_) => record.strings,
            Value::Number(_) => record.numbers,
            _ => None,
        };
        let Some(rest) =
            rest.filter(|_| !self.constants().any(|own| own == value) || ALL.contains(value))
        else {
            return self.predicted(value);
        };
        let beyond = if rest == Rest::Replaced {
            Outcome::Replaced
        } else {
            Outcome::Refused
        };
        if let (Some(Range { min, max }), Some(number)) = (record.range, whole(value)) {
            return Some(if (min..=max).contains(&number) {
                Outcome::Kept
            } else {
                beyond
            });
        }
        let text = value.as_str();
        if text
            .zip(record.longest)
            .is_some_and(|(text, longest)| text.chars().count() > longest)
        {
            return Some(beyond);
        }
        if ALL.contains(value) {
            return if rest == Rest::AsSchema {
                self.predicted(value)
            } else {
                Some(beyond)
            };
        }
        match text {
            Some(text) if text.bytes().all(|letter| letter == b'a') && self.takes_words() => {
                Some(Outcome::Kept)
            }
            Some(_) if record.closed => Some(beyond),
            _ => (rest == Rest::Replaced).then_some(beyond),
        }
    }

    /// The values that the code is known to write here, the plainest first.
    pub fn writes(self) -> Vec<Value> {
        let record = self.record;
        let edges = record
            .range
            .into_iter()
            .flat_map(|range| [range.min, range.max])
            .map(integer);
        let longest = record
            .longest
            .map(|length| "a".repeat(length.min(LONG)).into());
        ALL.iter()
            .chain(&record.keeps)
            .chain(self.constants())
            .cloned()
            .chain(edges)
            .chain(longest)
            .chain(self.extremes())
            .filter(|value| self.outcome(value) == Some(Outcome::Kept))
            .collect()
    }

    /// The few values on which a place with an adapter is likely to differ from its schema.
    pub fn screen(self) -> impl Iterator<Item = Value> {
        SCREEN
            .iter()
            .cloned()
            .chain(self.extremes())
            .chain(self.usual().into_iter().map(Value::from))
    }

    /// The integers of the schema, as far as JSON's parsers keep them.
    pub fn integers(self) -> Option<Range> {
        self.writer
            .alts(self.written)
            .iter()
            .find_map(|alt| match alt {
                Alt::Integer(integers) => Some(Range {
                    min: integers.min.max(i64::MIN.into()),
                    max: integers.max.min(u64::MAX.into()),
                }),
                _ => None,
            })
    }

    /// The keys and the values' place, if the place holds a map.
    pub fn entries(&self) -> Option<&(Keys, Id)> {
        self.writer
            .alts(self.written)
            .iter()
            .find_map(|alt| match alt {
                Alt::Object(object) if object.fields.is_empty() => object.entries.first(),
                _ => None,
            })
    }

    pub fn integer_keys(self) -> Option<Range> {
        self.record.keys.or(match self.entries() {
            Some((Keys::Integer(keys), _)) => Some(Range {
                min: keys.min,
                max: keys.max,
            }),
            _ => None,
        })
    }

    pub fn is_nullable(self) -> bool {
        self.writer.invalid_at(self.written, &Value::Null).is_none()
    }

    /// Whether a string of the dictionary is in the place's format, so that any type of that format reads it.
    pub fn has_format_of(self, text: &str) -> bool {
        self.writer.alts(self.written).iter().any(|alt| match alt {
            Alt::Text(own) => match own.format.as_deref() {
                Some("decimal") => text.len() < 28 && text.parse::<f64>().is_ok(),
                Some("date-time") => {
                    text.get(10..11) == Some("T")
                        && (text.ends_with('Z') || text.ends_with("+02:00"))
                }
                _ => false,
            },
            _ => false,
        })
    }

    pub fn constants(&self) -> impl Iterator<Item = &Value> {
        self.writer
            .alts(self.written)
            .iter()
            .filter_map(|alt| match alt {
                Alt::Const(value, _) => Some(value),
                _ => None,
            })
    }

    fn takes_words(self) -> bool {
        ["a", "aaa"]
            .into_iter()
            .all(|word| self.outcome(&word.into()) == Some(Outcome::Kept))
    }

    fn extremes(self) -> impl Iterator<Item = Value> {
        let integers = self
            .integers()
            .into_iter()
            .flat_map(|range| [range.min, range.max]);
        let has_text = self
            .writer
            .alts(self.written)
            .iter()
            .any(|alt| matches!(alt, Alt::Text(_)));
        integers
            .map(integer)
            .chain(has_text.then(|| "a".repeat(LONG).into()))
    }

    /// The strings that any type of the place's format keeps. Empty if it has no known format.
    fn usual(self) -> Vec<&'static str> {
        let known = self
            .writer
            .alts(self.written)
            .iter()
            .find_map(|alt| match alt {
                Alt::Text(text) => FORMATS
                    .iter()
                    .find(|known| Some(known.0) == text.format.as_deref()),
                _ => None,
            });
        match known {
            Some(&("decimal", usual, odd)) => [&[usual, odd], DECIMALS.as_slice()].concat(),
            Some(&("uuid" | "date" | "ip" | "ipv4" | "ipv6", usual, odd)) => vec![usual, odd],
            Some(&(_, usual, _)) => vec![usual],
            None => Vec::new(),
        }
    }

    fn predicted(self, value: &Value) -> Option<Outcome> {
        let alts = self.writer.alts(self.written);
        let usual = self.usual();
        if value.as_str().is_some_and(|text| usual.contains(&text)) {
            return Some(Outcome::Kept);
        }
        // Only the type's own parser can judge a format.
        if !usual.is_empty()
            && !value.is_null()
            && self.reader.invalid_at(self.read, value).is_none()
        {
            return None;
        }
        match alts.iter().find(|alt| self.writer.fits(alt, value)) {
            Some(Alt::Float(floats)) => {
                let short = !floats.single || value.to_string().len() < 7;
                let exact = whole(value).is_none_or(|number| floats.exact().admits(number));
                (short && exact).then_some(Outcome::Kept)
            }
            Some(_) => Some(Outcome::Kept),
            None => {
                let read = self
                    .reader
                    .alts(self.read)
                    .iter()
                    .find(|alt| self.reader.fits(alt, value));
                // An alias or a catch-all.
                Some(if matches!(read, Some(Alt::Const(..) | Alt::Other)) {
                    Outcome::Replaced
                } else {
                    Outcome::Refused
                })
            }
        }
    }
}

fn whole(value: &Value) -> Option<i128> {
    value.as_number()?.as_i128()
}
