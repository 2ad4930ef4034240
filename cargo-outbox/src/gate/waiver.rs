//! Deliberate breaks, from `waivers.toml` beside the schemas.

use std::path::Path;

use outbox_contract::contract::EventVersion;
use serde::Deserialize;

use super::finding::{Finding, Severity};
use crate::error::{Error, Result};

pub const FILE: &str = "waivers.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    waiver: Vec<Waiver>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    event: String,
    version: Option<u32>,
    rule: String,
    #[serde(default)]
    path: String,
    reason: String,
}

pub fn read(folder: &Path) -> Result<Vec<Waiver>> {
    let path = folder.join(FILE);
    if !path.exists() {
        return Ok(Vec::new());
    }
    let malformed = |cause| Error::malformed(path.display().to_string(), cause);
    let file: File = toml::from_slice(&crate::files::read(&path)?)
        .map_err(|error| malformed(error.to_string().trim_end().to_owned()))?;
    match file
        .waiver
        .iter()
        .find(|waiver| waiver.reason.trim().is_empty())
    {
        Some(waiver) => Err(malformed(format!(
            "the waiver of `{}` for {} gives no reason",
            waiver.rule, waiver.event
        ))),
        None => Ok(file.waiver),
    }
}

/// Each waiver lets one finding pass. One that finds none is reported, lest it hide a later break.
pub fn apply(waivers: Vec<Waiver>, findings: &mut Vec<Finding>) {
    for waiver in waivers {
        let named = |finding: &&mut Finding| {
            finding.severity != Severity::Info
                && finding.rule != "stale"
                && (&finding.event, finding.version, finding.rule, &finding.path)
                    == (&waiver.event, waiver.version, &waiver.rule, &waiver.path)
        };
        if let Some(finding) = findings.iter_mut().find(named) {
            (finding.severity, finding.waived) = (Severity::Info, Some(waiver.reason));
        } else {
            let id = EventVersion {
                name: waiver.event,
                version: waiver.version.unwrap_or(0),
            };
            let message = format!(
                "The waiver of `{}` matches no finding, and would hide a later one.",
                waiver.rule
            );
            findings.push(
                Finding::new(
                    &id,
                    Severity::Warning,
                    "waiver-unused",
                    message,
                    format!("Remove it from {FILE}."),
                )
                .at(waiver.path),
            );
        }
    }
}

/// The entry that would waive a finding, but for its reason.
pub fn template(finding: &Finding) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let version = finding
        .version
        .map(|version| format!("version = {version}\n"))
        .unwrap_or_default();
    format!(
        "[[waiver]]\nevent = {}\n{version}rule = {}\npath = {}\nreason = \"\"",
        quoted(&finding.event),
        quoted(finding.rule),
        quoted(&finding.path)
    )
}
