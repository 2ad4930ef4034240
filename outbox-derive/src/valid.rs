//! The rules that need no type information, one function each.

use quote::ToTokens;
use syn::{Data, DeriveInput, Fields, LitInt, LitStr};

use crate::errors::Errors;

/// Leaves room for a prefix within Kafka's 249 bytes for a topic and AMQP's 255 for a routing key.
const MAX_NAME_BYTES: usize = 200;

pub fn wire_name(what: &str, name: &LitStr, errors: &mut Errors) {
    let text = name.value();
    let word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    if text.len() > MAX_NAME_BYTES || !text.split('.').all(word) {
        errors.at(
            name,
            format!(
                "brokers would refuse this {what}: write `#[outbox({what} = \"…\")]` with ASCII letters, \
                 digits, `_` and `-`, single dots between them, and at most {MAX_NAME_BYTES} characters"
            ),
        );
    }
}

pub fn version(version: &LitInt, errors: &mut Errors) -> u32 {
    match version.base10_parse::<i32>() {
        Ok(number @ 1..) => number.unsigned_abs(),
        _ => {
            errors.at(
                version,
                format!(
                    "versions run from 1 to {}: write `#[outbox(version = 1)]` for the first",
                    i32::MAX
                ),
            );
            1
        }
    }
}

pub fn compatibility(mode: Option<&LitStr>, errors: &mut Errors) {
    if let Some(mode) = mode
        && !["full", "backward", "forward"].contains(&mode.value().as_str())
    {
        errors.at(
            mode,
            "unknown compatibility: write \"full\", \"backward\" or \"forward\"",
        );
    }
}

pub fn shape(input: &DeriveInput, errors: &mut Errors) {
    let name = &input.ident;
    match &input.data {
        Data::Struct(data) => match &data.fields {
            Fields::Named(_) | Fields::Unit => {}
            Fields::Unnamed(fields) => errors.at(name, match Vec::from_iter(&fields.unnamed)[..] {
                [inner] => format!(
                    "an event needs named fields, so that it can gain more: to wrap a struct, write \
                     `#[outbox(key = inner.id)] struct {name} {{ #[serde(flatten)] inner: {} }}`, and for any other \
                     value `struct {name} {{ #[outbox(key)] id: … }}`",
                    inner.ty.to_token_stream().to_string().replace(' ', "")
                ),
                _ => format!("an event needs named fields, so that it can gain more: write `struct {name} {{ #[outbox(key)] id: …, … }}`"),
            }),
        },
        Data::Enum(data) => errors.at(
            data.enum_token,
            format!(
                "an event is a struct: write one for each variant, and derive `EventSet` on `enum {name} {{ A(A), B(B) }}`; \
                 or, for one event with variants, write `struct Changed {{ #[outbox(key)] id: …, change: {name} }}`"
            ),
        ),
        Data::Union(data) => errors.at(data.union_token, "an event is a struct: write `struct` here"),
    }
    if input.generics.lifetimes().next().is_some() {
        errors.at(
            &input.generics,
            "an event outlives its writer, so it cannot borrow: use owned types, such as `String`",
        );
    } else if !input.generics.params.is_empty() {
        errors.at(
            &input.generics,
            format!(
                "an event has one schema, so it cannot be generic: remove this derive, and write an event for each type, as in \
                 `#[outbox(key = inner.id)] struct Placed {{ #[serde(flatten)] inner: {name}<Order> }}`"
            ),
        );
    }
}
