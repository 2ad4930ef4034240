//! Where the code reads more than its schema says. The gate lets an edit rely on that, so a reader must take it too.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use jsonschema::Validator;
use outbox_contract::behaviour::{Outcome, Record, Rest};
use outbox_contract::contract::Metadata;
use outbox_contract::json::split_last;
use outbox_contract::shape::{Alt, Id, Integers, Model, Place};
use outbox_contract::unstated::{Absent, Unlisted};
use serde_json::{Value, json};

use super::types::{Length, Type};

/// The formats that a reader checks. An untagged enum chooses its variant by them, so none takes another's values.
static PATTERNS: LazyLock<[(&str, String); 12]> = LazyLock::new(|| {
    let date = "[+-]?[0-9]{4,6}-?(0?[1-9]|1[0-2])-?(0?[1-9]|[12][0-9]|3[01])";
    let (time, offset) = (
        "[0-2]?[0-9]:[0-9]{1,2}(:[0-9]{1,2}([.,][0-9]+)?)?",
        " ?([Zz]|UTC|[+-][0-9:]{2,8})",
    );
    let (ipv4, ipv6) = (
        "[0-9]{1,3}([.][0-9]{1,3}){3}",
        "[0-9a-fA-F:]*::[0-9a-fA-F:.]*|([0-9a-fA-F]{1,4}:){6}[0-9a-fA-F:.]+",
    );
    [
        (
            "uuid",
            "(urn:uuid:|[{])?[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}[}]?".to_owned(),
        ),
        ("date-time", format!("{date}[Tt ]{time}{offset}")),
        (
            "zoned-date-time",
            format!(r"{date}[Tt ]{time}({offset})?\[.*\]"),
        ),
        ("partial-date-time", format!("{date}[Tt ]{time}")),
        ("date", date.to_owned()),
        ("partial-time", time.to_owned()),
        (
            "decimal",
            "[+-]?[0-9]+([.][0-9]+)?([eE][+-]?[0-9]+)?".to_owned(),
        ),
        ("ipv4", ipv4.to_owned()),
        ("ipv6", format!("({ipv6})")),
        ("ip", format!("({ipv4}|{ipv6})")),
        ("duration", "[+-]?[Pp][0-9Tt][0-9A-Za-z.,]*".to_owned()),
        ("uri", "[A-Za-z][A-Za-z0-9+.-]*:.*".to_owned()),
    ]
    .map(|(format, pattern)| (format, format!("^{pattern}$")))
});

static VALIDATORS: LazyLock<HashMap<&str, Validator>> = LazyLock::new(|| {
    let compile = |(format, pattern): &(&'static str, String)| {
        let validator = jsonschema::validator_for(&json!({"pattern": pattern}));
        Some((*format, validator.ok()?))
    };
    PATTERNS.iter().filter_map(compile).collect()
});

/// The keys are the pointers of fields, and of other places' schemas.
#[derive(Default)]
pub struct Tolerance {
    pub also_reads: HashMap<String, Vec<Type>>,
    /// `None` for one that varies, or is not known.
    pub defaults: HashMap<String, Option<Value>>,
    /// The enums with a variant that the schema lacks.
    pub incomplete: HashSet<Id>,
    pub has_hidden_fields: bool,
    /// The places where a sample does not have the format that the schema states.
    pub misformatted: HashSet<Id>,
    /// The fields that some sample lacks.
    pub omitted: HashSet<String>,
}

pub fn pattern_of(format: &str) -> Option<&'static str> {
    let (_, pattern) = PATTERNS.iter().find(|(known, _)| *known == format)?;
    Some(pattern)
}

