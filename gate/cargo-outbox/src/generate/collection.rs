//! What the code asks of a whole list or map: its length, and the order of its items.

use outbox_contract::behaviour::dictionary::MANY;
use outbox_contract::behaviour::{Order, Range, Record, View};
use outbox_contract::json::compact;
use outbox_contract::shape::{Alt, Keys};
use serde_json::Value;

use super::ascending;
use super::search::last_on_the_way;
use super::seed::with;
use crate::discover::Code;
use crate::error::Result;

/// Gives the lengths and the refused orders, where the schema does not predict them.
pub fn observe(
    code: &mut Code,
    view: View,
    payload: &Value,
    path: &str,
    record: &mut Record,
) -> Result<()> {
    let (Some(declared), Some(own)) = (view.declared_lengths(), payload.pointer(path)) else {
        return Ok(());
    };
    let Some((like, mut items)) = items(view, own) else {
        return Ok(());
    };
    let is_list = own.is_array();
    let mut takes = |items: &[Value]| -> Result<bool> {
        let whole: Value = if is_list {
            items.into()
        } else {
            let key = |key: &Value| key.as_str().map_or_else(|| compact(key), str::to_owned);
            items.iter().map(|item| (key(item), like.clone())).collect()
        };
        Ok(code.read(&with(payload, path, &whole))?.is_read())
    };
    items.truncate(usize::try_from(declared.max).unwrap_or(MANY));
    // An item's own rule must not pass for the list's.
    if !takes(&items)? {
        let mut good = Vec::new();
        for item in &items {
            if takes(std::slice::from_ref(item))? {
                good.push(item.clone());
            }
        }
        if !good.is_empty() || declared.min < 2 && takes(std::slice::from_ref(&like))? {
            items = good;
        }
    }
    let mut refused = Vec::new();
    if is_list && (declared.min..=declared.max).contains(&2) {
        let low = items.first().unwrap_or(&like);
        let mut pairs = vec![(Order::Repeated, [low.clone(), low.clone()])];
        if let Some(high) = items.get(1) {
            pairs.push((Order::Ascending, [low.clone(), high.clone()]));
            pairs.push((Order::Descending, [high.clone(), low.clone()]));
        }
        for (order, pair) in &pairs {
            if !takes(pair)? {
                refused.push((*order, pair.clone()));
            }
        }
        // Then it is the length that is refused.
        if refused.len() == pairs.len() {
            refused.clear();
        }
    }
    let refuses = |order| refused.iter().any(|(other, _)| *other == order);
    if is_list && !refuses(Order::Repeated) {
        items = vec![
            items.first().unwrap_or(&like).clone();
            usize::try_from(declared.max).unwrap_or(MANY)
        ];
    } else if refuses(Order::Ascending) {
        items.reverse();
    }
    let available = items.len() as i128;
    let mut holds = |length: i128| {
        takes(
            items
                .get(..usize::try_from(length).unwrap_or(0))
                .unwrap_or(&items),
        )
    };
    for inside in (declared.min.max(1)..=available).take(8) {
        if holds(inside)? {
            let min = last_on_the_way(inside, declared.min, &mut holds)?;
            let max = last_on_the_way(inside, available, &mut holds)?;
            let max = if max == available { declared.max } else { max };
            record.lengths = Some(Range { min, max }).filter(|lengths| *lengths != declared);
            break;
        }
    }
    record.refuses_items = refused.into_iter().collect();
    Ok(())
}

/// One item and ascending items, or one value of a map and ascending keys.
fn items(view: View, own: &Value) -> Option<(Value, Vec<Value>)> {
    let model = view.writer;
    match &model.alts(view.written)[model.alt_of(view.written, own)?] {
        Alt::List(list) if list.prefix.is_empty() => {
            let like = own
                .get(0)
                .cloned()
                .or_else(|| model.non_null_instance(list.rest))?;
            let items = ascending::of(model, list.rest, &like, MANY);
            Some((like, items))
        }
        Alt::Object(object) if object.fields.is_empty() => {
            let (keys, node) = object.entries.first()?;
            let like = own
                .as_object()?
                .values()
                .next()
                .cloned()
                .or_else(|| model.non_null_instance(*node))?;
            let key = |step: usize| match keys {
                Keys::Integer(_) => (step + 1).to_string(),
                _ if keys.admits(&ascending::word(0)) => ascending::word(step),
                Keys::Text(_) => format!("0b0e7f0e-1111-4222-8333-{step:012}"),
            };
            Some((
                like,
                (0..MANY)
                    .map(key)
                    .filter(|key| keys.admits(key))
                    .map(Value::from)
                    .collect(),
            ))
        }
        _ => None,
    }
}
