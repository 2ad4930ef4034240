//! The payloads that are committed with a version. Each is what the real code wrote, and none is ever dropped.

use std::collections::HashSet;

use outbox_contract::contract::Metadata;
use outbox_contract::json::{same_scalar, split_last};
use outbox_contract::shape::{Alt, Id, Model, Style};
use serde_json::Value;

use super::repair::repair;
use super::tidy::Example;
use crate::discover::{Answer, Code};
use crate::error::Result;

/// Past this many, a variant gets no sample of its own.
const ENOUGH: usize = 12;

/// Keeps the samples that were there, setting aside those that the code no longer reads whole.
pub fn carry_over(
    code: &mut Code,
    writer: &Model,
    before: Metadata,
    metadata: &mut Metadata,
) -> Result<()> {
    for sample in before.samples.into_iter().chain(before.broken_samples) {
        let whole = match code.read(&sample)? {
            Answer::Read {
                written: Some(written),
                ..
            } => altered(code, writer, &sample, &written)?.is_none(),
            Answer::Read { .. } => true,
            Answer::Refused { .. } => false,
        };
        if whole {
            metadata.samples.push(sample)
        } else {
            metadata.broken_samples.push(sample)
        }
    }
    Ok(())
}

/// Adds the user's examples, and made-up payloads for whatever no sample shows yet.
pub fn add(
    code: &mut Code,
    writer: &mut Model,
    examples: &[Example],
    metadata: &mut Metadata,
) -> Result<()> {
    let first_time = metadata.samples.is_empty();
    let mut shown: HashSet<_> = metadata
        .samples
        .iter()
        .flat_map(|sample| shows(writer, sample))
        .collect();
    let mut offer = |code: &mut Code,
                     writer: &Model,
                     metadata: &mut Metadata,
                     payload: Option<Value>,
                     wanted: bool|
     -> Result<()> {
        let Some(payload) =
            payload.filter(|payload| wanted || !shows(writer, payload).is_subset(&shown))
        else {
            return Ok(());
        };
        let Some(payload) = repair(writer, payload, |payload| code.read(payload))? else {
            return Ok(());
        };
        let Some(sample) = as_written(code, writer, payload)? else {
            return Ok(());
        };
        let before = shown.len();
        shown.extend(shows(writer, &sample));
        if (wanted || shown.len() > before) && !metadata.samples.contains(&sample) {
            metadata.samples.push(sample);
        }
        Ok(())
    };
    for example in examples {
        offer(
            code,
            writer,
            metadata,
            Some(example.payload.clone()),
            example.stable || first_time,
        )?;
    }
    let full = writer.instance(writer.root, Style::Full);
    offer(code, writer, metadata, full.clone(), first_time)?;
    if first_time {
        let mut empty = writer.instance(writer.root, Style::Empty);
        // An empty key is never enqueued.
        for key in &metadata.key {
            let slot = empty.as_mut().and_then(|empty| empty.pointer_mut(key));
            slot.zip(full.as_ref().and_then(|full| full.pointer(key)))
                .into_iter()
                .for_each(|(slot, key)| *slot = key.clone());
        }
        offer(code, writer, metadata, empty, true)?;
        offer(
            code,
            writer,
            metadata,
            writer.instance(writer.root, Style::Extreme),
            true,
        )?;
    }
    for site in writer.sites() {
        for alt in 0..writer.alts(site.node).len() {
            if !metadata.samples.is_empty() && metadata.samples.len() < ENOUGH {
                let payload = writer
                    .instance_of(site.node, alt, Style::Full)
                    .and_then(|value| writer.embed(&site, value));
                offer(code, writer, metadata, payload, false)?;
            }
        }
    }
    Ok(())
}

