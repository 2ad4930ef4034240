//! Deliberate breaks, from `waivers.toml` beside the schemas.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use outbox_contract::contract::EventVersion;
use serde::Deserialize;

use super::change;
use super::finding::{Finding, Severity};
use super::judge::Gate;
use crate::error::{Error, Result};

pub const FILE: &str = "waivers.toml";

pub struct Waiver {
    places: Vec<Place>,
    rule: String,
    change: Option<BTreeSet<String>>,
    reason: String,
}

pub fn read(folder: &Path) -> Result<Vec<Waiver>> {
    let path = folder.join(FILE);
    if !path.exists() {
        return Ok(Vec::new());
    }
    parse(&crate::files::read(&path)?)
        .map_err(|cause| Error::malformed(path.display().to_string(), cause))
}

/// Lets each finding pass whose change is waived, and reports the waivers that find none.
pub fn apply(gate: &Gate, waivers: Vec<Waiver>, findings: &mut Vec<Finding>) -> Result<()> {
    change::name_all(gate, findings)?;
    let unused = cover(waivers, findings);
    let warnings: Vec<_> = unused
        .iter()
        .filter_map(|waiver| waiver.unused(findings))
        .collect();
    findings.extend(warnings);
    Ok(())
}

/// The entry that would waive the findings of one change, but for its reason.
pub fn template(findings: &[&Finding]) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let Some(first) = findings.first() else {
        return String::new();
    };
    let rule = format!("rule = {}", quoted(first.rule));
    let mut lines = vec!["[[waiver]]".to_owned()];
    if findings.len() == 1 {
        lines.push(format!("event = {}", quoted(&first.event)));
        lines.extend(first.version.map(|version| format!("version = {version}")));
        lines.extend([rule, format!("path = {}", quoted(&first.path))]);
    } else {
        let places = findings.iter().map(|finding| Place::of(finding));
        lines.push("places = [".to_owned());
        lines.extend(places.map(|place| format!("  {},", quoted(&place.to_string()))));
        lines.extend(["]".to_owned(), rule]);
    }
    let change: BTreeSet<_> = findings.iter().flat_map(|one| &one.change).collect();
    let mut change: Vec<_> = change.into_iter().map(|phrase| quoted(phrase)).collect();
    change.sort_by_key(|phrase| !phrase.starts_with("\"-"));
    lines.push(format!("change = [{}]", change.join(", ")));
    lines.push("reason = \"\"".to_owned());
    lines.join("\n")
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    waiver: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    event: Option<String>,
    version: Option<u32>,
    path: Option<String>,
    #[serde(default)]
    places: Vec<String>,
    rule: String,
    change: Option<BTreeSet<String>>,
    reason: String,
}

#[derive(PartialEq)]
struct Place {
    id: EventVersion,
    path: String,
}

fn parse(bytes: &[u8]) -> Result<Vec<Waiver>, String> {
    let file: File =
        toml::from_slice(bytes).map_err(|error| error.to_string().trim_end().to_owned())?;
    file.waiver.into_iter().map(Waiver::try_from).collect()
}

/// Gives back the unused ones. Several may cover a finding together, when the baseline is several steps back.
fn cover(waivers: Vec<Waiver>, findings: &mut [Finding]) -> Vec<Waiver> {
    let mut used = BTreeSet::new();
    for finding in findings {
        let mut covering: Vec<_> = waivers
            .iter()
            .enumerate()
            .filter(|(_, waiver)| {
                let mut phrases = finding.change.iter();
                waiver.change.is_some()
                    && waiver.is_at(finding)
                    && (finding.change.is_empty() || phrases.any(|phrase| waiver.names(phrase)))
            })
            .collect();
        let covers = |waivers: &[(usize, &Waiver)]| {
            let named = |phrase: &String| waivers.iter().any(|(_, waiver)| waiver.names(phrase));
            !waivers.is_empty() && finding.change.iter().all(named)
        };
        if let Some(alone) = covering.iter().copied().rfind(|one| covers(&[*one])) {
            covering = vec![alone];
        }
        if covers(&covering) {
            used.extend(covering.iter().map(|(index, _)| *index));
            let reasons: Vec<_> = covering
                .iter()
                .map(|(_, one)| one.reason.as_str())
                .collect();
            waive(finding, reasons.join(" "));
        }
    }
    let waivers = waivers.into_iter().enumerate();
    waivers
        .filter_map(|(index, waiver)| (!used.contains(&index)).then_some(waiver))
        .collect()
}

fn waive(finding: &mut Finding, reason: String) {
    (finding.severity, finding.waived) = (Severity::Info, Some(reason));
}

impl Waiver {
    fn is_at(&self, finding: &Finding) -> bool {
        finding.severity != Severity::Info
            && finding.rule != "stale"
            && finding.rule == self.rule
            && self.places.contains(&Place::of(finding))
    }

    fn names(&self, phrase: &str) -> bool {
        self.change.iter().any(|change| change.contains(phrase))
    }

    fn unused(&self, findings: &[Finding]) -> Option<Finding> {
        let (state, fix) = match findings.iter().find(|finding| self.is_at(finding)) {
            Some(_) if self.change.is_none() => (
                "names no `change`, so it covers none",
                format!(
                    "If the change found here is the one that it means, replace it in {FILE} with the entry that `check` prints."
                ),
            ),
            Some(_) => (
                "was written for another change than the one found here",
                format!(
                    "Remove it from {FILE}. If this change is deliberate too, give it a waiver of its own."
                ),
            ),
            None => ("matches no finding", format!("Remove it from {FILE}.")),
        };
        let message = format!("The waiver of `{}` {state}.", self.rule);
        let Place { id, path } = self.places.first()?;
        Some(Finding::new(id, Severity::Warning, "waiver-unused", message, fix).at(path))
    }
}

impl TryFrom<Entry> for Waiver {
    type Error = String;

    fn try_from(entry: Entry) -> Result<Self, String> {
        let subject = entry.event.as_ref().or(entry.places.first());
        let subject = subject
            .map(|name| format!(" for {name}"))
            .unwrap_or_default();
        let fault = |cause: &str| format!("the waiver of `{}`{subject} {cause}", entry.rule);
        if entry.reason.trim().is_empty() {
            return Err(fault("gives no reason"));
        }
        let places = match (entry.event, entry.version, entry.path) {
            (Some(name), version, path) if entry.places.is_empty() => vec![Place {
                id: EventVersion {
                    name,
                    version: version.unwrap_or(0),
                },
                path: path.unwrap_or_default(),
            }],
            (None, None, None) if !entry.places.is_empty() && entry.change.is_some() => {
                let places = entry.places.iter().map(|text| Place::parse(text));
                places
                    .collect::<Option<_>>()
                    .ok_or_else(|| fault("has a place that is not like `OrderPlaced v1 /total`"))?
            }
            _ => {
                return Err(fault(
                    "needs either `event`, `version` and `path`, or `places` and `change`",
                ));
            }
        };
        Ok(Self {
            places,
            rule: entry.rule,
            change: entry.change,
            reason: entry.reason,
        })
    }
}

impl Place {
    fn of(finding: &Finding) -> Self {
        Self {
            id: finding.id(),
            path: finding.path.clone(),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (id, path) = text.split_at(text.find(" /").unwrap_or(text.len()));
        let (name, version) = id.trim_end().rsplit_once(" v")?;
        Some(Self {
            id: EventVersion {
                name: name.to_owned(),
                version: version.parse().ok()?,
            },
            path: path.trim_start().to_owned(),
        })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.id, self.path)
    }
}
