//! Writes the structs and enums that the events reach.

use std::collections::{BTreeSet, HashSet, VecDeque};

use outbox_contract::json::compact;
use outbox_contract::shape::INTEGER_FORMATS;
use serde_json::Value;

use super::layout::{Choice, Types, values};
use super::text::{field_names, heading, indented, renaming, variant_names};
use crate::export::catalogue::Version;
use crate::export::names::{Scope, pascal_case, snake_case};
use crate::export::types::{
    Absence, Body, Bounds, Branch, Definition, Enum, Field, Rest, Struct, Type,
};

const DERIVES: &str = "Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema";
/// The standard library's traits end there.
const LONGEST_TUPLE: usize = 12;
const VALUE: &str = "serde_json::Value";

pub struct Items<'a> {
    types: &'a Types<'a>,
    scope: Scope,
    reached: HashSet<&'a str>,
    pending: VecDeque<&'a Definition>,
    pub written: Vec<String>,
    pub crates: BTreeSet<&'static str>,
    pub uses_decimal: bool,
}

/// Where a type is spelt.
#[derive(Clone, Copy)]
struct Place<'p> {
    /// The name for an enum that has none.
    hint: &'p str,
    /// The definition that holds the value itself, and not in a list or a map.
    owner: Option<&'p str>,
    is_contested: bool,
}