/// Notes the samples that `newest` refuses to upcast. If that is all of them, looks for one that it takes.
pub fn upcast(
    code: &mut Code,
    newest: &mut Code,
    writer: &Model,
    metadata: &mut Metadata,
) -> Result<()> {
    for sample in &metadata.samples {
        if !newest.read_version(metadata.version, sample)?.is_read() {
            metadata.not_upcast.push(sample.clone());
        }
    }
    let full = writer.instance(writer.root, Style::Full).filter(|_| {
        !metadata.samples.is_empty() && metadata.not_upcast.len() == metadata.samples.len()
    });
    if let Some(full) = full
        && let Some(payload) = repair(writer, full, |payload| {
            newest.read_version(metadata.version, payload)
        })?
        && let Some(sample) = as_written(code, writer, payload)?
        && newest.read_version(metadata.version, &sample)?.is_read()
    {
        metadata.samples.push(sample);
    }
    Ok(())
}

/// The path of a value of `sample` that came back as another in `written`, or that is lost.
pub fn altered(
    code: &mut Code,
    writer: &Model,
    sample: &Value,
    written: &Value,
) -> Result<Option<String>> {
    let (mut settled, mut absent, mut altered) = (Vec::new(), Vec::new(), None);
    writer.walk(sample, |path, node, alt, value| {
        let Some(alt) = alt.filter(|_| {
            altered.is_none() && !settled.iter().any(|inside| path.starts_with(inside))
        }) else {
            return;
        };
        let same = match (&writer.alts(node)[alt], written.pointer(path)) {
            (Alt::Null, _) => true,
            (_, None) => {
                settled.push(format!("{path}/"));
                absent.push((path.to_owned(), node, value));
                true
            }
            // A set has no order.
            (Alt::List(list), Some(_)) if list.unique => return settled.push(format!("{path}/")),
            (Alt::List(_) | Alt::Object(_) | Alt::Any, Some(again))
                if value.is_object() || value.is_array() =>
            {
                !again.is_null()
            }
            (_, Some(again)) => same_scalar(value, again),
        };
        altered = (!same).then(|| path.to_owned());
    });
    // A value that is left out may be the default. It is lost if other values are left out too.
    for (path, node, value) in absent {
        let styles = [Style::Full, Style::Extreme, Style::Empty];
        let others = (0..writer.alts(node).len())
            .flat_map(|alt| styles.map(|style| writer.instance_of(node, alt, style)));
        let mut shown = Vec::new();
        for other in others
            .flatten()
            .filter(|other| other != value && !other.is_null())
        {
            let mut payload = sample.clone();
            payload
                .pointer_mut(&path)
                .into_iter()
                .for_each(|slot| *slot = other.clone());
            shown.extend(
                code.read(&payload)?
                    .written()
                    .map(|written| written.pointer(&path).is_some()),
            );
        }
        if !shown.is_empty() && !shown.contains(&true) {
            altered.get_or_insert(path);
        }
    }
    Ok(altered)
}

/// What the code writes for the payload. If that varies or cannot be read, the payload without what does not
/// come back, such as a field that is only ever written.
fn as_written(code: &mut Code, writer: &Model, mut payload: Value) -> Result<Option<Value>> {
    loop {
        let Answer::Read { written, .. } = code.read(&payload)? else {
            return Ok(None);
        };
        let Some(written) = written else {
            return Ok(Some(payload));
        };
        let again = [
            code.read(&payload)?.written(),
            code.read(&written)?.written(),
        ];
        if again.iter().all(|again| again.as_ref() == Some(&written)) {
            return Ok(Some(written));
        }
        let Some(path) = altered(code, writer, &payload, &written)? else {
            return Ok(Some(payload));
        };
        let (parent, name) = split_last(&path);
        if payload
            .pointer_mut(parent)
            .and_then(Value::as_object_mut)
            .and_then(|members| members.remove(&name))
            .is_none()
        {
            return Ok(None);
        }
    }
}

/// The fields and variants that a payload gives a value.
fn shows(writer: &Model, payload: &Value) -> HashSet<(String, Id, Option<usize>)> {
    let mut shown = HashSet::new();
    writer.walk(payload, |path, node, alt, value| {
        if !value.is_null() {
            let name = split_last(path).1;
            shown.insert((
                if name.parse::<usize>().is_ok() {
                    String::new()
                } else {
                    name
                },
                node,
                alt,
            ));
        }
    });
    shown
}
