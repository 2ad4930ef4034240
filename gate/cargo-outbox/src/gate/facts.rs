//! What a contract says of one place, as short phrases that can be compared.
//!
//! Waivers store these phrases, so rewording one makes its waivers miss.

use std::collections::BTreeSet;

use outbox_contract::contract::Sides;
use outbox_contract::json::{compact, split_last};
use outbox_contract::shape::{Alt, Field, Id, Label, Model, Object};

/// The tagged variants that lead to the place, and what holds there.
pub type Fact = (String, String);

/// One of the places that a path leads to. It leads to several when variants have fields of one name.
#[derive(Clone)]
pub struct Place<'m> {
    variant: String,
    pub node: Id,
    /// The last field on the way.
    pub field: Option<&'m Field>,
}

pub fn at(sides: &Sides, path: &str) -> BTreeSet<Fact> {
    let (written, read) = (places(&sides.writer, path), places(&sides.reader, path));
    let values = |model, places: &[Place]| -> BTreeSet<Fact> {
        let of = |place: &Place| {
            let variant = place.variant.clone();
            let phrases = values(model, place.node).into_iter();
            phrases.map(move |phrase| (variant.clone(), phrase))
        };
        places.iter().flat_map(of).collect()
    };
    let (writes, reads) = (
        values(&sides.writer, &written),
        values(&sides.reader, &read),
    );
    let mut facts: BTreeSet<_> = writes.intersection(&reads).cloned().collect();
    for (verb, own, other) in [("writes", &writes, &reads), ("reads", &reads, &writes)] {
        let alone = own.difference(other);
        facts.extend(alone.map(|(variant, phrase)| (variant.clone(), format!("{verb} {phrase}"))));
    }
    for place in written {
        if place.own_field().is_some_and(|field| !field.required) {
            facts.insert((place.variant, "may be left out".to_owned()));
        }
    }
    for place in read {
        if let Some(field) = place.own_field() {
            let aliases = field.aliases.iter().map(|alias| format!("alias `{alias}`"));
            let phrases = aliases.chain(field.required.then(|| "required".to_owned()));
            facts.extend(phrases.map(|phrase| (place.variant.clone(), phrase)));
        }
    }
    facts
}

/// The values of a place, without what is inside them.
pub fn values(model: &Model, node: Id) -> BTreeSet<String> {
    let alts = model.alts(node);
    let objects = alts.iter().filter(|alt| matches!(alt, Alt::Object(_)));
    let several = objects.count() > 1;
    let phrases = |alt: &Alt| {
        let phrase = match alt {
            Alt::Any => "any JSON value".to_owned(),
            Alt::Null => "null".to_owned(),
            Alt::Bool => "a boolean".to_owned(),
            Alt::Integer(integers) => integers.to_string(),
            Alt::Float(floats) => floats.to_string(),
            Alt::Text(text) => text.to_string(),
            Alt::Const(value, _) => value.as_str().map_or_else(
                || format!("the value {}", compact(value)),
                |name| format!("the variant `{name}`"),
            ),
            Alt::Other => "a catch-all variant".to_owned(),
            Alt::List(list) => {
                let kind = if list.unique { "a set" } else { "a list" };
                match (list.min, list.max) {
                    (0, u64::MAX) => kind.to_owned(),
                    (min, u64::MAX) => format!("{kind} of at least {min}"),
                    (min, max) if min == max => format!("{kind} of {min}"),
                    (min, max) => format!("{kind} of {min} to {max}"),
                }
            }
            Alt::Object(object) => return object_values(model, alt, object, several),
        };
        vec![phrase]
    };
    let constraints = model.nodes[node].constraints.iter();
    alts.iter()
        .flat_map(phrases)
        .chain(constraints.map(|rule| format!("the constraint `{}`", compact(rule))))
        .collect()
}

/// A path may have `*`, or a real index or key, for an item or an entry.
pub fn places<'m>(model: &'m Model, path: &str) -> Vec<Place<'m>> {
    let mut places = vec![Place {
        variant: String::new(),
        node: model.root,
        field: None,
    }];
    for step in path.split('/').skip(1) {
        let name = split_last(&format!("/{step}")).1;
        let mut seen = BTreeSet::new();
        places = places
            .iter()
            .flat_map(|place| model.alts(place.node).iter().map(move |alt| (place, alt)))
            .filter_map(|(place, alt)| place.inside(model, alt, &name))
            .filter(|place| seen.insert((place.node, place.field.map(|field| &field.pointer))))
            .collect();
    }
    places
}

/// The names in an object's tags, or nothing for a struct.
pub fn variant_of(model: &Model, object: &Object) -> String {
    let names: Vec<_> = model.tags(object).map(|(_, name)| name).collect();
    names.join(" ")
}

impl<'m> Place<'m> {
    fn own_field(&self) -> Option<&'m Field> {
        self.field.filter(|field| field.node == self.node)
    }

    fn inside(&self, model: &'m Model, alt: &'m Alt, name: &str) -> Option<Self> {
        match alt {
            Alt::List(list) => Some(Self {
                node: name.parse().map_or(list.rest, |index| list.item(index)),
                ..self.clone()
            }),
            Alt::Object(object) => {
                let field = object.reader_of(name).map(|(_, field)| field);
                let any_entry = object.entries.first().filter(|_| name == "*");
                let variant = format!("{} {}", self.variant, variant_of(model, object));
                Some(Self {
                    variant: variant.trim().to_owned(),
                    node: object.place_of(name).or(any_entry.map(|entry| entry.1))?,
                    field: field.or(self.field),
                })
            }
            _ => None,
        }
    }
}

fn object_values(model: &Model, alt: &Alt, object: &Object, several: bool) -> Vec<String> {
    let mut phrases: Vec<_> = match model.label(alt) {
        Some(Label::Wrapper(name)) => return vec![format!("the variant `{name}` with data")],
        Some(_) => model
            .tags(object)
            .map(|(tag, name)| format!("the variant `{name}` under `{tag}`"))
            .collect(),
        None if object.fields.is_empty() && !object.entries.is_empty() => Vec::new(),
        None if several => {
            let names: Vec<_> = object.fields.keys().map(String::as_str).collect();
            vec![format!("a struct of `{}`", names.join(", "))]
        }
        None => vec!["a struct".to_owned()],
    };
    let entries = object.entries.iter();
    phrases.extend(entries.map(|(keys, _)| format!("a map keyed by {keys}")));
    if object.closed.is_some() {
        phrases.push("a ban on unknown fields".to_owned());
    }
    phrases
}
