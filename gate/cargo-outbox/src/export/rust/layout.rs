//! Which of serde's forms reads a type, and where it needs a `Box`.

use std::collections::{HashMap, HashSet};

use crate::export::types::{
    Body, Branch, Definition, Enum, Field, Guard, Rest, Struct, Type, Variant,
};

pub struct Types<'a> {
    pub definitions: HashMap<&'a str, &'a Definition>,
    /// The types inside an untagged enum, whose formats must be checked for serde to choose the right variant.
    pub contested: HashSet<&'a str>,
}

/// The form of a union without its null.
pub enum Choice<'a> {
    Personal(&'a Type),
    Decimal,
    /// The unit variants, and each other variant as the one field of its wrapper.
    External(Enum, Vec<(&'a Field, &'a str)>),
    /// The tag's field, and each variant with its struct. The last may be the catch-all.
    Internal(&'a str, Vec<(&'a Variant, &'a Struct, &'a str)>, bool),
    Untagged,
}

impl<'a> Types<'a> {
    pub fn new(all: impl Iterator<Item = &'a Definition>) -> Self {
        let definitions = all.map(|one| (one.name.as_str(), one)).collect();
        let mut types = Self {
            definitions,
            contested: HashSet::new(),
        };
        let mut pending: Vec<_> = types
            .definitions
            .values()
            .flat_map(|one| held(&one.body))
            .map(|of| (of, false))
            .collect();
        while let Some((of, is_contested)) = pending.pop() {
            match of {
                Type::Named(name) if is_contested && types.contested.insert(name) => {
                    pending
                        .extend(held(&types.definitions[name.as_str()].body).map(|of| (of, true)));
                }
                Type::Union(branches) => {
                    let is_contested = is_contested || types.is_contest(&values(branches));
                    pending.extend(branches.iter().map(|branch| (&branch.of, is_contested)));
                }
                Type::List(inner, _) | Type::Map { value: inner, .. } => {
                    pending.push((inner, is_contested))
                }
                Type::Tuple(items) => pending.extend(items.iter().map(|item| (item, is_contested))),
                _ => {}
            }
        }
        types
    }

    /// Whether it is an untagged enum in which the wrong variant could drop data.
    pub fn is_contest(&self, branches: &[&'a Branch]) -> bool {
        let composite = branches.iter().filter(|branch| {
            matches!(
                branch.of,
                Type::Named(_) | Type::List(..) | Type::Tuple(_) | Type::Map { .. }
            )
        });
        composite.count() > 1 && matches!(self.choice(branches), Choice::Untagged)
    }

    /// The definition behind any aliases of names.
    pub fn resolve(&self, name: &str) -> &'a Definition {
        let mut definition = self.definitions[name];
        // Only a hand-written schema could go round in a circle.
        for _ in 0..self.definitions.len() {
            match &definition.body {
                Body::Alias {
                    of: Type::Named(next),
                    ..
                } => definition = self.definitions[next.as_str()],
                _ => break,
            }
        }
        definition
    }

    pub fn struct_of(&self, of: &Type) -> Option<(&'a Struct, &'a str)> {
        let Type::Named(name) = of else { return None };
        match self.resolve(name) {
            Definition {
                body: Body::Struct(body),
                doc,
                ..
            } => Some((body, doc)),
            _ => None,
        }
    }

