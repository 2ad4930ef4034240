//! A version's samples, the most ordinary first.

use std::cmp::Reverse;
use std::fmt::{self, Write};

use outbox_contract::json::pretty;
use outbox_contract::shape::FORMATS;
use serde_json::Value;

use super::text::Text;

pub fn write(samples: &[Value], out: &mut String) -> fmt::Result {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by_cached_key(|sample| {
        let leaves = leaves(sample);
        let count = |test: fn(&Value) -> bool| leaves.iter().filter(|leaf| test(leaf)).count();
        (count(is_extreme), Reverse(leaves.len() - count(is_empty)))
    });
    let Some((first, others)) = samples.split_first() else {
        return Ok(());
    };
    let figure = |sample| {
        let text = pretty(sample, &|_| false);
        format!(
            r#"<figure><button type="button" aria-live="polite">Copy</button><pre>{}</pre></figure>"#,
            Text(&text)
        )
    };
    write!(out, "<h4>Sample</h4>{}", figure(first))?;
    if !others.is_empty() {
        let figures: String = others.iter().map(|sample| figure(sample)).collect();
        write!(
            out,
            "<details><summary>More samples, with edge cases <small>{}</small></summary>{figures}</details>",
            others.len()
        )?;
    }
    Ok(())
}

fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(leaves).collect(),
        Value::Object(members) if !members.is_empty() => {
            members.values().flat_map(leaves).collect()
        }
        leaf => vec![leaf],
    }
}

fn is_empty(leaf: &Value) -> bool {
    leaf.is_null()
        || leaf.is_array()
        || leaf.is_object()
        || leaf == ""
        || leaf.as_f64() == Some(0.0)
}

/// Whether it looks like what `generate` makes up to try the ends of a type.
fn is_extreme(leaf: &Value) -> bool {
    match leaf {
        Value::String(text) => {
            FORMATS.iter().any(|(_, _, odd)| odd == text)
                || !text.chars().all(|letter| matches!(letter, ' '..='~'))
        }
        Value::Number(number) => match number.as_i128() {
            Some(whole) => {
                whole < 0 || whole >= 127 && (whole.unsigned_abs() + 1).is_power_of_two()
            }
            None => number
                .as_f64()
                .is_some_and(|float| !(0.0..1e15).contains(&float)),
        },
        _ => false,
    }
}
