//! Deliberate breaks, from `waivers.toml` beside the schemas.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use outbox_contract::contract::EventVersion;
use outbox_contract::json::split_last;
use serde::Deserialize;

use super::change;
use super::finding::{Finding, Severity};
use super::judge::Gate;
use crate::error::{Error, Result};

pub const FILE: &str = "waivers.toml";

/// Rules under which an earlier release of the tool reported a cause, each with a rule that the cause may have now.
const FORMER_RULES: [(&str, &str); 8] = [
    ("type-changed", "variant-added"),
    ("type-changed", "variant-removed"),
    ("type-changed", "variant-renamed"),
    ("field-renamed", "variant-added"),
    ("field-renamed", "variant-removed"),
    ("field-renamed", "variant-renamed"),
    ("field-removed", "field-now-omitted"),
    ("field-removed", "map-key-changed"),
];

pub struct Waiver {
    places: Vec<Place>,
    rule: String,
    change: Option<BTreeSet<String>>,
    reason: String,
}

/// What tells the age of a waiver that names no change.
pub struct Earlier<'a> {
    pub at_baseline: Vec<Waiver>,
    /// The waivers of the commit that last edited a version's file, where that is known.
    pub at_last_edit: &'a dyn Fn(&EventVersion) -> Result<Option<Vec<Waiver>>>,
}

pub fn read(folder: &Path) -> Result<Vec<Waiver>> {
    let path = folder.join(FILE);
    if !path.exists() {
        return Ok(Vec::new());
    }
    parse(&crate::files::read(&path)?)
        .map_err(|cause| Error::malformed(path.display().to_string(), cause))
}

/// An earlier copy of the file. A malformed one let nothing pass, and must not block its own repair.
pub fn released(bytes: &[u8]) -> Vec<Waiver> {
    parse(bytes).unwrap_or_default()
}

/// Lets each finding pass whose change is waived, and reports the waivers that find none.
pub fn apply(
    gate: &Gate,
    waivers: Vec<Waiver>,
    earlier: Earlier,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    change::name_all(gate, findings)?;
    let (named, unnamed): (Vec<_>, Vec<_>) = waivers
        .into_iter()
        .partition(|waiver| waiver.change.is_some());
    let mut unused = apply_named(named, findings);
    let mut left = with_ages(unnamed, earlier.at_baseline);
    for fits in [Waiver::is_at, Waiver::was_at] {
        for (waiver, inherited) in std::mem::take(&mut left) {
            let mut covered = None;
            for finding in findings.iter_mut().filter(|finding| fits(&waiver, finding)) {
                if !inherited || still_covers(gate, &waiver, earlier.at_last_edit, finding)? {
                    covered = Some(finding);
                    break;
                }
            }
            match covered {
                Some(finding) => waive(finding, waiver.reason),
                None => left.push((waiver, inherited)),
            }
        }
    }
    unused.extend(left.into_iter().map(|(waiver, _)| waiver));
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
fn apply_named(waivers: Vec<Waiver>, findings: &mut [Finding]) -> Vec<Waiver> {
    let mut used = BTreeSet::new();
    for finding in findings {
        let mut covering: Vec<_> = waivers
            .iter()
            .enumerate()
            .filter(|(_, waiver)| {
                let mut phrases = finding.change.iter();
                waiver.is_at(finding)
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

/// Each waiver, and whether the baseline has it. A new reason does not make it new, but a second entry is.
fn with_ages(waivers: Vec<Waiver>, mut released: Vec<Waiver>) -> Vec<(Waiver, bool)> {
    let mut aged: Vec<_> = waivers.into_iter().map(|waiver| (waiver, false)).collect();
    for reworded in [false, true] {
        for (waiver, inherited) in aged.iter_mut().filter(|(_, inherited)| !inherited) {
            let matched = released
                .iter()
                .position(|old| old.is_like(waiver) && (reworded || old.reason == waiver.reason));
            *inherited = matched.map(|index| released.remove(index)).is_some();
        }
    }
    aged
}

/// A released waiver that names no change covers what the baseline raises too, or else the change that it was
/// committed ahead of.
fn still_covers(
    gate: &Gate,
    waiver: &Waiver,
    at_last_edit: &dyn Fn(&EventVersion) -> Result<Option<Vec<Waiver>>>,
    finding: &Finding,
) -> Result<bool> {
    let id = finding.id();
    let unedited = gate.old.contains_key(&id) && gate.old.get(&id) == gate.new.get(&id);
    if unedited || finding.change.is_empty() {
        return Ok(true);
    }
    let came_later =
        at_last_edit(&id)?.is_some_and(|then| !then.iter().any(|old| old.is_like(waiver)));
    Ok(came_later && change::is_first_at_its_place(gate, finding)?)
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

    /// Whether an earlier release of the tool may have given the finding this waiver's rule and path.
    fn was_at(&self, finding: &Finding) -> bool {
        let rules = [self.rule.as_str(), finding.rule];
        let fits = |place: &Place| match finding.pattern {
            // It may have found another example, or none.
            Some(_) if rules.contains(&"undecidable") => rules
                .iter()
                .any(|rule| ["schema-narrowed", "schema-widened"].contains(rule)),
            Some(_) => self.rule == finding.rule && finding.overlaps(&place.path),
            None => {
                FORMER_RULES.contains(&rules.into())
                    && (finding.path == place.path
                        || (self.rule == "field-renamed"
                            && finding.path == split_last(&place.path).0))
            }
        };
        finding.severity != Severity::Info
            && self
                .places
                .iter()
                .any(|place| place.id == finding.id() && fits(place))
    }

    fn names(&self, phrase: &str) -> bool {
        self.change.iter().any(|change| change.contains(phrase))
    }

    fn is_like(&self, other: &Self) -> bool {
        (&self.places, &self.rule) == (&other.places, &other.rule)
    }

    fn unused(&self, findings: &[Finding]) -> Option<Finding> {
        let (state, fix) = if findings.iter().any(|finding| self.is_at(finding)) {
            (
                "was written for another change than the one found here",
                format!(
                    "Remove it from {FILE}. If this change is deliberate too, give it a waiver of its own."
                ),
            )
        } else {
            ("matches no finding", format!("Remove it from {FILE}."))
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
