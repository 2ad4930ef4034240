//! The combinations that serde compiles, and then cannot write or cannot read back.

use outbox_contract::compatibility::Direction;
use outbox_contract::contract::Contract;
use outbox_contract::json::child;
use outbox_contract::shape::{Alt, Model, Site, Style};

use super::finding::{Finding, Severity, place};
use crate::discover::{Answer, Code};
use crate::error::Result;

const UNWRITABLE: &str = "unwritable";
const UNREADABLE: &str = "unreadable-output";
const IN_A_STRUCT: &str = "Put the data in a struct, or give the enum `content` beside its `tag`.";
const RENAME: &str = "Rename one of the two.";

struct Fault {
    rule: &'static str,
    path: String,
    cause: String,
    fix: &'static str,
}

/// A fault explains what the schemas seem to say at its place, so it takes the place of those findings.
pub fn add_findings(
    code: &mut Code,
    old: Option<&Contract>,
    new: &Contract,
    writer: &Model,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    // What was released as it is must not fail because the tool has learned to see it.
    let released = new.metadata.behaviour.is_none()
        || old.is_some_and(|old| {
            old.same_shape(new) && old.metadata.broken_samples == new.metadata.broken_samples
        });
    let mut faults = Vec::new();
    for site in writer.sites().iter().rev() {
        faults.extend(in_schema(writer, site));
    }
    for site in writer.sites().iter().rev() {
        if faults.is_empty() {
            faults.extend(in_code(code, writer, site)?);
        }
    }
    faults.extend(null_refused(code, writer)?);
    for Fault {
        rule,
        path,
        cause,
        fix,
    } in faults
    {
        let verb = if rule == UNWRITABLE {
            "be written"
        } else {
            "read its own output"
        };
        let message = format!("The type cannot {verb} at {}: {cause}.", place(&path));
        if released {
            findings.push(Finding::new(&new.id(), Severity::Warning, rule, message, fix).at(path));
        } else {
            findings.retain(|other| {
                !(other.id() == new.id()
                    && ["undecidable", "type-changed", "null-written"].contains(&other.rule)
                    && (path == other.path
                        || other.rule != "null-written"
                            && path.starts_with(&format!("{}/", other.path))))
            });
            let finding = Finding::new(&new.id(), Severity::Breaking, rule, message, fix);
            findings.push(finding.at(path).shown_by(Direction::Backward, None));
        }
    }
    Ok(())
}

fn in_schema(writer: &Model, site: &Site) -> Option<Fault> {
    if let Some(variant) = writer.nodes[site.node].untaggable.first() {
        let cause =
            format!("the variant `{variant}` holds no struct or map, so its tag has nowhere to go");
        return Some(Fault {
            rule: UNWRITABLE,
            path: site.path(),
            cause,
            fix: IN_A_STRUCT,
        });
    }
    let name = writer.alts(site.node).iter().find_map(|alt| match alt {
        Alt::Object(object) => object.repeated.as_ref(),
        _ => None,
    })?;
    let cause = format!("`{name}` is both a tag and a field, so it is written twice");
    Some(Fault {
        rule: UNREADABLE,
        path: child(&site.path(), name),
        cause,
        fix: RENAME,
    })
}

/// Only serde's own complaints count: the user's code may rightly refuse a made-up value.
fn in_code(code: &mut Code, writer: &Model, site: &Site) -> Result<Option<Fault>> {
    for (index, alt) in writer.alts(site.node).iter().enumerate() {
        let value = writer
            .instance_of(site.node, index, Style::Full)
            .filter(|_| matches!(alt, Alt::Any | Alt::Object(_)));
        let Some(payload) = value.and_then(|value| writer.embed(site, value)) else {
            continue;
        };
        let (Answer::Refused { reason, .. }
        | Answer::Read {
            fault: Some(reason),
            ..
        }) = code.read(&payload)?
        else {
            continue;
        };
        let reason = reason.split(" at line ").next().unwrap_or_default();
        // schemars describes a tagged variant that holds a scalar or a list as one that holds nothing.
        let only_tag = matches!(alt, Alt::Object(object) if object.fields.len() == 1 && writer.tags(object).count() == 1);
        let compound_key = ["a tuple", "struct", "a sequence", "tuple struct"]
            .iter()
            .any(|kind| {
                reason.starts_with(&format!(
                    "invalid type: string \"some-key\", expected {kind}"
                ))
            });
        let (rule, cause, fix) = if reason.starts_with("invalid type: newtype struct") {
            let cause = "raw JSON cannot be read inside a flattened struct, or an enum that is not externally tagged";
            (UNREADABLE, cause, "Use `serde_json::Value` there.")
        } else if only_tag && reason.starts_with("invalid type: map, expected") {
            (
                UNWRITABLE,
                "a variant holds no struct or map, so its tag has nowhere to go",
                IN_A_STRUCT,
            )
        } else if reason.starts_with("duplicate field") {
            (UNREADABLE, reason, RENAME)
        } else if reason.starts_with("cannot serialize tagged newtype")
            || reason.starts_with("can only flatten")
        {
            (UNWRITABLE, reason, "Put the data in a field of a struct.")
        } else if compound_key || reason == "key must be a string" {
            (
                UNWRITABLE,
                "the keys of a JSON map cannot be tuples or structs",
                "Use a list of pairs, or keys that are written as strings.",
            )
        } else {
            continue;
        };
        return Ok(Some(Fault {
            rule,
            path: site.path(),
            cause: cause.to_owned(),
            fix,
        }));
    }
    Ok(None)
}

/// Of two fields with one name, the schema shows the flattened one and serde reads the other.
fn null_refused(code: &mut Code, writer: &Model) -> Result<Option<Fault>> {
    for place in writer.places() {
        let nullable = writer
            .alts(place.site.node)
            .iter()
            .any(|alt| matches!(alt, Alt::Null));
        if nullable
            && !place.optional
            && let Some(payload) = writer.embed(&place.site, serde_json::Value::Null)
            && let Answer::Refused { path, reason, .. } = code.read(&payload)?
            && path == place.site.path()
            && reason.starts_with("invalid type: null")
        {
            let cause = "it has an `Option` there and refuses null, as when a flattened field has the name of another";
            let fix = "Give each field a name of its own, and make reading the inverse of writing.";
            return Ok(Some(Fault {
                rule: UNREADABLE,
                path,
                cause: cause.to_owned(),
                fix,
            }));
        }
    }
    Ok(None)
}
