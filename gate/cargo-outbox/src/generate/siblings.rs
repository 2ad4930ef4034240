//! What the code asks of two fields together, such as `start <= end`.

use std::collections::{BTreeMap, BTreeSet};

use outbox_contract::behaviour::Behaviour;
use outbox_contract::json::split_last;
use outbox_contract::shape::{Model, Place};
use serde_json::Value;

use super::{ascending, seed};
use crate::discover::Code;
use crate::error::Result;

/// Two values would not tell `a < b` from a rule for each field.
const VALUES_TO_TRY: usize = 3;

pub fn observe(
    code: &mut Code,
    writer: &Model,
    places: &[Place],
    names: &BTreeSet<String>,
    behaviour: &mut Behaviour,
) -> Result<()> {
    let mut structs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for place in places {
        if let Some(holder) = place.holder() {
            structs
                .entry((split_last(&place.site.path()).0.to_owned(), holder))
                .or_default()
                .push(place);
        }
    }
    for fields in structs.values().filter(|fields| fields.len() > 1) {
        let site = &fields[0].site;
        let payload = writer
            .non_null_instance(site.node)
            .and_then(|value| writer.embed(site, value));
        let Some(payload) = payload else { continue };
        let Some(payload) = seed::accepted(code, writer, payload, names)? else {
            continue;
        };
        let mut tried = Vec::new();
        for place in fields {
            let field = Field::new(writer, place, &payload);
            let mut is_free = true;
            for value in &field.values {
                is_free &= code.read(&field.set(&payload, value))?.is_read();
            }
            tried.push((field, is_free));
        }
        // A rule such as "one of these" shows only when they are all left out.
        let nullable = |field: &Field| field.values.contains(&Value::Null);
        let emptied = tried
            .iter()
            .filter(|(field, is_free)| *is_free && nullable(field))
            .fold(payload.clone(), |payload, (field, _)| {
                field.set(&payload, &Value::Null)
            });
        if !code.read(&emptied)?.is_read() {
            tried
                .iter_mut()
                .for_each(|(field, is_free)| *is_free &= !nullable(field));
        }
        for (index, (first, first_is_free)) in tried.iter().enumerate() {
            for (second, _) in tried[index + 1..]
                .iter()
                .filter(|(_, is_free)| !(*is_free && *first_is_free))
            {
                let refused = refused_together(code, &payload, first, second)?;
                if !refused.is_empty() {
                    let record = behaviour.entry(first.place.name()).or_default();
                    record
                        .refuses_with
                        .insert(split_last(&second.path).1, refused);
                }
            }
        }
    }
    Ok(())
}

struct Field<'a> {
    place: &'a Place,
    path: String,
    /// Null also stands for absence.
    values: Vec<Value>,
}

impl<'a> Field<'a> {
    fn new(writer: &Model, place: &'a Place, payload: &Value) -> Self {
        let (node, path) = (place.site.node, place.site.path());
        let like = payload
            .pointer(&path)
            .filter(|value| !value.is_null())
            .cloned();
        let like = like.or_else(|| writer.non_null_instance(node));
        let mut values = match &like {
            Some(like) if !like.is_object() => ascending::of(writer, node, like, VALUES_TO_TRY),
            _ => Vec::new(),
        };
        if values.is_empty() {
            values.extend(like);
        }
        if place.optional || writer.invalid_at(node, &Value::Null).is_none() {
            values.push(Value::Null);
        }
        Self {
            place,
            path,
            values,
        }
    }

    fn set(&self, payload: &Value, value: &Value) -> Value {
        let is_absent = self.place.optional && value.is_null();
        outbox_contract::json::with_member(payload, &self.path, Some(value).filter(|_| !is_absent))
    }
}

/// The pairs that are refused, unless a rule for each field alone explains them all.
fn refused_together(
    code: &mut Code,
    payload: &Value,
    first: &Field,
    second: &Field,
) -> Result<Vec<(Value, Value)>> {
    let (mut taken, mut refused) = (Vec::new(), Vec::new());
    for one in &first.values {
        for other in &second.values {
            let is_read = code
                .read(&second.set(&first.set(payload, one), other))?
                .is_read();
            if is_read { &mut taken } else { &mut refused }.push((one.clone(), other.clone()));
        }
    }
    let is_joint = refused.iter().any(|(one, other)| {
        taken.iter().any(|pair| pair.0 == *one) && taken.iter().any(|pair| pair.1 == *other)
    });
    Ok(if is_joint { refused } else { Vec::new() })
}
