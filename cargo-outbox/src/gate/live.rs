//! The rules that run the real code, and so catch what a schema does not say.

use serde_json::Value;

use super::finding::Severity::{Breaking, Warning};
use super::finding::{Direction, Finding, place};
use super::{Gate, add_unexplained};
use crate::compare::{Kind, mismatches};
use crate::contract::{Contract, EventVersion, Sides};
use crate::discover::{Answer, Code};
use crate::error::Result;
use crate::generate::{Build, altered};
use crate::json::child;
use crate::shape::{Alt, Model, Style};

/// How many values of one sample are tried empty.
const MAX_EMPTIED: usize = 100;

pub fn add_findings(gate: &Gate, build: &Build, findings: &mut Vec<Finding>) -> Result<()> {
    for (id, (found, description)) in &build.events {
        let Some(new) = gate.new.get(id) else { continue };
        let (mut code, sides) = (Code::start(found)?.0, new.sides()?);
        let old = gate.old.get(id).filter(|_| gate.mode_of(new).covers(Direction::Backward));
        if let Some(old) = old {
            add_unexplained(findings, released_samples(&mut code, old, &sides, &gate.way_out(id))?);
        }
        let unreadable = own_output(&mut code, new, &sides)?;
        if new.facts.samples.is_empty() && unreadable.is_empty() {
            let message = "The type refused every made-up payload, so the gate knows only its schema, and not its aliases, catch-all variants or map keys.";
            findings.push(Finding::new(
                id,
                Warning,
                "no-samples",
                message,
                "Give the struct a `#[schemars(example = …)]`.",
            ));
        }
        // Both come from a missing default, and this one says so.
        findings.retain(|other| {
            other.rule != "field-now-omitted"
                || !unreadable.iter().any(|finding| finding.id() == other.id() && finding.path == other.path)
        });
        add_unexplained(findings, unreadable);
        add_unexplained(findings, Vec::from_iter(untrue_schema(&mut code, new, &sides.writer)?));
        if let Some((newest, found)) = build.newest_reader(id) {
            let mut examples = description.writes["examples"].clone();
            crate::json::normalize(&mut examples);
            let released = gate.old.get(id).filter(|_| gate.old.contains_key(newest));
            findings.extend(upcasts(&mut Code::start(found)?.0, new, released, &examples, newest)?);
        }
    }
    Ok(())
}

pub fn sample_refused(id: &EventVersion, sample: &Value, path: &str, reason: &str, way_out: &str) -> Finding {
    let message = format!("The new code refuses a committed sample at {}: {reason}.", place(path));
    let fix = format!("Keep reading what was written, or {way_out}.");
    Finding::new(id, Breaking, "sample-refused", message, fix)
        .at(path)
        .shown_by(Direction::Backward, Some(sample.clone()))
}

fn released_samples(code: &mut Code, old: &Contract, new: &Sides, way_out: &str) -> Result<Vec<Finding>> {
    let (was, Sides { writer, reader }) = (old.sides()?.reader, new);
    let schemas_show = |sample| reader.misfit(reader.root, sample).is_some() && was.misfit(was.root, sample).is_none();
    let mut findings = Vec::new();
    for sample in old.facts.samples.iter().filter(|sample| !schemas_show(sample)) {
        match code.read(sample)? {
            Answer::Refused { path, reason, .. } => {
                findings.push(sample_refused(&old.id(), sample, &with_field(&path, &reason), &reason, way_out));
            }
            Answer::Read { written: Some(written), .. } => {
                let Some(path) = altered(code, writer, sample, &written)? else { continue };
                let show =
                    |payload: &Value| payload.pointer(&path).map_or_else(|| "nothing".to_owned(), Value::to_string);
                let message = format!(
                    "The new code reads {} at {} of a committed sample, and writes it back as {}.",
                    show(sample),
                    place(&path),
                    show(&written)
                );
                let finding = Finding::new(
                    &old.id(),
                    Breaking,
                    "sample-changed",
                    message,
                    format!("Keep the value as it was written, or {way_out}."),
                );
                findings.push(finding.at(path).shown_by(Direction::Backward, Some(sample.clone())));
            }
            Answer::Read { .. } => {}
        }
    }
    Ok(findings)
}

/// serde reports a missing field at the struct that lacks it.
fn with_field(path: &str, reason: &str) -> String {
    reason
        .strip_prefix("missing field `")
        .map_or_else(|| path.to_owned(), |name| child(path, name.trim_end_matches('`')))
}

