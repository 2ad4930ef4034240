//! Ascending values of a place, to fill a list with or to hold against a sibling.

use outbox_contract::json::integer;
use outbox_contract::shape::{Alt, Id, Model};
use serde_json::Value;

/// Up to `count` values like `like` that the schema allows. None depends on `like` if it is a number or a time.
pub fn of(model: &Model, node: Id, like: &Value, count: usize) -> Vec<Value> {
    let mut values: Vec<_> = (0..count)
        .map_while(|step| nth_value(model, node, like, step))
        .collect();
    values.retain(|value| model.invalid_at(node, value).is_none());
    values.dedup();
    values
}

/// Words of one length, in alphabetical order.
pub fn word(step: usize) -> String {
    let letters = [step / 676, step / 26, step].into_iter();
    letters
        .filter_map(|index| ('a'..='z').nth(index % 26))
        .collect()
}

fn nth_value(model: &Model, node: Id, like: &Value, step: usize) -> Option<Value> {
    let alts = model.alts(node);
    Some(match &alts[model.alt_of(node, like)?] {
        Alt::Bool => (*[false, true].get(step)?).into(),
        Alt::Integer(integers) => integer(integers.min.max(1).checked_add(step as i128)?),
        Alt::Float(_) => (f64::from(u32::try_from(step).ok()?) + 1.5).into(),
        Alt::Const(..) => alts
            .iter()
            .filter_map(|alt| match alt {
                Alt::Const(value, _) => Some(value.clone()),
                _ => None,
            })
            .nth(step)?,
        Alt::Text(text) => match text.format.as_deref() {
            None => word(step),
            Some("uuid") => format!("0b0e7f0e-1111-4222-8333-{step:012}"),
            Some("date") => format!("{}-03-03", 2001 + step),
            Some("date-time") => format!("{}-03-03T10:00:00Z", 2001 + step),
            Some("partial-date-time") => format!("{}-03-03T10:00:00", 2001 + step),
            Some("decimal") => (step + 1).to_string(),
            Some(_) => return None,
        }
        .into(),
        Alt::Object(object) => {
            let mut members = like.as_object()?.clone();
            for (name, value) in &mut members {
                let next = object.place_of(name).and_then(|node| {
                    nth_value(model, node, value, step)
                        .filter(|next| model.invalid_at(node, next).is_none())
                });
                if let Some(next) = next {
                    *value = next;
                }
            }
            members.into()
        }
        _ => return None,
    })
}
