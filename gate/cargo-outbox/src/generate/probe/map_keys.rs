//! Finds which keys a map accepts.

use outbox_contract::json::child;
use outbox_contract::shape::{FORMATS, INTEGER_FORMATS, Keys, Style, Text};
use serde_json::json;

use super::{Correction, Probe, UNKNOWN};
use crate::discover::Answer;
use crate::error::Result;

impl Probe<'_> {
    pub(super) fn map_keys(&mut self) -> Result<()> {
        for (alt, object) in self.objects_here() {
            let known = self
                .model
                .schema
                .pointer(&format!("{}/x-key-format", object.pointer))
                .is_some();
            let ([(keys, node)], true, false) =
                (object.entries.as_slice(), object.fields.is_empty(), known)
            else {
                continue;
            };
            let (Some(base), Some(value)) = (
                self.base(alt, Style::Plain)?,
                self.model.instance(*node, Style::Plain),
            ) else {
                continue;
            };
            let (at, here) = (object.pointer.clone(), self.path.clone());
            // Why the code refuses a key. A refusal at a deeper path is about the value, and does not count.
            let refusal = |key: &str| -> Result<Option<String>> {
                Ok(match self.ask(&base, |map| *map = json!({key: value}))? {
                    Answer::Refused { path, reason, .. }
                        if !path.starts_with(&format!("{}/", child(&here, key))) =>
                    {
                        Some(reason)
                    }
                    _ => None,
                })
            };
            let correction = match keys {
                Keys::Integer(integers) => integer_keys(at, integers.min < 0, refusal)?,
                Keys::Text(text) if *text == Text::ALL => text_keys(at, refusal)?,
                Keys::Text(_) => None,
            };
            self.corrections.extend(correction);
        }
        Ok(())
    }
}

/// Finds the width of a map's integer keys, or that serde cannot read integer keys here.
fn integer_keys(
    at: String,
    is_signed: bool,
    mut refusal: impl FnMut(&str) -> Result<Option<String>>,
) -> Result<Option<Correction>> {
    if refusal("1")?.is_some_and(|reason| {
        reason.starts_with("invalid type: string") || reason.starts_with("data did not match")
    }) {
        return Ok(Some(Correction::NoKeys(at)));
    }
    let mut accepted = None;
    for &(format, _, min, max) in INTEGER_FORMATS[..10]
        .iter()
        .filter(|known| (known.2 < 0) == is_signed)
    {
        let edge = if min < 0 {
            min.to_string()
        } else if max == i128::MAX {
            u128::MAX.to_string()
        } else {
            max.to_string()
        };
        if refusal(&edge)?.is_none() {
            accepted = Some(format);
        }
    }
    Ok(accepted.map(|format| Correction::KeyFormat { at, format }))
}

/// Finds the enum or the format behind keys that the schema calls plain strings.
fn text_keys(
    at: String,
    mut refusal: impl FnMut(&str) -> Result<Option<String>>,
) -> Result<Option<Correction>> {
    let Some(reason) = refusal(UNKNOWN)? else {
        return Ok(None);
    };
    // A doc comment on one variant is enough for schemars to forget an enum's names as keys.
    if let Some(expected) = reason.strip_prefix(&format!("unknown variant `{UNKNOWN}`")) {
        let names = expected
            .split('`')
            .skip(1)
            .step_by(2)
            .map(str::to_owned)
            .collect();
        return Ok(Some(Correction::KeyNames { at, names }));
    }
    for (format, usual, odd) in FORMATS {
        if refusal(usual)?.is_none() && refusal(odd)?.is_none() {
            return Ok(Some(Correction::KeyFormat { at, format }));
        }
    }
    Ok(None)
}