fn own_output(code: &mut Code, contract: &Contract, sides: &Sides) -> Result<Vec<Finding>> {
    let suspected = mismatches(&sides.writer, &sides.reader)
        .into_iter()
        .filter(|found| found.kind.refuses() && found.kind != Kind::Undecided);
    let mut outputs: Vec<_> =
        suspected.filter_map(|found| Some((found.example?, Some((found.path, found.pointers.1))))).collect();
    // A type that cannot read anything that it writes has no samples.
    let made_up = sides.writer.instance(sides.writer.root, Style::Full).filter(|_| contract.facts.samples.is_empty());
    for sample in contract.facts.samples.iter().chain(&made_up) {
        // `None`, zero and empty are what a writer leaves out.
        let mut payloads = vec![sample.clone()];
        sides.writer.walk(sample, |path, node, _, value| {
            let empty = sides
                .writer
                .instance(node, Style::Empty)
                .filter(|empty| empty != value && payloads.len() < MAX_EMPTIED);
            if let (Some(empty), false) = (empty, path.is_empty()) {
                let mut payload = sample.clone();
                payload.pointer_mut(path).into_iter().for_each(|slot| *slot = empty.clone());
                payloads.push(payload);
            }
        });
        for payload in &payloads {
            outputs.extend(code.read(payload)?.written().map(|written| (written, None)));
        }
    }
    // serde cannot read 128-bit integers inside a flattened struct, or an enum that is not externally tagged.
    for site in sides.writer.sites() {
        let wide = |alt: &Alt| matches!(alt, Alt::Integer(integers) if integers.max > u64::MAX.into());
        let payload = sides.writer.embed(&site, 1.into()).filter(|_| sides.writer.alts(site.node).iter().any(wide));
        if let Some(payload) = payload
            && matches!(code.read(&payload)?, Answer::Refused { reason, .. } if reason.contains("128 is not supported"))
        {
            outputs.push((payload, Some((site.path(), String::new()))));
        }
    }
    let mut findings = Vec::new();
    for (output, suspect) in outputs {
        let (path, reason) = match code.read(&output)? {
            Answer::Refused { path, reason, .. } => (with_field(&path, &reason), reason),
            Answer::Read { written: Some(again), .. } if suspect.is_none() => {
                let mut appeared = None;
                sides.writer.walk(&again, |path, _, _, _| {
                    if output.pointer(path).is_none() {
                        appeared.get_or_insert_with(|| path.to_owned());
                    }
                });
                let Some(path) = appeared else { continue };
                (path, "the value that it leaves out is not the default".to_owned())
            }
            Answer::Read { .. } => continue,
        };
        let (path, pointer) = suspect.unwrap_or((path, String::new()));
        let message = format!("The type cannot read its own output at {}: {reason}.", place(&path));
        let fix = "Give a field that may be left out `#[serde(default)]`, and make reading the inverse of writing.";
        let finding = Finding::new(&contract.id(), Breaking, "unreadable-output", message, fix).at(path);
        findings.push(Finding { pointer, ..finding.shown_by(Direction::Backward, Some(output)) });
    }
    Ok(findings)
}

fn untrue_schema(code: &mut Code, contract: &Contract, writer: &Model) -> Result<Option<Finding>> {
    let mut hidden = None;
    for sample in &contract.facts.samples {
        let Some(written) = code.read(sample)?.written() else { continue };
        let finding = |severity, path: String, message: &str, fix| {
            let finding = Finding::new(
                &contract.id(),
                severity,
                "schema-untrue",
                format!("The code writes {} {message}.", place(&path)),
                fix,
            );
            Finding { example: Some(written.clone()), ..finding.at(path) }
        };
        if let Some(path) = writer.misfit(writer.root, &written) {
            let fix = "Say what a custom serializer writes, as with `#[schemars(with = \"String\")]`.";
            return Ok(Some(finding(Breaking, path, "in a form that its schema does not allow", fix)));
        }
        writer.walk(&written, |path, node, alt, value| {
            if let (Some(Alt::Object(object)), Value::Object(members)) = (alt.map(|alt| &writer.alts(node)[alt]), value)
                && let Some(name) = members.keys().find(|name| object.place_of(name).is_none())
            {
                hidden = Some(finding(
                    Warning,
                    child(path, name),
                    "though its schema lacks it, so the gate cannot guard it",
                    "Add the field to the schema.",
                ));
            }
        });
    }
    Ok(hidden)
}

/// A `TryFrom` may rightly refuse a made-up sample. It may not refuse one that is real, or that it took before.
fn upcasts(
    newest: &mut Code,
    contract: &Contract,
    released: Option<&Contract>,
    examples: &Value,
    newest_id: &EventVersion,
) -> Result<Option<Finding>> {
    let Contract { facts, .. } = contract;
    let mut findings = Vec::new();
    for sample in &facts.not_upcast {
        let Answer::Refused { reason, panicked, .. } = newest.read_version(facts.version, sample)? else { continue };
        if released.is_some_and(|old| old.facts.not_upcast.contains(sample)) {
            continue;
        }
        let taken_before = released.is_some_and(|old| old.facts.samples.contains(sample));
        let real = examples.as_array().is_some_and(|examples| examples.contains(sample));
        let breaking = panicked || taken_before || real || facts.not_upcast.len() == facts.samples.len();
        let message = format!("The upcast to v{} refuses a sample of v{}: {reason}.", newest_id.version, facts.version);
        let fix = if panicked {
            "Make the conversion handle it, or write it as `TryFrom` and return an error.".to_owned()
        } else {
            format!(
                "Make the conversion handle it. If v{0} never wrote such values, give v{0} a `#[schemars(example = …)]` of a real one.",
                facts.version
            )
        };
        let finding =
            Finding::new(&contract.id(), if breaking { Breaking } else { Warning }, "upcast-failed", message, fix);
        findings.push(finding.shown_by(Direction::Backward, Some(sample.clone())));
    }
    Ok(findings.into_iter().min_by_key(|finding| finding.severity))
}