impl Tolerance {
    pub fn of(reader: &Model, metadata: &Metadata) -> Self {
        let mut tolerance = Self::default();
        metadata
            .samples
            .iter()
            .for_each(|sample| tolerance.note(reader, sample));
        let Some(behaviour) = &metadata.behaviour else {
            return tolerance;
        };
        for (path, unlisted) in &metadata.hidden {
            if *unlisted == Unlisted::Variant {
                let sites = reader.sites().into_iter();
                let enums = sites.filter(|site| site.path() == split_last(path).0);
                tolerance.incomplete.extend(enums.map(|site| site.node));
            } else {
                tolerance.has_hidden_fields = true;
            }
        }
        if behaviour.is_empty() && metadata.defaults.is_empty() {
            return tolerance;
        }
        for place in reader.places() {
            let (name, node, pointer) = (place.name(), place.site.node, pointer(reader, &place));
            if let Some(absent) = metadata.defaults.get(&name) {
                let value = match absent {
                    Absent::Value(value) if reader.invalid_at(node, value).is_none() => Some(value),
                    _ => None,
                };
                tolerance.defaults.insert(pointer.clone(), value.cloned());
            }
            let further = behaviour.get(&name).map(|one| beyond(reader, node, one));
            for of in further.into_iter().flatten() {
                let known = tolerance.also_reads.entry(pointer.clone()).or_default();
                if !known.contains(&of) {
                    known.push(of);
                }
            }
        }
        tolerance
    }

    fn note(&mut self, reader: &Model, sample: &Value) {
        reader.walk(sample, |_, node, alt, value| {
            match alt.map(|alt| &reader.alts(node)[alt]) {
                Some(Alt::Object(object)) => {
                    let absent = object
                        .fields
                        .iter()
                        .filter(|(name, _)| value.get(name).is_none());
                    self.omitted
                        .extend(absent.map(|(_, field)| field.pointer.clone()));
                }
                Some(Alt::Text(_)) if !is_taken(reader, node, value) => {
                    self.misformatted.extend([node])
                }
                _ => {}
            }
        });
    }
}

fn pointer(reader: &Model, place: &Place) -> String {
    let field = match place.owner(reader) {
        Some(Alt::Object(object)) => object.fields.get(&split_last(&place.path).1),
        _ => None,
    };
    let own = &reader.nodes[place.site.node].pointer;
    field.map_or(own, |field| &field.pointer).clone()
}

/// A type for each value that the code reads and the schema refuses.
fn beyond(reader: &Model, node: Id, record: &Record) -> Vec<Type> {
    let listed = record.listed();
    let read = listed.filter(|(_, outcome)| *outcome != Outcome::Refused);
    let mut values: Vec<Value> = read.map(|(value, _)| value.clone()).collect();
    if record.strings == Some(Rest::Replaced) {
        values.push("any other text".into());
    }
    if record.numbers == Some(Rest::Replaced) {
        values.extend([json!(i64::MIN), json!(u64::MAX), json!(0.5)]);
    }
    for edge in record.range.iter().flat_map(|range| [range.min, range.max]) {
        values.extend(serde_json::Number::from_i128(edge).map(Value::Number));
    }
    values.retain(|value| !is_taken(reader, node, value));
    let kind = |value: &Value| match value {
        Value::Null => Type::Null,
        Value::Bool(_) => Type::Bool,
        Value::Number(number) if number.is_f64() => Type::Float {
            min: None,
            max: None,
        },
        Value::Number(_) => Type::Integer(Integers::ALL.into()),
        Value::String(_) => {
            let known = PATTERNS
                .iter()
                .find(|(format, _)| *format != "uri" && VALIDATORS[format].is_valid(value));
            Type::Text {
                format: known.map(|(format, _)| (*format).to_owned()),
                pattern: known.map(|(_, pattern)| pattern.as_str()),
                length: Length::default(),
                is_native: false,
            }
        }
        Value::Array(_) | Value::Object(_) => Type::Unknown,
    };
    // A float would round an integer, so it is tried last.
    values.sort_by_key(Value::is_f64);
    values.iter().map(kind).collect()
}

fn is_taken(reader: &Model, node: Id, value: &Value) -> bool {
    reader.alts(node).iter().any(|alt| {
        let validator = match alt {
            Alt::Text(text) => text.format.as_deref().and_then(|name| VALIDATORS.get(name)),
            _ => None,
        };
        reader.fits(alt, value) && validator.is_none_or(|format| format.is_valid(value))
    })
}
