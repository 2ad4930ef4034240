//! Schemas without `x-outbox`, judged by JSON Schema inclusion alone.

use std::fmt::Write;

use outbox_contract::compatibility::{Compatibility, Direction};
use outbox_contract::contract::EventVersion;
use outbox_contract::plain::{Bundle, Refusal, verdict};

use super::finding::{Finding, Severity, place};

/// A longer example, as for a changed `maxLength`, would bury the report.
const MAX_EXAMPLE_BYTES: usize = 16 << 10;

pub fn findings(name: &str, old: &Bundle, new: &Bundle, mode: Compatibility) -> Vec<Finding> {
    let id = EventVersion {
        name: name.to_owned(),
        version: 0,
    };
    let mut findings: Vec<Finding> = Vec::new();
    for (direction, writer, reader) in [
        (Direction::Backward, old, new),
        (Direction::Forward, new, old),
    ] {
        if !mode.covers(direction) {
            continue;
        }
        let (rule, refuser, other) = if direction == Direction::Backward {
            ("schema-narrowed", "new", "old")
        } else {
            ("schema-widened", "old", "new")
        };
        let fix = "Undo the change, or publish it as a new schema.";
        let verdict = verdict(writer, reader);
        let mut last = None;
        for Refusal {
            example,
            path,
            pattern,
            reason,
        } in verdict.refusals
        {
            let example = example.filter(|example| example.to_string().len() <= MAX_EXAMPLE_BYTES);
            let message = format!(
                "The {refuser} schema refuses what the {other} one allows at {}: {reason}.",
                place(&path)
            );
            let finding = Finding::new(&id, Severity::Breaking, rule, message, fix);
            let finding = Finding {
                pattern: Some(pattern),
                ..finding
            };
            last = Some(add(
                &mut findings,
                finding.at(path).shown_by(direction, example),
            ));
        }
        match last {
            _ if verdict.is_complete => {}
            Some(last) => {
                let _ = write!(
                    findings[last].message,
                    " The {refuser} schema may refuse more than is reported."
                );
            }
            None => {
                let message = format!(
                    "The gate cannot prove that the {refuser} schema accepts all that the {other} one allows."
                );
                let fix = "Simplify the change, or waive this finding if you have checked it.";
                let finding = Finding::new(&id, Severity::Breaking, "undecidable", message, fix);
                add(
                    &mut findings,
                    Finding {
                        pattern: Some(String::new()),
                        ..finding
                    },
                );
            }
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

/// A path has one finding, which gives every reason. Gives its index.
fn add(findings: &mut Vec<Finding>, finding: Finding) -> usize {
    let Some(index) = findings
        .iter()
        .position(|earlier| earlier.path == finding.path)
    else {
        findings.push(finding);
        return findings.len() - 1;
    };
    let message = &mut findings[index].message;
    if !message.contains(&finding.message) {
        let _ = write!(message, " {}", finding.message);
    }
    index
}
