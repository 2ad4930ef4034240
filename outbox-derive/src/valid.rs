//! The rules that need no type information, one function each.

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
    let not_a_struct = "an event is a struct with named fields: write one struct for each event, and \
                        group them in an enum with `#[derive(EventSet)]`";
    match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Named(_)) => {}
        Data::Struct(_) => errors.at(
            &input.ident,
            "an event needs named fields, so that it can gain more: write `{ #[outbox(key)] id: …, … }`",
        ),
        Data::Enum(data) => errors.at(data.enum_token, not_a_struct),
        Data::Union(data) => errors.at(data.union_token, not_a_struct),
    }
    if !input.generics.params.is_empty() {
        errors.at(
            &input.generics,
            "an event has one schema, so it cannot be generic or borrow: use concrete, owned types",
        );
    }
}
