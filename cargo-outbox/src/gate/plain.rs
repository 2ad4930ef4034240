//! Schemas without `x-outbox`, judged by JSON Schema inclusion alone.

use outbox_contract::compare::mismatches;
use outbox_contract::compatibility::{Compatibility, Direction};
use outbox_contract::contract::EventVersion;
use outbox_contract::prover;
use outbox_contract::shape::{Model, Style};
use serde_json::{Value, json};

use super::finding::{Finding, Severity, place};

const MAX_CANDIDATES: usize = 500;

pub fn findings(name: &str, old: &Value, new: &Value, mode: Compatibility) -> Vec<Finding> {
    let id = EventVersion {
        name: name.to_owned(),
        version: 0,
    };
    let mut findings: Vec<Finding> = Vec::new();
    for (direction, writer, reader) in [
        (Direction::Backward, old, new),
        (Direction::Forward, new, old),
    ] {
        if old == new || !mode.covers(direction) || prover::covers(reader, writer) {
            continue;
        }
        let (rule, refuser, other) = if direction == Direction::Backward {
            ("schema-narrowed", "new", "old")
        } else {
            ("schema-widened", "old", "new")
        };
        let fix = "Undo the change, or publish it as a new schema.";
        let finding = match counterexample(writer, reader) {
            Some((example, path, reason)) => {
                let message = format!(
                    "The {refuser} schema refuses what the {other} one allows at {}: {reason}.",
                    place(&path)
                );
                Finding::new(&id, Severity::Breaking, rule, message, fix)
                    .at(path)
                    .shown_by(direction, Some(example))
            }
            None => {
                let message = format!(
                    "The gate cannot prove that the {refuser} schema accepts all that the {other} one allows."
                );
                Finding::new(
                    &id,
                    Severity::Breaking,
                    "undecidable",
                    message,
                    "Simplify the change, or waive this finding if you have checked it.",
                )
            }
        };
        if !findings.iter().any(|earlier| earlier.path == finding.path) {
            findings.push(finding);
        }
    }
    findings
}

pub fn removed(name: &str) -> Finding {
    let id = EventVersion {
        name: name.to_owned(),
        version: 0,
    };
    Finding::new(
        &id,
        Severity::Breaking,
        "version-removed",
        "A released schema is gone.",
        "Restore the file.",
    )
}

/// A value, checked against both schemas, with the place and the reason of its refusal.
fn counterexample(writer: &Value, reader: &Value) -> Option<(Value, String, String)> {
    let (writes, reads) = (
        jsonschema::validator_for(writer).ok()?,
        jsonschema::validator_for(reader).ok()?,
    );
    let odd = [
        json!(null),
        json!(true),
        json!(0),
        json!(-1),
        json!(0.5),
        json!(""),
        json!("a"),
        json!([]),
        json!([null]),
        json!([1, 1]),
        json!({}),
        json!({"a": null}),
    ];
    let models: Vec<_> = prover::difference(reader, writer)
        .into_iter()
        .chain([writer.clone()])
        .filter_map(|schema| Model::new(schema).ok())
        .collect();
    let mut candidates = Vec::new();
    if let (Some(writer), Ok(reader)) = (models.last(), Model::new(reader.clone())) {
        candidates.extend(
            mismatches(writer, &reader)
                .into_iter()
                .filter_map(|mismatch| mismatch.example),
        );
    }
    for model in &models {
        for site in model.sites().into_iter().take(MAX_CANDIDATES) {
            let styles = [Style::Empty, Style::Plain, Style::Full, Style::Extreme];
            let alts = 0..model.alts(site.node).len().min(MAX_CANDIDATES);
            let values = alts
                .flat_map(|alt| styles.map(|style| model.instance_of(site.node, alt, style)))
                .flatten();
            let rule = model
                .schema
                .pointer(&format!("{}/multipleOf", model.nodes[site.node].pointer))
                .and_then(Value::as_f64);
            let multiples = rule
                .into_iter()
                .flat_map(|step| (-3..=12).map(move |times| json!(step * f64::from(times))));
            candidates.extend(
                values
                    .chain(multiples)
                    .chain(odd.clone())
                    .filter_map(|value| model.embed(&site, value)),
            );
        }
    }
    candidates.into_iter().chain(odd).find_map(|candidate| {
        let refusal = reads
            .validate(&candidate)
            .err()
            .filter(|_| writes.is_valid(&candidate))?;
        let (path, reason) = (
            refusal.instance_path().to_string(),
            refusal.masked().to_string(),
        );
        Some((candidate.clone(), path, reason))
    })
}
