//! Names the change behind each finding, so that a waiver can be held to it.

use std::collections::{BTreeMap, BTreeSet};

use outbox_contract::contract::{Contract, Sides};
use outbox_contract::json::compact;
use serde_json::Value;

use super::facts::{self, Fact};
use super::finding::{Finding, Severity, SharedType};
use super::judge::Gate;
use crate::error::Result;

/// These need no baseline, so they are raised again after their release.
const STANDING: [&str; 3] = ["no-samples", "schema-untrue", "unreadable-output"];

/// A longer phrase is cut, and ends in its digest.
const MAX_PHRASE: usize = 100;

pub fn name_all(gate: &Gate, findings: &mut [Finding]) -> Result<()> {
    let mut forms = BTreeMap::new();
    for finding in findings {
        if finding.severity == Severity::Info || !finding.change.is_empty() {
            continue;
        }
        let id = finding.id();
        if !forms.contains_key(&id) {
            let sides = |contract: Option<&Contract>| contract.map(Contract::sides).transpose();
            let pair = (sides(gate.old.get(&id))?, sides(gate.new.get(&id))?);
            forms.insert(id.clone(), pair);
        }
        let (old, new) = &forms[&id];
        name(finding, old.as_ref(), new.as_ref());
    }
    Ok(())
}

/// A finding about a plain schema stands for all that changed in it.
pub fn between_documents(finding: Finding, old: &Value, new: &Value) -> Finding {
    Finding {
        change: BTreeSet::from([digest(&[compact(old), compact(new)])]),
        ..finding
    }
}

/// Each fact that went from a place or came to it, with its sign.
pub(super) fn difference(
    old: Option<&Sides>,
    new: Option<&Sides>,
    path: &str,
) -> Vec<(char, Fact)> {
    let [was, is] = [old, new].map(|sides| {
        sides
            .map(|sides| facts::at(sides, path))
            .unwrap_or_default()
    });
    let gone = was.difference(&is).map(|fact| ('-', fact.clone()));
    gone.chain(is.difference(&was).map(|fact| ('+', fact.clone())))
        .collect()
}

/// A difference, whichever variants lead to it.
pub(super) fn gist(difference: &[(char, Fact)]) -> BTreeSet<String> {
    difference
        .iter()
        .map(|(sign, (_, phrase))| format!("{sign}{phrase}"))
        .collect()
}

fn name(finding: &mut Finding, old: Option<&Sides>, new: Option<&Sides>) {
    let difference = difference(old, new, &finding.path);
    let phrases = difference.iter().map(|(sign, (variant, phrase))| {
        if variant.is_empty() {
            format!("{sign}{phrase}")
        } else {
            format!("{sign}{phrase} in `{variant}`")
        }
    });
    let moved = finding.moved_to.iter().map(|path| format!("to {path}"));
    let mut change: BTreeSet<_> = phrases.chain(moved).map(shortened).collect();
    if finding.from_shapes {
        // The cause is deeper than the place, or in the order of its alternatives.
        if difference.is_empty() || finding.rule == "variant-shadowed" {
            let models = old.into_iter().chain(new);
            let schemas = models.flat_map(|sides| [&sides.writer.schema, &sides.reader.schema]);
            change.insert(digest(&schemas.map(compact).collect::<Vec<_>>()));
        }
    } else if !STANDING.contains(&finding.rule) {
        let example = finding.example.as_ref();
        let value = example.map(|example| example.pointer(&finding.path).unwrap_or(example));
        let value = value.map(compact).unwrap_or_default();
        change.insert(digest(
            &[&[finding.message.clone(), value], &finding.evidence[..]].concat(),
        ));
    }
    finding.change = change;
    finding.shared = old
        .zip(new)
        .and_then(|(old, new)| shared_type(old, new, finding, gist(&difference)));
}

/// The named type that was edited: the field's own if the field is as it was, and otherwise the one that holds it.
fn shared_type(
    old: &Sides,
    new: &Sides,
    finding: &Finding,
    gist: BTreeSet<String>,
) -> Option<SharedType> {
    let field = |sides: &Sides| {
        [&sides.reader, &sides.writer]
            .into_iter()
            .find_map(|model| {
                let field = facts::places(model, &finding.path).first()?.field?;
                let named = model.schema.pointer(&field.pointer).and_then(reference);
                Some((field.pointer.clone(), named.map(str::to_owned)))
            })
    };
    let (was, is) = (field(old), field(new));
    let of_field = finding.rule.contains("field") || finding.rule.starts_with("null-");
    let pointer = match (was, is) {
        (Some((_, Some(was))), Some((_, Some(is)))) if was == is && !of_field => is,
        (was, is) => is.or(was)?.0,
    };
    let inner = pointer.trim_start_matches('#').strip_prefix("/$defs/")?;
    let (name, part) = inner.split_once('/').unwrap_or((inner, ""));
    Some(SharedType {
        name: name.to_owned(),
        part: part.to_owned(),
        gist,
    })
}

/// The type that a field names, through an `Option`, a list or a map.
fn reference(schema: &Value) -> Option<&str> {
    let inner = || {
        ["/anyOf/0", "/allOf/0", "/items", "/additionalProperties"]
            .into_iter()
            .find_map(|pointer| reference(schema.pointer(pointer)?))
    };
    schema["$ref"].as_str().or_else(inner)
}

fn shortened(phrase: String) -> String {
    match phrase.char_indices().nth(MAX_PHRASE) {
        Some((end, _)) => format!(
            "{}… {}",
            &phrase[..end],
            digest(std::slice::from_ref(&phrase))
        ),
        None => phrase,
    }
}

/// FNV-1a, since the standard library's hash may differ between releases of Rust.
pub(super) fn digest(parts: &[String]) -> String {
    let bytes = parts.iter().flat_map(|part| part.bytes().chain([0xff]));
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    format!("{hash:016x}")
}
