//! An externally tagged enum that is flattened: each variant looks like a field of the struct round it.

use super::at::At;
use super::mismatch::{Kind, Mismatch};
use crate::json::{child, split_last};
use crate::shape::{Alt, Field, Model, Style};

/// Where the reader misses a field that is one of its variants, says what the writer has in its stead.
pub fn name_cause(at: At, found: &mut Vec<Mismatch>) {
    let known: Vec<_> = at
        .read_alts()
        .iter()
        .flat_map(|alt| variants(at.reader, alt))
        .collect();
    let is_at = |mismatch: &Mismatch, name: &str| mismatch.path == child("", name);
    let Some(missing) = found.iter().position(|mismatch| {
        mismatch.kind == Kind::MissingField && known.iter().any(|name| is_at(mismatch, name))
    }) else {
        return;
    };
    let own = variants(at.writer, at.written_alt());
    let is_unread =
        |mismatch: &Mismatch| matches!(mismatch.kind, Kind::IgnoredField | Kind::UnknownField);
    let unknown = found
        .iter()
        .enumerate()
        .filter(|(_, it)| is_unread(it))
        .find_map(|(index, mismatch)| {
            let name = own
                .iter()
                .find(|name| !known.contains(name) && is_at(mismatch, name))?;
            Some((index, name))
        });
    let mut written = at
        .writer
        .alts(at.written)
        .iter()
        .flat_map(|alt| variants(at.writer, alt));
    if let Some((index, name)) = unknown {
        found[missing] = Mismatch {
            written: format!("`{name}`"),
            always: found[missing].always,
            ..at.mismatch(Kind::Variant, at.example(Style::Plain))
        };
        found.remove(index);
    } else if own.is_empty() && written.any(|name| is_at(&found[missing], name)) {
        found[missing].kind = Kind::OmittedVariant;
    }
}

/// The fields that are each the only one of a branch of `oneOf`.
fn variants<'m>(model: &Model, alt: &'m Alt) -> Vec<&'m str> {
    let (Alt::Object(object), None) = (alt, model.label(alt)) else {
        return Vec::new();
    };
    let is_variant = |field: &Field| {
        let properties = split_last(&field.pointer).0;
        let branches = split_last(split_last(properties).0).0;
        let members = model
            .schema
            .pointer(properties)
            .and_then(|all| all.as_object());
        field.required && branches.ends_with("/oneOf") && members.is_some_and(|all| all.len() == 1)
    };
    let fields = object.fields.iter().filter(|(_, field)| is_variant(field));
    fields.map(|(name, _)| name.as_str()).collect()
}
