//! The rule `unreadable-output`: a type must read what it writes.

use outbox_contract::compare::{Kind, mismatches};
use outbox_contract::compatibility::Direction;
use outbox_contract::contract::{Contract, Sides};
use outbox_contract::shape::{Alt, Model, Style};
use serde_json::Value;

use super::finding::{Finding, Severity, place, refused_path};
use crate::discover::{Answer, Code};
use crate::error::Result;

/// How many values of one sample are tried empty.
const MAX_EMPTIED: usize = 100;

pub fn findings(code: &mut Code, contract: &Contract, sides: &Sides) -> Result<Vec<Finding>> {
    let mut faults = Vec::new();
    for suspect in schema_suspects(sides) {
        faults.extend(confirm(code, suspect)?);
    }
    for output in real_outputs(code, contract, &sides.writer)? {
        faults.extend(read_back(code, &sides.writer, output)?);
    }
    for suspect in wide_integer_suspects(&sides.writer) {
        // serde cannot read 128-bit integers inside a flattened struct, or an enum that is not externally tagged.
        faults.extend(
            confirm(code, suspect)?.filter(|(_, reason)| reason.contains("128 is not supported")),
        );
    }
    Ok(faults
        .into_iter()
        .map(|(output, reason)| finding(contract, output, &reason))
        .collect())
}

/// A payload that the type may write, and the place at which reading it may fail.
struct Suspect {
    payload: Value,
    path: String,
    /// Into the schema, or empty.
    pointer: String,
}

/// A suspect that did fail, and the reason.
type Fault = (Suspect, String);

/// What the type's own two schemas say that it writes and refuses.
fn schema_suspects(sides: &Sides) -> impl Iterator<Item = Suspect> {
    mismatches(&sides.writer, &sides.reader)
        .into_iter()
        .filter(|found| found.kind.refuses() && found.kind != Kind::Undecided)
        .filter_map(|found| {
            Some(Suspect {
                payload: found.example?,
                path: found.path,
                pointer: found.pointers.1,
            })
        })
}

fn wide_integer_suspects(writer: &Model) -> impl Iterator<Item = Suspect> {
    let wide = |alt: &Alt| matches!(alt, Alt::Integer(integers) if integers.max > u64::MAX.into());
    writer
        .sites()
        .into_iter()
        .filter(move |site| writer.alts(site.node).iter().any(wide))
        .filter_map(|site| {
            Some(Suspect {
                payload: writer.embed(&site, 1.into())?,
                path: site.path(),
                pointer: String::new(),
            })
        })
}

fn confirm(code: &mut Code, suspect: Suspect) -> Result<Option<Fault>> {
    Ok(match code.read(&suspect.payload)? {
        Answer::Refused { reason, .. } => Some((suspect, reason)),
        Answer::Read { .. } => None,
    })
}

/// What the code writes for each sample, whole and with one value at a time made empty.
fn real_outputs(code: &mut Code, contract: &Contract, writer: &Model) -> Result<Vec<Value>> {
    let samples = &contract.metadata.samples;
    // A type that cannot read anything that it writes has no samples.
    let made_up = writer
        .instance(writer.root, Style::Full)
        .filter(|_| samples.is_empty());
    let mut outputs = Vec::new();
    for payload in samples
        .iter()
        .chain(&made_up)
        .flat_map(|sample| with_each_emptied(writer, sample))
    {
        outputs.extend(code.read(&payload)?.written());
    }
    Ok(outputs)
}

/// The sample and its variations. `None`, zero and empty are what a writer leaves out.
fn with_each_emptied(writer: &Model, sample: &Value) -> Vec<Value> {
    let mut payloads = vec![sample.clone()];
    writer.walk(sample, |path, node, _, value| {
        if path.is_empty() || payloads.len() >= MAX_EMPTIED {
            return;
        }
        if let Some(empty) = writer
            .instance(node, Style::Empty)
            .filter(|empty| empty != value)
        {
            let mut payload = sample.clone();
            if let Some(slot) = payload.pointer_mut(path) {
                *slot = empty;
            }
            payloads.push(payload);
        }
    });
    payloads
}

/// Reading an output must succeed, and must not fill in a value that would have been written.
fn read_back(code: &mut Code, writer: &Model, output: Value) -> Result<Option<Fault>> {
    let fault = match code.read(&output)? {
        Answer::Refused { path, reason, .. } => Some((refused_path(&path, &reason), reason)),
        Answer::Read { written, .. } => written
            .and_then(|again| first_added(writer, &output, &again))
            .map(|path| {
                (
                    path,
                    "the value that it leaves out is not the default".to_owned(),
                )
            }),
    };
    Ok(fault.map(|(path, reason)| {
        (
            Suspect {
                payload: output,
                path,
                pointer: String::new(),
            },
            reason,
        )
    }))
}

/// The first path that `after` has and `before` lacks.
fn first_added(writer: &Model, before: &Value, after: &Value) -> Option<String> {
    let mut added = None;
    writer.walk(after, |path, _, _, _| {
        if before.pointer(path).is_none() {
            added.get_or_insert_with(|| path.to_owned());
        }
    });
    added
}

fn finding(
    contract: &Contract,
    Suspect {
        payload,
        path,
        pointer,
    }: Suspect,
    reason: &str,
) -> Finding {
    let message = format!(
        "The type cannot read its own output at {}: {reason}.",
        place(&path)
    );
    let fix = "Give a field that may be left out `#[serde(default)]`, and make reading the inverse of writing.";
    let finding = Finding::new(
        &contract.id(),
        Severity::Breaking,
        "unreadable-output",
        message,
        fix,
    )
    .at(path);
    Finding {
        pointer,
        ..finding.shown_by(Direction::Backward, Some(payload))
    }
}
