//! Schemas without `x-outbox`, judged by JSON Schema inclusion alone.

use outbox_contract::compatibility::{Compatibility, Direction};
use outbox_contract::contract::EventVersion;
use outbox_contract::plain::{Bundle, Refusal, Verdict, verdict};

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
        let finding = match verdict(writer, reader) {
            Verdict::Included => continue,
            Verdict::Refused(Refusal {
                example,
                path,
                reason,
            }) => {
                let example =
                    example.filter(|example| example.to_string().len() <= MAX_EXAMPLE_BYTES);
                let message = format!(
                    "The {refuser} schema refuses what the {other} one allows at {}: {reason}.",
                    place(&path)
                );
                Finding::new(&id, Severity::Breaking, rule, message, fix)
                    .at(path)
                    .shown_by(direction, example)
            }
            Verdict::Undecided => {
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