/// What stands in a struct after its own fields.
enum Flattened<'a> {
    Nothing,
    Entries(&'a Type),
    /// The field's name and type.
    Part(&'static str, String),
}

impl<'a> Items<'a> {
    pub fn new(types: &'a Types<'a>) -> Self {
        let mut scope = Scope::default();
        types
            .definitions
            .keys()
            .for_each(|name| drop(scope.claim(name)));
        Self {
            types,
            scope,
            reached: HashSet::new(),
            pending: VecDeque::new(),
            written: Vec::new(),
            crates: BTreeSet::from(["outbox-runtime", "schemars", "serde"]),
            uses_decimal: false,
        }
    }

    pub fn claim(&mut self, wanted: &str) -> String {
        self.scope.claim(wanted)
    }

    /// Writes a version's struct, and the types that it is the first to reach.
    pub fn event(
        &mut self,
        Version {
            metadata,
            root,
            doc,
            ..
        }: &Version,
    ) {
        let (definition, slot) = (self.types.definitions[root.as_str()], self.reserve());
        let place = self.place_of(definition);
        self.reached.insert(&definition.name);
        let (fields, flattened) = match &definition.body {
            Body::Struct(body) => parts(body, &[]),
            Body::Alias {
                of: Type::Union(branches),
                ..
            } if values(branches).len() > 1 => self.hoisted(&values(branches), place),
            Body::Alias { of, .. } => (Vec::new(), Flattened::Part("data", self.spell(of, place))),
        };
        let keys: Option<String> = metadata
            .key
            .iter()
            .map(|pointer| Some(format!(", key = {}", self.key_path(&fields, pointer)?)))
            .collect();
        let marks = format!(
            "#[outbox(name = {:?}, version = {}, aggregate = {:?}, decode_only{}{})]",
            metadata.name,
            metadata.version,
            metadata.aggregate,
            if metadata.version > 1 { ", oldest" } else { "" },
            keys.unwrap_or_default()
        );
        let members = self.members(&fields, flattened, "pub ", place);
        self.written[slot] = format!(
            "{}#[derive({DERIVES}, OutboxEvent)]\n{marks}\npub struct {root} {{\n{members}}}",
            heading(doc, &[])
        );
        while let Some(definition) = self.pending.pop_front() {
            self.define(definition);
        }
    }

    /// `None` unless the pointer leads through structs to a string or an integer.
    fn key_path(&self, fields: &[&Field], pointer: &str) -> Option<String> {
        let steps = pointer.strip_prefix('/')?;
        let (step, rest) = steps.split_at(steps.find('/').unwrap_or(steps.len()));
        let names = field_names(fields.iter().map(|field| field.name.as_str()));
        let (field, name) = fields
            .iter()
            .zip(names)
            .find(|(field, _)| field.name == step && field.is_required())?;
        let of = match &field.of {
            Type::Named(inner) => match &self.types.resolve(inner).body {
                Body::Alias { of, .. } => of,
                Body::Struct(body) => {
                    return Some(format!(
                        "{name}.{}",
                        self.key_path(&Vec::from_iter(&body.fields), rest)?
                    ));
                }
            },
            of => of,
        };
        (rest.is_empty() && matches!(of, Type::Text { .. } | Type::Integer(_) | Type::Enum(_)))
            .then_some(name)
    }

    fn define(&mut self, definition: &'a Definition) {
        let (Definition { name, doc, body }, place, slot) =
            (definition, self.place_of(definition), self.reserve());
        self.written[slot] = match body {
            Body::Struct(body) => {
                let closed = Vec::from_iter(
                    matches!(body.rest, Rest::Refused).then(|| "deny_unknown_fields".to_owned()),
                );
                let (fields, flattened) = parts(body, &[]);
                item(
                    doc,
                    &closed,
                    "struct",
                    name,
                    &self.members(&fields, flattened, "pub ", place),
                )
            }
            Body::Alias {
                of: Type::Enum(units),
                ..
            } => item(doc, &[], "enum", name, &self.external(units, &[], place)),
            Body::Alias {
                of: Type::Union(branches),
                ..
            } if self.is_enum(branches) => self.enumeration(doc, &values(branches), &[], place),
            // An alias cannot name itself.
            Body::Alias {
                of,
                is_recursive: true,
            } => format!(
                "{}#[derive({DERIVES})]\npub struct {name}(pub {});",
                heading(doc, &[]),
                self.spell(of, place)
            ),
            Body::Alias { of, .. } => format!(
                "{}pub type {name} = {};",
                heading(doc, &[]),
                self.spell(
                    of,
                    Place {
                        owner: None,
                        ..place
                    }
                )
            ),
        };
    }

    fn is_enum(&self, branches: &'a [Branch]) -> bool {
        let is_scalar = |branch: &Branch| {
            matches!(
                branch.of,
                Type::Text { .. } | Type::Integer(_) | Type::Constant(_)
            )
        };
        branches.len() == values(branches).len()
            && !branches.iter().all(is_scalar)
            && !matches!(
                self.types.choice(&values(branches)),
                Choice::Personal(_) | Choice::Decimal
            )
    }

    fn spell(&mut self, of: &'a Type, place: Place) -> String {
        let inside = Place {
            owner: None,
            ..place
        };
        match of {
            Type::Null => "()".to_owned(),
            Type::Bool | Type::Constant(Value::Bool(_)) => "bool".to_owned(),
            Type::Constant(_) => "i64".to_owned(),
            Type::Integer(bounds) => integer(*bounds).to_owned(),
            Type::Float { .. } => "f64".to_owned(),
            Type::Text { format, .. } => self
                .text(format.as_deref().filter(|_| place.is_contested))
                .to_owned(),
            Type::List(item, _) => format!("Vec<{}>", self.spell(item, inside)),
            Type::Map { value, .. } => format!(
                "std::collections::BTreeMap<String, {}>",
                self.spell(value, inside)
            ),
            Type::Tuple(items) if (1..=LONGEST_TUPLE).contains(&items.len()) => {
                let items: Vec<_> = items.iter().map(|item| self.spell(item, place)).collect();
                format!(
                    "({}{})",
                    items.join(", "),
                    if items.len() == 1 { "," } else { "" }
                )
            }
            Type::Unknown | Type::Tuple(_) => {
                self.crates.insert("serde_json");
                VALUE.to_owned()
            }
            Type::Enum(units) => self.anonymous(place, |this, place| {
                item(
                    "",
                    &[],
                    "enum",
                    place.hint,
                    &this.external(units, &[], place),
                )
            }),
            Type::Union(branches) if values(branches).len() < branches.len() => {
                format!("Option<{}>", self.union(&values(branches), place))
            }
            Type::Union(branches) => self.union(&values(branches), place),
            Type::Named(name) => {
                let definition = self.types.definitions[name.as_str()];
                if self.reached.insert(name) {
                    self.pending.push_back(definition);
                }
                let is_recursive = place
                    .owner
                    .is_some_and(|owner| self.types.holds_inline(name, owner));
                if is_recursive {
                    format!("Box<{name}>")
                } else {
                    name.clone()
                }
            }
        }
    }

    /// Text stays as it was written, unless its format decides between variants.
    fn text(&mut self, format: Option<&str>) -> &'static str {
        const CHRONO: &str = "chrono with `serde` and schemars' `chrono04`";
        let (of, needed) = match format {
            Some("uuid") => ("uuid::Uuid", "uuid with `serde` and schemars' `uuid1`"),
            Some("date") => ("chrono::NaiveDate", CHRONO),
            Some("date-time") => ("chrono::DateTime<chrono::FixedOffset>", CHRONO),
            Some("partial-date-time") => ("chrono::NaiveDateTime", CHRONO),
            Some("partial-time") => ("chrono::NaiveTime", CHRONO),
            Some("ip") => return "std::net::IpAddr",
            Some("ipv4") => return "std::net::Ipv4Addr",
            Some("ipv6") => return "std::net::Ipv6Addr",
            _ => return "String",
        };
        self.crates.insert(needed);
        of
    }

    fn union(&mut self, branches: &[&'a Branch], place: Place) -> String {
        let all = |is_kind: fn(&Type) -> bool| branches.iter().all(|branch| is_kind(&branch.of));
        match (branches, self.types.choice(branches)) {
            ([], _) => "()".to_owned(),
            ([only], _) => self.spell(&only.of, place),
            (_, Choice::Personal(of)) => {
                format!("outbox_runtime::Personal<{}>", self.spell(of, place))
            }
            (_, Choice::Decimal) => {
                self.uses_decimal = true;
                "Decimal".to_owned()
            }
            _ if all(|of| matches!(of, Type::Text { .. })) => "String".to_owned(),
            _ if all(|of| matches!(of, Type::Constant(Value::Number(_)))) => "i64".to_owned(),
            _ => self.anonymous(place, |this, place| {
                this.enumeration("", branches, &[], place)
            }),
        }
    }

    /// The fields that all variants have, and an enum of the variants without them.
    fn hoisted(
        &mut self,
        branches: &[&'a Branch],
        place: Place,
    ) -> (Vec<&'a Field>, Flattened<'a>) {
        let (common, hint) = (
            self.types.common_fields(branches),
            format!("{}Variant", place.hint),
        );
        let variants = self.anonymous(
            Place {
                hint: &hint,
                ..place
            },
            |this, place| this.enumeration("", branches, &common, place),
        );
        (common, Flattened::Part("variant", variants))
    }

    /// An item named by the place's hint. The variants leave out the `hoisted` fields.
    fn enumeration(
        &mut self,
        doc: &str,
        branches: &[&'a Branch],
        hoisted: &[&Field],
        place: Place,
    ) -> String {
        let (attribute, variants) = match self.types.choice(branches) {
            Choice::External(units, wrappers) => (None, self.external(&units, &wrappers, place)),
            // serde's catch-all has no fields, so those that all variants have go into a struct around the enum.
            Choice::Internal(_, variants, true)
                if hoisted.is_empty()
                    && variants
                        .last()
                        .is_some_and(|(_, body, _)| body.fields.len() > 1)
                    && !self.types.common_fields(branches).is_empty() =>
            {
                let (fields, flattened) = self.hoisted(branches, place);
                return item(
                    doc,
                    &[],
                    "struct",
                    place.hint,
                    &self.members(&fields, flattened, "pub ", place),
                );
            }
            Choice::Internal(tag, variants, has_other) => {
                let names =
                    variant_names(variants.iter().map(|(variant, ..)| variant.name.as_str()));
                let mut text = String::new();
                for (index, ((variant, body, doc), name)) in variants.iter().zip(names).enumerate()
                {
                    let (mut fields, mut flattened) = parts(body, hoisted);
                    let mut serde = renaming(&name, &variant.name, &variant.aliases);
                    fields.retain(|field| field.name != tag);
                    if has_other && index + 1 == variants.len() {
                        (fields, flattened) = (Vec::new(), Flattened::Nothing);
                        serde.push("other".to_owned());
                    }
                    let members = self.members(
                        &fields,
                        flattened,
                        "",
                        Place {
                            hint: &format!("{}{name}", place.hint),
                            ..place
                        },
                    );
                    let data = if members.is_empty() {
                        members
                    } else {
                        format!(" {{\n{members}}}")
                    };
                    text += &indented(&format!("{}{name}{data},", heading(doc, &serde)));
                }
                (Some(format!("tag = {tag:?}")), text)
            }
            _ => (
                Some("untagged".to_owned()),
                self.untagged(branches, hoisted, place),
            ),
        };
        item(
            doc,
            &Vec::from_iter(attribute),
            "enum",
            place.hint,
            &variants,
        )
    }

    fn external(&mut self, units: &Enum, wrappers: &[(&'a Field, &str)], place: Place) -> String {
        let all = units
            .variants
            .iter()
            .map(|unit| (&unit.name, &unit.aliases, unit.doc.as_str(), None));
        let mut all: Vec<_> = all
            .chain(
                wrappers
                    .iter()
                    .map(|(field, doc)| (&field.name, &field.aliases, *doc, Some(&field.of))),
            )
            .collect();
        // serde wants the catch-all last.
        all.sort_by_key(|(name, ..)| units.other.as_ref() == Some(name));
        let mut text = String::new();
        for ((wire, aliases, doc, of), name) in all
            .iter()
            .zip(variant_names(all.iter().map(|(name, ..)| name.as_str())))
        {
            let mut serde = renaming(&name, wire, aliases);
            serde.extend(
                (units.other.as_ref() == Some(wire) && of.is_none()).then(|| "other".to_owned()),
            );
            let data = of.map(|of| {
                format!(
                    "({})",
                    self.spell(
                        of,
                        Place {
                            hint: &format!("{}{name}", place.hint),
                            ..place
                        }
                    )
                )
            });
            text += &indented(&format!(
                "{}{name}{},",
                heading(doc, &serde),
                data.unwrap_or_default()
            ));
        }
        text
    }

    fn untagged(&mut self, branches: &[&'a Branch], hoisted: &[&Field], place: Place) -> String {
        let is_contested = place.is_contested || self.types.is_contest(branches);
        let mut text = String::new();
        for (index, Branch { of, .. }) in branches.iter().enumerate() {
            let name = format!("Variant{}", index + 1);
            let hint = format!("{}{name}", place.hint);
            let place = Place {
                hint: &hint,
                is_contested,
                ..place
            };
            let data = match (of, self.types.struct_of(of).filter(|_| !hoisted.is_empty())) {
                (_, Some((body, _))) => {
                    let (fields, flattened) = parts(body, hoisted);
                    format!(" {{\n{}}}", self.members(&fields, flattened, "", place))
                }
                // serde cannot buffer 128 bits, which it would have to do to try the variants.
                (Type::Integer(bounds), _) if integer(*bounds).ends_with("128") => {
                    self.crates.insert("serde_json");
                    "(serde_json::Number)".to_owned()
                }
                _ => format!("({})", self.spell(of, place)),
            };
            text += &indented(&format!("{name}{data},"));
        }
        text
    }

    fn members(
        &mut self,
        fields: &[&'a Field],
        flattened: Flattened<'a>,
        visibility: &str,
        place: Place,
    ) -> String {
        let last = match flattened {
            Flattened::Nothing => None,
            Flattened::Part(name, of) => Some((name, of)),
            Flattened::Entries(of) => {
                let value = self.spell(
                    of,
                    Place {
                        hint: &format!("{}Value", place.hint),
                        owner: None,
                        ..place
                    },
                );
                Some((
                    "rest",
                    format!("std::collections::BTreeMap<String, {value}>"),
                ))
            }
        };
        let names = field_names(
            fields
                .iter()
                .map(|field| field.name.as_str())
                .chain(last.iter().map(|(name, _)| *name)),
        );
        let mut text = String::new();
        for (field, name) in fields.iter().zip(&names) {
            let hint = format!("{}{}", place.hint, pascal_case(&field.name));
            let mut of = self.spell(
                &field.of,
                Place {
                    hint: &hint,
                    ..place
                },
            );
            let serde = [
                renaming(name, &field.name, &field.aliases),
                self.absence(field, &mut of, &hint),
            ]
            .concat();
            text += &indented(&format!(
                "{}{visibility}{name}: {of},",
                heading(&field.doc, &serde)
            ));
        }
        if let Some(((_, of), name)) = last.zip(names.last()) {
            text += &indented(&format!("#[serde(flatten)]\n{visibility}{name}: {of},"));
        }
        text
    }

    /// serde's settings for a field that may be missing. One that a sample lacks is left out again when it is written.
    fn absence(&mut self, field: &Field, of: &mut String, hint: &str) -> Vec<String> {
        let skip = |test: &str| format!("skip_serializing_if = {test:?}");
        let is_option = of.starts_with("Option<");
        match &field.absence {
            Absence::Refused => Vec::new(),
            Absence::Default(Value::Null) if is_option && !field.is_omitted => Vec::new(),
            Absence::Default(Value::Null) | Absence::Kept
                if !field.is_omitted && (is_option || [VALUE, "()"].contains(&of.as_str())) =>
            {
                vec!["default".to_owned()]
            }
            Absence::Default(Value::Null) | Absence::Kept => {
                if !is_option {
                    *of = format!("Option<{of}>");
                }
                vec!["default".to_owned(), skip("Option::is_none")]
            }
            Absence::Default(value) => {
                let (name, literal) = (
                    self.claim(&format!("default_{}", snake_case(hint))),
                    self.literal(value, of),
                );
                self.written
                    .push(format!("fn {name}() -> {of} {{\n    {literal}\n}}"));
                if field.is_omitted {
                    self.written.push(format!(
                        "fn is_{name}(value: &{of}) -> bool {{\n    *value == {name}()\n}}"
                    ));
                }
                [format!("default = {name:?}")]
                    .into_iter()
                    .chain(field.is_omitted.then(|| skip(&format!("is_{name}"))))
                    .collect()
            }
        }
    }

    fn literal(&mut self, value: &Value, of: &str) -> String {
        match value {
            Value::String(text) if of == "String" => format!("{text:?}.to_owned()"),
            Value::Bool(_) if of == "bool" => value.to_string(),
            Value::Number(number)
                if of == "f64" || INTEGER_FORMATS.iter().any(|known| known.1 == of) =>
            {
                format!("{number}{of}")
            }
            _ => {
                self.crates.insert("serde_json");
                format!(
                    "serde_json::from_str({:?}).expect(\"the contract's default fits its type\")",
                    compact(value)
                )
            }
        }
    }

    /// Writes an item for a type that has no name of its own, and gives the name that it gets.
    fn anonymous(
        &mut self,
        place: Place,
        write: impl FnOnce(&mut Self, Place) -> String,
    ) -> String {
        let wanted = if self.types.definitions.contains_key(place.hint) {
            format!("{}Kind", place.hint)
        } else {
            place.hint.to_owned()
        };
        let (name, slot) = (self.claim(&wanted), self.reserve());
        self.written[slot] = write(
            self,
            Place {
                hint: &name,
                ..place
            },
        );
        name
    }

    /// Keeps an item's place ahead of those that it brings.
    fn reserve(&mut self) -> usize {
        self.written.push(String::new());
        self.written.len() - 1
    }

    fn place_of(&self, Definition { name, .. }: &'a Definition) -> Place<'a> {
        Place {
            hint: name,
            owner: Some(name),
            is_contested: self.types.contested.contains(name.as_str()),
        }
    }
}

/// A struct's fields that are not among `hoisted`, and what follows them.
fn parts<'a>(body: &'a Struct, hoisted: &[&Field]) -> (Vec<&'a Field>, Flattened<'a>) {
    let own = body
        .fields
        .iter()
        .filter(|field| hoisted.iter().all(|other| other.name != field.name));
    let rest = if let Rest::Kept(of) = &body.rest {
        Flattened::Entries(of)
    } else {
        Flattened::Nothing
    };
    (own.collect(), rest)
}

fn item(doc: &str, serde: &[String], keyword: &str, name: &str, members: &str) -> String {
    format!(
        "{}#[derive({DERIVES})]\n{}pub {keyword} {name} {{\n{members}}}",
        heading(doc, &[]),
        heading("", serde)
    )
}

/// The smallest type that holds them all.
fn integer(Bounds { min, max, .. }: Bounds) -> &'static str {
    let (min, max) = (min.unwrap_or(i128::MIN), max.unwrap_or(i128::MAX - 1));
    let fitting = INTEGER_FORMATS
        .iter()
        .filter(|known| known.2 <= min && max <= known.3);
    fitting
        .min_by_key(|known| known.3.abs_diff(known.2))
        .map_or("i128", |known| known.1)
}
