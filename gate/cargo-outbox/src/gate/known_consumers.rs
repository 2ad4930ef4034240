//! What a change does to the consumers that `consumers.toml` lists.

use std::collections::BTreeSet;

use outbox_contract::contract::{Contracts, EventVersion, versions, written_as};

use super::finding::{Finding, Severity};
use crate::consumers::{Consumers, FILE};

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

pub fn name_in(findings: &mut [Finding], consumers: &Consumers) {
    for finding in findings {
        finding.consumers = consumers.of(&finding.event).cloned().collect();
    }
}