    pub fn choice(&self, branches: &[&'a Branch]) -> Choice<'a> {
        let personal = branches
            .iter()
            .filter_map(|branch| self.struct_of(&branch.of))
            .find(|(body, _)| body.is_personal);
        let is_number =
            |branch: &&Branch| matches!(branch.of, Type::Float { .. } | Type::Integer(_));
        match (personal, branches) {
            (Some((plain, _)), _) => Choice::Personal(&plain.fields[0].of),
            (None, [text, rest @ ..])
                if text.of.has_format("decimal") && rest.iter().all(is_number) =>
            {
                Choice::Decimal
            }
            _ => self
                .external(branches)
                .or_else(|| self.internal(branches))
                .unwrap_or(Choice::Untagged),
        }
    }

    fn external(&self, branches: &[&'a Branch]) -> Option<Choice<'a>> {
        let (mut units, mut wrappers) = (None, Vec::new());
        for Branch { of, .. } in branches {
            match (of, self.struct_of(of)) {
                (Type::Enum(own), _) if units.is_none() => units = Some(own.clone()),
                (
                    _,
                    Some((
                        Struct {
                            fields,
                            rest: Rest::Refused,
                            ..
                        },
                        doc,
                    )),
                ) if fields.len() == 1 && fields[0].is_required() => {
                    wrappers.push((&fields[0], doc));
                }
                _ => return None,
            }
        }
        let units = units.unwrap_or_default();
        let names = units
            .variants
            .iter()
            .map(|unit| &unit.name)
            .chain(wrappers.iter().map(|(field, _)| &field.name));
        are_distinct(names).then_some(Choice::External(units, wrappers))
    }

    fn internal(&self, branches: &[&'a Branch]) -> Option<Choice<'a>> {
        let (mut tags, mut variants, mut other) = (HashSet::new(), Vec::new(), None);
        for Branch { guards, of } in branches {
            let ([Guard::Is(tag, _) | Guard::IsNot(tag, _)], Some((body, doc))) =
                (&guards[..], self.struct_of(of))
            else {
                return None;
            };
            let Type::Enum(names) = &body.fields.iter().find(|field| field.name == *tag)?.of else {
                return None;
            };
            tags.insert(tag.as_str());
            match (&names.variants[..], &names.other) {
                ([name], None) => variants.push((name, body, doc)),
                ([name], Some(_)) if other.is_none() => other = Some((name, body, doc)),
                _ => return None,
            }
        }
        let has_other = other.is_some();
        variants.extend(other);
        let tag = tags.iter().next().copied().filter(|_| tags.len() == 1)?;
        are_distinct(variants.iter().map(|(variant, ..)| &variant.name))
            .then_some(Choice::Internal(tag, variants, has_other))
    }

    /// The fields that every variant has alike, as when an enum is flattened into a struct.
    pub fn common_fields(&self, branches: &[&'a Branch]) -> Vec<&'a Field> {
        let is_open = |body: &&Struct| matches!(body.rest, Rest::Ignored);
        let bodies: Option<Vec<_>> = branches
            .iter()
            .map(|branch| Some(self.struct_of(&branch.of)?.0).filter(is_open))
            .collect();
        let Some([first, others @ ..]) = bodies.as_deref() else {
            return Vec::new();
        };
        let has = |body: &&Struct, field: &Field| {
            body.fields.iter().any(|own| {
                (&own.name, &own.of, &own.absence) == (&field.name, &field.of, &field.absence)
            })
        };
        first
            .fields
            .iter()
            .filter(|field| others.iter().all(|body| has(body, field)))
            .collect()
    }

    /// Whether a value of `name` holds one of `owner` with no list or map between them.
    pub fn holds_inline(&self, name: &'a str, owner: &str) -> bool {
        let (mut seen, mut pending) = (
            HashSet::from([name]),
            held(&self.definitions[name].body).collect::<Vec<_>>(),
        );
        while let Some(of) = pending.pop() {
            match of {
                Type::Named(name) if seen.insert(name) => {
                    pending.extend(held(&self.definitions[name.as_str()].body))
                }
                Type::Tuple(items) => pending.extend(items),
                Type::Union(branches) => pending.extend(branches.iter().map(|branch| &branch.of)),
                _ => {}
            }
        }
        seen.contains(owner)
    }
}

/// The branches that are not null.
pub fn values(branches: &[Branch]) -> Vec<&Branch> {
    branches
        .iter()
        .filter(|branch| branch.of != Type::Null)
        .collect()
}

fn held(body: &Body) -> impl Iterator<Item = &Type> {
    let (fields, further) = match body {
        Body::Alias { of, .. } => (&[][..], Some(of)),
        Body::Struct(Struct {
            fields,
            rest: Rest::Kept(of),
            ..
        }) => (&fields[..], Some(of)),
        Body::Struct(Struct { fields, .. }) => (&fields[..], None),
    };
    fields.iter().map(|field| &field.of).chain(further)
}

fn are_distinct<'a>(mut names: impl Iterator<Item = &'a String>) -> bool {
    let mut seen = HashSet::new();
    names.all(|name| seen.insert(name))
}
