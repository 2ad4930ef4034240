//! Every path through a payload. An adapter belongs to a field, so one type may behave differently on each.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;

use serde_json::Value;

use super::instance::{Site, Slot, slots};
use super::model::Model;
use super::node::{Alt, Id, Object};

/// The nearest ones are taken.
const MAX_PLACES: usize = 2000;

pub struct Place {
    pub site: Site,
    /// `*` stands for any item or entry.
    pub path: String,
    /// Whether it is a field that the schema lets be absent.
    pub optional: bool,
    /// Whether the path goes through a field that several untagged variants have, each with its own type.
    pub contested: bool,
    /// The variants that the path goes through without showing it, by the path of each tag.
    variants: BTreeMap<String, String>,
}

impl Place {
    /// The path, and each variant that it goes through, as in `/payment/last4 (Card)`.
    pub fn name(&self) -> String {
        let mut name = self.path.clone();
        for variant in self.variants.values() {
            let _ = write!(name, " ({variant})");
        }
        name
    }

    /// The place and the alternative of the struct that has it as a field.
    pub fn holder(&self) -> Option<(Id, usize)> {
        match self.site.trail.last()? {
            (node, alt, Slot::Field(_)) => Some((*node, *alt)),
            _ => None,
        }
    }

    /// The list or the object that holds the place.
    pub fn owner<'m>(&self, model: &'m Model) -> Option<&'m Alt> {
        let (node, alt, _) = self.site.trail.last()?;
        model.alts(*node).get(*alt)
    }

    /// Whether one payload could have both places.
    pub fn coexists_with(&self, other: &Self) -> bool {
        self.variants
            .iter()
            .all(|(tag, variant)| other.variants.get(tag).is_none_or(|other| other == variant))
    }
}

impl Model {
    /// Nearest first, without the root, the tags, and the fields of untagged variants that nothing tells apart.
    pub fn places(&self) -> Vec<Place> {
        let root = Place {
            site: Site {
                node: self.root,
                trail: Vec::new(),
            },
            path: String::new(),
            optional: false,
            contested: false,
            variants: BTreeMap::new(),
        };
        let mut pending = VecDeque::from(self.places_in(&root));
        let mut places = Vec::new();
        while let Some(place) = pending.pop_front() {
            let recurs = place
                .site
                .trail
                .iter()
                .any(|step| step.0 == place.site.node);
            if !recurs && places.len() + pending.len() < MAX_PLACES {
                pending.extend(self.places_in(&place));
            }
            places.push(place);
        }
        places.truncate(MAX_PLACES);
        places
    }

    /// As `embed`, with a value for each optional field of the objects on the way.
    pub fn embed_among_all(&self, site: &Site, value: Value) -> Option<Value> {
        site.trail
            .iter()
            .rev()
            .try_fold(value, |value, (node, alt, slot)| {
                let mut outer = self.wrap(*node, *alt, slot, value)?;
                if let (Alt::Object(object), Value::Object(members)) =
                    (&self.alts(*node)[*alt], &mut outer)
                {
                    for (name, field) in &object.fields {
                        if !members.contains_key(name) {
                            members.extend(
                                self.non_null_instance(field.node)
                                    .map(|value| (name.clone(), value)),
                            );
                        }
                    }
                }
                Some(outer)
            })
    }

    /// The place of this model that holds the value at `path` of the payload.
    pub fn node_at(&self, payload: &Value, path: &str) -> Option<Id> {
        let mut found = None;
        self.walk(payload, |at, node, _, _| {
            if at == path {
                found = Some(node);
            }
        });
        found
    }

    /// Tells a variant from the others that have its field `name`: by its required fields, or else by that field's type.
    fn untagged_name(&self, alts: &[Alt], own: &Object, name: &str) -> Option<String> {
        let node = own.fields.get(name)?.node;
        let required = |object: &Object| {
            let fields = object.fields.iter().filter(|(_, field)| field.required);
            fields
                .map(|(name, _)| name.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let rivals: Vec<_> = alts
            .iter()
            .filter_map(|alt| match alt {
                Alt::Object(other)
                    if other.fields.get(name)?.node != node
                        && self.tags(other).eq(self.tags(own)) =>
                {
                    Some(required(other))
                }
                _ => None,
            })
            .collect();
        let fields = required(own);
        (!rivals.is_empty()).then(|| {
            if rivals.contains(&fields) {
                self.describe(node)
            } else {
                format!("with {fields}")
            }
        })
    }

    fn places_in(&self, outer: &Place) -> Vec<Place> {
        let alts = self.alts(outer.site.node);
        let mut places: BTreeMap<String, Option<Place>> = BTreeMap::new();
        for (index, alt) in alts.iter().enumerate() {
            for (slot, node) in slots(alt) {
                let step = match (alt, &slot) {
                    (Alt::List(list), Slot::Item(index)) if *index < list.prefix.len() => {
                        slot.step()
                    }
                    (_, Slot::Field(_)) => slot.step(),
                    _ => "/*".to_owned(),
                };
                let (mut variants, mut optional) = (outer.variants.clone(), false);
                let mut contested = outer.contested;
                if let (Alt::Object(object), Slot::Field(name)) = (alt, &slot) {
                    if self.tags(object).any(|(tag, _)| tag == name) {
                        continue;
                    }
                    optional = !object.fields[name].required;
                    let shares = |other: &Alt| matches!(other, Alt::Object(other) if other.fields.get(name).is_some_and(|field| field.node == node));
                    if alts.len() == 1 || !alts.iter().all(shares) {
                        variants.extend(self.tags(object).map(|(tag, variant)| {
                            (format!("{}/{tag}", outer.path), variant.to_owned())
                        }));
                    }
                    if let Some(variant) = self.untagged_name(alts, object, name) {
                        variants.insert(outer.path.clone(), variant);
                        contested = true;
                    }
                }
                let trail = [
                    outer.site.trail.as_slice(),
                    &[(outer.site.node, index, slot)],
                ]
                .concat();
                let place = Place {
                    site: Site { node, trail },
                    path: format!("{}{step}", outer.path),
                    optional,
                    contested,
                    variants,
                };
                places
                    .entry(place.name())
                    .and_modify(|known| drop(known.take_if(|known| known.site.node != node)))
                    .or_insert(Some(place));
            }
        }
        places.into_values().flatten().collect()
    }
}
