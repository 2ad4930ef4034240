//! Splits `#[outbox(…)]` into items, and reports the unknown, misplaced and repeated ones.

use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::parse::{Parse, Parser};
use syn::{Attribute, Meta};

use crate::errors::Errors;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Struct,
    Field,
    Set,
    Variant,
}

/// Every attribute, where it goes, and how it is written.
const FORMS: &[(&str, Place, &str)] = &[
    ("name", Place::Struct, "name = \"OrderPlaced\""),
    ("version", Place::Struct, "version = 2"),
    ("aggregate", Place::Struct, "aggregate = \"order\""),
    ("upcast_from", Place::Struct, "upcast_from = OrderPlacedV1"),
    ("downcast_to", Place::Struct, "downcast_to = OrderPlacedV1"),
    ("oldest", Place::Struct, "oldest"),
    ("decode_only", Place::Struct, "decode_only"),
    ("unordered", Place::Struct, "unordered"),
    ("unstable", Place::Struct, "unstable"),
    (
        "compatibility",
        Place::Struct,
        "compatibility = \"backward\"",
    ),
    ("payload_limit", Place::Struct, "payload_limit = 4_000_000"),
    ("key", Place::Struct, "key = customer.id"),
    ("crate", Place::Struct, "crate = my_facade::outbox_runtime"),
    ("key", Place::Field, "key"),
    ("id", Place::Field, "id"),
    ("occurred_at", Place::Field, "occurred_at"),
    ("versions", Place::Set, "versions"),
    ("crate", Place::Set, "crate = my_facade::outbox_runtime"),
];

/// The attributes on one struct, enum, field or variant.
#[derive(Default)]
pub struct Attrs {
    items: Vec<Item>,
    /// What the user tried to write, well or not. A rule that misses one of these keeps quiet.
    attempted: Vec<&'static str>,
}

struct Item {
    name: Ident,
    form: &'static str,
    rest: Vec<TokenTree>,
}

impl Attrs {
    pub fn read(attrs: &[Attribute], place: Place, errors: &mut Errors) -> Self {
        let mut read = Self::default();
        for attr in attrs.iter().filter(|attr| attr.path().is_ident("outbox")) {
            let Meta::List(list) = &attr.meta else {
                errors.at(
                    attr,
                    "write the settings in brackets, as in `#[outbox(key)]`",
                );
                read.attempted.push("key");
                continue;
            };
            for tokens in split_at_commas(list.tokens.clone()) {
                read.add(&tokens, place, errors);
            }
        }
        read
    }

    pub fn attempted(&self, name: &str) -> bool {
        self.attempted.contains(&name)
    }

    pub fn flag(&self, name: &str, errors: &mut Errors) -> Option<Ident> {
        let item = self.items.iter().find(|item| item.name == name)?;
        if !item.rest.is_empty() {
            let message = format!(
                "`{name}` takes no value here: write `#[outbox({})]`",
                item.form
            );
            errors.at(&item.name, message);
        }
        Some(item.name.clone())
    }

    pub fn value<T: Parse>(&self, name: &str, errors: &mut Errors) -> Option<T> {
        self.values(name, T::parse, errors).pop()
    }

    pub fn values<T>(
        &self,
        name: &str,
        parser: impl Parser<Output = T> + Copy,
        errors: &mut Errors,
    ) -> Vec<T> {
        let mut values = Vec::new();
        for item in self.items.iter().filter(|item| item.name == name) {
            let message = format!("write `{name}` in this form: `#[outbox({})]`", item.form);
            match item.rest.as_slice() {
                [TokenTree::Punct(equals), value @ ..]
                    if equals.as_char() == '=' && !value.is_empty() =>
                {
                    let value: TokenStream = value.iter().cloned().collect();
                    match parser.parse2(value.clone()) {
                        Ok(parsed) => values.push(parsed),
                        Err(_) => errors.at(value, message),
                    }
                }
                _ => errors.at(&item.name, message),
            }
        }
        values
    }

    fn add(&mut self, tokens: &[TokenTree], place: Place, errors: &mut Errors) {
        let [TokenTree::Ident(name), rest @ ..] = tokens else {
            return errors.at(
                &tokens[0],
                format!("expected an attribute's name; {}", choices(place)),
            );
        };
        let named = || FORMS.iter().filter(|(known, ..)| name == known);
        if let Some(&(known, _, form)) = named().find(|(_, allowed, _)| *allowed == place) {
            let repeatable = known == "key" && place == Place::Struct;
            if !repeatable && self.items.iter().any(|item| item.name == known) {
                return errors.at(name, format!("`{name}` is given twice: remove one"));
            }
            self.attempted.push(known);
            self.items.push(Item {
                name: name.clone(),
                form,
                rest: rest.to_vec(),
            });
        } else if let Some(&(known, home, form)) = named().next() {
            self.attempted.push(known);
            let home = match home {
                Place::Field => "a field of the event",
                Place::Set => "the set's enum",
                Place::Struct | Place::Variant => "the event's struct",
            };
            errors.at(
                name,
                format!("`{name}` does not go here: put `#[outbox({form})]` on {home}"),
            );
        } else if let Some(known) = nearest(&name.to_string()) {
            self.attempted.push(known);
            errors.at(
                name,
                format!("unknown attribute `{name}`: did you mean `{known}`?"),
            );
        } else {
            errors.at(
                name,
                format!("unknown attribute `{name}`; {}", choices(place)),
            );
        }
    }
}

/// The non-empty runs of tokens between commas.
pub fn split_at_commas(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens
        .split(|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ','))
        .filter(|run| !run.is_empty())
        .map(<[_]>::to_vec)
        .collect()
}

fn choices(place: Place) -> String {
    let names: Vec<_> = FORMS
        .iter()
        .filter(|form| form.1 == place)
        .map(|form| format!("`{}`", form.0))
        .collect();
    if names.is_empty() {
        "a variant takes none, so remove it".to_owned()
    } else {
        format!("here you can write {}", names.join(", "))
    }
}

/// The attribute with nearly the same letters as `typo`, or that `typo` begins or ends.
fn nearest(typo: &str) -> Option<&'static str> {
    let unmatched = |known: &str| {
        let mut left: Vec<char> = known.chars().collect();
        let extra = typo.chars().filter(|letter| {
            left.iter()
                .position(|known| known == letter)
                .map(|at| left.remove(at))
                .is_none()
        });
        extra.count() + left.len()
    };
    FORMS.iter().map(|form| form.0).find(|known| {
        unmatched(known) <= known.len().div_ceil(4).min(2)
            || (typo.len() > 3 && known.starts_with(typo))
            || typo.ends_with(&format!("_{known}"))
    })
}
