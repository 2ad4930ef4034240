//! What a change does to the consumers that `consumers.toml` lists.

use std::collections::{BTreeMap, BTreeSet};

use outbox_contract::contract::{Contracts, EventVersion, versions, written_as};

use super::change::digest;
use super::finding::{Finding, Severity};
use super::readers;
use crate::consumers::{Consumer, Consumers, FILE};
use crate::error::Result;

/// A finding for each consumer that can read nothing that is still written, or that this change first lets stall.
pub fn behind(consumers: &Consumers, old: &Contracts, new: &Contracts) -> Vec<Finding> {
    let mut findings = Vec::new();
    for consumer in consumers.all() {
        for (name, &version) in &consumer.reads {
            // Each version that can be enqueued, with the oldest that can read its messages.
            let written = |all: &Contracts| -> Vec<_> {
                let writable = versions(all, name)
                    .filter(|(_, one)| !one.metadata.retired && !one.metadata.decode_only);
                writable
                    .map(|(id, one)| (id.version, written_as(all, one)))
                    .collect()
            };
            let (was, is, who) = (written(old), written(new), &consumer.name);
            let newly_unread = is.iter().find(|(own, oldest)| {
                *oldest > version
                    && !was
                        .iter()
                        .any(|(same, oldest)| same == own && *oldest > version)
            });
            let (problem, fix) = match (is.iter().map(|(_, oldest)| *oldest).min(), newly_unread) {
                (None, _) => (
                    "no such version is written any more".to_owned(),
                    format!(
                        "Keep writing the event until `{who}` does without it, and then remove it from that entry in {FILE}."
                    ),
                ),
                (Some(oldest), _) if oldest > version => (
                    "no such version is written any more".to_owned(),
                    format!(
                        "Keep writing v{version} until `{who}` reads v{oldest}, and then raise its entry in {FILE}."
                    ),
                ),
                (_, Some((unread, _))) => (
                    format!("would stall at the first v{unread} that is enqueued"),
                    format!(
                        "Give v{unread} a `downcast_to`, or mark it `decode_only` until `{who}` reads it, and then raise its entry in {FILE}."
                    ),
                ),
                (_, None) => continue,
            };
            let (id, message) = (
                EventVersion {
                    name: name.clone(),
                    version,
                },
                format!("`{who}` reads up to v{version}, and {problem}."),
            );
            findings.push(Finding {
                change: BTreeSet::from([format!("-{who}")]),
                ..Finding::new(&id, Severity::Breaking, "consumer-behind", message, fix)
            });
        }
    }
    findings
}

/// What a change breaks in the consumers whose own files are listed, by their names.
pub struct Breaks(BTreeMap<String, Vec<Finding>>);

impl Breaks {
    /// Adds a finding for each break that none of `findings` shows. One that the baseline has too is a warning.
    pub fn find(
        consumers: &Consumers,
        old: &Contracts,
        new: &Contracts,
        findings: &mut Vec<Finding>,
    ) -> Result<Self> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (consumer, copies) in consumers.with_files() {
            let (who, breaks) = (
                &consumer.name,
                all.entry(consumer.name.clone()).or_default(),
            );
            for (name, newest) in &consumer.reads {
                let before = readers::findings(old, copies, name)?;
                for found in readers::findings(new, copies, name)? {
                    let is_new = !before
                        .iter()
                        .any(|other| (other.id(), &other.message) == (found.id(), &found.message));
                    // `behind` reports a version that is too new.
                    let is_behind = found.rule == readers::VERSION_UNREAD
                        && readers::message_versions(new, name).all(|version| version >= *newest);
                    let is_shown = is_new
                        && findings.iter().any(|other| {
                            other.severity == Severity::Breaking && shows(other, &found)
                        });
                    if !is_shown && !is_behind {
                        findings.push(Finding {
                            rule: "consumer-broken",
                            severity: if is_new {
                                Severity::Breaking
                            } else {
                                Severity::Warning
                            },
                            message: format!("`{who}` cannot read this event. {}", found.message),
                            fix: format!(
                                "Keep writing what `{who}` reads, or change `{who}` first."
                            ),
                            change: BTreeSet::from([
                                format!("-{who}"),
                                digest(std::slice::from_ref(&found.message)),
                            ]),
                            pointer: String::new(),
                            ..found.clone()
                        });
                    }
                    breaks.extend(is_new.then_some(found));
                }
            }
        }
        Ok(Self(all))
    }

    /// Gives each finding the consumers of its event. One with files of its own is named only where it breaks.
    pub fn name_in(&self, findings: &mut [Finding], consumers: &Consumers) {
        for finding in findings {
            let is_concerned = |consumer: &&Consumer| match self.0.get(&consumer.name) {
                None => true,
                Some(_) if finding.rule.starts_with("consumer-") => {
                    finding.change.contains(&format!("-{}", consumer.name))
                }
                Some(breaks) => {
                    ["key-changed", "version-removed"].contains(&finding.rule)
                        || breaks.iter().any(|found| shows(finding, found))
                }
            };
            finding.consumers = consumers
                .of(&finding.event)
                .filter(is_concerned)
                .cloned()
                .collect();
        }
    }
}

/// Whether a finding about the producer's edit is the cause of a consumer's break.
fn shows(finding: &Finding, found: &Finding) -> bool {
    let is_about_payloads = !found.path.is_empty() || found.rule == readers::UNREAD;
    finding.id() == found.id()
        && if is_about_payloads {
            finding.direction.is_some() && finding.overlaps(&found.path)
        } else {
            finding.rule == "aggregate-changed"
        }
}
