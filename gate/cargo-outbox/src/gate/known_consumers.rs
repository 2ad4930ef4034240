//! What a change does to the consumers that `consumers.toml` lists.

use std::collections::BTreeSet;

use outbox_contract::contract::{Contracts, EventVersion};

use super::finding::{Finding, Severity};
use crate::consumers::{Consumers, FILE};

/// A finding for each consumer that can read no version that is still written.
pub fn behind(consumers: &Consumers, new: &Contracts) -> Vec<Finding> {
    let mut findings = Vec::new();
    for consumer in consumers.all() {
        for (name, &version) in &consumer.reads {
            let id = |version| EventVersion {
                name: name.clone(),
                version,
            };
            let mut versions = new
                .range(id(0)..=id(u32::MAX))
                .map(|(_, one)| &one.metadata);
            let oldest_written = versions.find(|one| !one.retired && !one.decode_only);
            let fix = match oldest_written.map(|one| one.version) {
                Some(oldest) if oldest <= version => continue,
                Some(oldest) => format!(
                    "Keep writing v{version} until `{}` reads v{oldest}, and then raise its entry in {FILE}.",
                    consumer.name
                ),
                None => format!(
                    "Keep writing the event until `{}` does without it, and then remove it from that entry in {FILE}.",
                    consumer.name
                ),
            };
            let message = format!(
                "`{}` reads up to v{version}, and no such version is written any more.",
                consumer.name
            );
            findings.push(Finding {
                change: BTreeSet::from([format!("-{}", consumer.name)]),
                ..Finding::new(
                    &id(version),
                    Severity::Breaking,
                    "consumer-behind",
                    message,
                    fix,
                )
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
