//! How the variants of an enum are told apart.

use std::collections::HashMap;

use outbox_contract::shape::{Alt, Field, Id, Label, Model, Object};
use serde_json::Value;

use super::types::{Enum, Guard, Variant, doc};

/// The names that a place may hold.
pub fn units(model: &Model, node: Id) -> Enum {
    let (mut units, mut listed) = (Enum::default(), Vec::new());
    for alt in model.alts(node) {
        let Alt::Const(Value::String(name), at) = alt else {
            continue;
        };
        // An alias follows the names of the schema that has it. Where those are several, it is not known whose it is.
        if at.is_empty() && listed.len() == 1 {
            let own = units.variants.last_mut().into_iter();
            own.for_each(|variant| variant.aliases.push(name.clone()));
            continue;
        } else if !at.is_empty() && listed.last() != Some(&at) {
            listed.clear();
        }
        listed.push(at);
        let schema = model.schema.pointer(at).filter(|_| !at.is_empty());
        let schema = schema.unwrap_or(&Value::Null);
        units.other = units.other.or(schema["x-other"].as_str().map(Into::into));
        units.variants.push(Variant {
            name: name.clone(),
            aliases: Vec::new(),
            doc: schema
                .get("const")
                .map_or_else(String::new, |_| doc(model, at)),
        });
    }
    units
}

/// By the name of each tag's field, the names that the place's variants have there.
pub fn tags_of_all(model: &Model, node: Id) -> HashMap<&str, Vec<String>> {
    let mut all = HashMap::<_, Vec<_>>::new();
    for alt in model.alts(node) {
        if let Alt::Object(object) = alt {
            for (field, _) in model.tags(object) {
                let names = spellings(&units(model, object.fields[field].node));
                all.entry(field).or_default().extend(names);
            }
        }
    }
    all
}

pub fn guards(
    model: &Model,
    node: Id,
    alt: &Alt,
    object: &Object,
    all: &HashMap<&str, Vec<String>>,
) -> Vec<Guard> {
    if let Some(Label::Wrapper(name)) = model.label(alt) {
        let aliases = object.fields[name].aliases.clone();
        return vec![Guard::Has([vec![name.to_owned()], aliases].concat())];
    }
    // Untagged variants are told by their fields before any is read, or nested ones would be read again for each.
    let mut objects = model
        .alts(node)
        .iter()
        .filter(|alt| matches!(alt, Alt::Object(_)));
    if model.label(alt).is_none() && objects.nth(1).is_some() {
        let required = object.fields.iter().filter(|(_, field)| field.required);
        let has = |(name, field): (&String, &Field)| {
            Guard::Has([vec![name.clone()], field.aliases.clone()].concat())
        };
        return required.map(has).collect();
    }
    let guard = |(field, _): (&str, _)| {
        let units = units(model, object.fields[field].node);
        let own = spellings(&units);
        if units.other.is_none() {
            return Guard::Is(field.to_owned(), own);
        }
        let others = all[field].iter().filter(|name| !own.contains(name));
        Guard::IsNot(field.to_owned(), others.cloned().collect())
    };
    model.tags(object).map(guard).collect()
}

fn spellings(units: &Enum) -> Vec<String> {
    units.spellings().map(|(name, _)| name.to_owned()).collect()
}
