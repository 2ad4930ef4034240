//! Learns what each field holds when a payload lacks it.

use std::time::UNIX_EPOCH;

use outbox_contract::json::{same_scalar, split_last};
use outbox_contract::shape::{Model, Place, Style};
use outbox_contract::unstated::{Absent, Defaults};
use serde_json::Value;

use super::repair::repair;
use super::seed::with;
use crate::discover::{Answer, Code, Vocabulary};
use crate::error::Result;

/// How often each process is asked, to tell a random default from a fixed one.
const REPEATS: usize = 12;

/// `codes` are two processes of one event, since a default may be drawn once for each.
pub fn learn(
    mut codes: [&mut Code; 2],
    reader: &Model,
    vocabulary: &Vocabulary,
    reads_clock: bool,
) -> Result<Defaults> {
    let mut defaults = Defaults::new();
    for place in reader.places().iter().filter(|place| place.optional) {
        let absent = absent(&mut codes, reader, place, vocabulary, reads_clock)?;
        let is_usual = match (&absent, Absent::usual(reader, place.site.node)) {
            (Absent::Value(own), Absent::Value(usual)) => *own == usual || same_scalar(own, &usual),
            (own, usual) => *own == usual,
        };
        if !is_usual {
            defaults.insert(place.name(), absent);
        }
    }
    Ok(defaults)
}

fn absent(
    codes: &mut [&mut Code; 2],
    reader: &Model,
    place: &Place,
    vocabulary: &Vocabulary,
    reads_clock: bool,
) -> Result<Absent> {
    let (path, node) = (place.site.path(), place.site.node);
    let (parent, name) = split_last(&path);
    let Some(mut payload) = reader.embed(&place.site, Value::Null) else {
        return Ok(Absent::Unknown);
    };
    let remove = |payload: &mut Value| {
        let members = payload.pointer_mut(parent).and_then(Value::as_object_mut);
        members.map(|members| members.remove(&name)).is_some()
    };
    remove(&mut payload);
    let Some(mut payload) = repair(reader, payload, |payload| codes[0].read(payload))? else {
        return Ok(Absent::Unknown);
    };
    let (
        true,
        Answer::Read {
            written: Some(output),
            shown,
            ..
        },
    ) = (remove(&mut payload), codes[0].read(&payload)?)
    else {
        return Ok(Absent::Unknown);
    };
    let value = match output.pointer(&path) {
        Some(Value::Null) => return Ok(Absent::Value(Value::Null)),
        Some(value) => value.clone(),
        None if output.pointer(parent).is_none() => return Ok(Absent::Unknown),
        None => {
            // The default is not written, so it is the value that does not come back.
            payload
                .pointer_mut(parent)
                .into_iter()
                .for_each(|object| object[&name] = Value::Null);
            let mut is_dropped = |value: &Value| -> Result<bool> {
                let output = codes[0].read(&with(&payload, &path, value))?.written();
                Ok(output.is_some_and(|output| output.pointer(&path).is_none()))
            };
            let shown = shown.unwrap_or_default();
            let mut dropped = Vec::new();
            for value in candidates(reader, place, &shown, vocabulary) {
                if reader.invalid_at(node, &value).is_none()
                    && !dropped
                        .iter()
                        .any(|other| *other == value || same_scalar(other, &value))
                    && is_dropped(&value)?
                {
                    let usual = Absent::Value(value.clone());
                    if usual == Absent::usual(reader, node) {
                        return Ok(usual);
                    }
                    dropped.push(value);
                    if dropped.len() > 1 {
                        return Ok(Absent::Unknown);
                    }
                }
            }
            return Ok(dropped.pop().map_or(Absent::Unknown, Absent::Value));
        }
    };
    let is_spelled = value
        .as_str()
        .is_some_and(|text| vocabulary.literals.contains(text));
    if !is_spelled && may_be_now(&value, reads_clock) {
        return Ok(Absent::Varies);
    }
    for code in codes {
        for _ in 0..REPEATS {
            let again = code.read(&payload)?.written();
            if again.as_ref().and_then(|again| again.pointer(&path)) != Some(&value) {
                return Ok(Absent::Varies);
            }
        }
    }
    Ok(Absent::Value(value))
}

/// The usual default first. `shown` is the event's `Debug` form, which holds the real one.
fn candidates<'a>(
    reader: &'a Model,
    place: &Place,
    shown: &'a str,
    vocabulary: &'a Vocabulary,
) -> impl Iterator<Item = Value> + use<'a> {
    let node = place.site.node;
    let usual = match Absent::usual(reader, node) {
        Absent::Value(value) => Some(value),
        Absent::Varies | Absent::Unknown => None,
    };
    let alts = 0..reader.alts(node).len();
    let numbers = shown.split([' ', ',', '(', ')']);
    let texts = shown.split('"').skip(1).step_by(2);
    usual
        .into_iter()
        .chain(alts.filter_map(move |alt| reader.instance_of(node, alt, Style::Empty)))
        .chain([true.into()])
        .chain((0..=100).map(Value::from))
        .chain(vocabulary.numbers.iter().cloned().map(Value::Number))
        .chain(numbers.filter_map(|word| word.parse().ok().map(Value::Number)))
        .chain(
            texts
                .chain(vocabulary.literals.iter().map(String::as_str))
                .map(Value::from),
        )
}

/// A coarse clock gives one answer for a whole run. So in code that asks for the time, whatever looks like one counts.
/// Elsewhere a dependency may have asked, and only this year or a count of about this moment does.
fn may_be_now(value: &Value, reads_clock: bool) -> bool {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let is_near = |number: u32, unit: u64, start: u64| {
        reads_clock
            || (start + (now - 86_400) / unit..=start + (now + 86_400) / unit)
                .contains(&number.into())
    };
    let is_time = |digits: &str| {
        let leads = |count: usize| {
            digits
                .get(..count)
                .and_then(|part| part.parse::<u32>().ok())
        };
        match digits.len() {
            4 | 8 | 14 => {
                digits != "2048"
                    && leads(4).is_some_and(|year| {
                        (2025..2100).contains(&year) && is_near(year, 31_556_952, 1970)
                    })
            }
            10 | 13 | 16 | 19 => {
                digits != "2147483647"
                    && leads(3).is_some_and(|epoch| (174..400).contains(&epoch))
                    && leads(6).is_some_and(|count| is_near(count, 10_000, 0))
            }
            _ => false,
        }
    };
    let has_time = |text: &str| {
        text.split(|letter: char| !letter.is_ascii_digit())
            .any(is_time)
    };
    let is_time_of_day = |text: &str| {
        matches!(text.as_bytes(), [b'0'..=b'2', _, b':', _, _, ..]) && !text.starts_with("00:00")
    };
    match value {
        Value::Null | Value::Bool(_) => false,
        Value::Number(number) => has_time(&number.to_string()),
        Value::String(text) => has_time(text) || reads_clock && is_time_of_day(text),
        Value::Array(items) => items.iter().any(|inner| may_be_now(inner, reads_clock)),
        Value::Object(members) => members.values().any(|inner| may_be_now(inner, reads_clock)),
    }
}
