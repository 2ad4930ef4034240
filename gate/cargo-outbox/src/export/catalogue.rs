//! Every version that can still be read, with its types.

use std::collections::BTreeMap;

use outbox_contract::contract::{Contracts, EventVersion, Metadata, is_written, written_as};

use super::names::{Scope, pascal_case};
use super::reading;
use super::types::{Definition, doc};
use crate::consumers::Consumers;
use crate::error::Result;

pub struct Catalogue<'a> {
    /// By name, and then oldest first.
    pub(super) versions: Vec<Version<'a>>,
    pub(super) consumers: &'a Consumers,
    topic: &'a str,
}

pub struct Settings<'a, 'f> {
    /// The relay's template.
    pub topic: &'a str,
    /// Whether times, UUIDs and decimals get the language's own types.
    pub has_native_types: bool,
    pub is_chosen: &'f dyn Fn(&EventVersion) -> bool,
}

pub(super) struct Version<'a> {
    pub metadata: &'a Metadata,
    /// The oldest version that reads what this one enqueues.
    pub written_as: u32,
    /// Whether new messages hold this version's form, also by a downcast.
    pub is_written: bool,
    /// The payload's type, whose name begins those of the others.
    pub root: String,
    pub doc: String,
    pub definitions: Vec<Definition>,
    /// The pointer of each shape that is typed as unknown, and why.
    pub unknowns: Vec<(String, &'static str)>,
}

impl<'a> Catalogue<'a> {
    pub fn new(
        contracts: &'a Contracts,
        consumers: &'a Consumers,
        settings: &Settings<'a, '_>,
    ) -> Result<Self> {
        let live = || contracts.iter().filter(|(_, one)| !one.metadata.retired);
        let mut scope = Scope::default();
        let roots = scope.claim_all(live().map(|(id, _)| {
            let name = pascal_case(&id.name);
            let is_identifier = name.starts_with(|first: char| first.is_ascii_alphabetic());
            let prefix = if is_identifier { "" } else { "Event" };
            (id.name.as_str(), format!("{prefix}{name}V{}", id.version))
        }));
        let versions = live()
            .zip(roots)
            .filter(|((id, _), _)| (settings.is_chosen)(id))
            .map(|((id, contract), root)| {
                let reader = contract.sides()?.reader;
                let (definitions, unknowns) = reading::definitions(
                    &reader,
                    &contract.metadata,
                    &root,
                    &mut scope,
                    settings.has_native_types,
                );
                Ok(Version {
                    metadata: &contract.metadata,
                    written_as: written_as(contracts, contract),
                    is_written: is_written(contracts, id),
                    root,
                    doc: doc(&reader, ""),
                    definitions,
                    unknowns,
                })
            });
        Ok(Self {
            versions: versions.collect::<Result<_>>()?,
            consumers,
            topic: settings.topic,
        })
    }

    /// A sentence for each shape that no target expresses.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.versions.iter().flat_map(|version| {
            let Metadata {
                name,
                version: number,
                ..
            } = version.metadata;
            version.unknowns.iter().map(move |(pointer, why)| {
                format!("{name} v{number}: `#{pointer}` {why}, so it is typed as unknown")
            })
        })
    }

    /// The versions of each event.
    pub(super) fn events(&self) -> impl Iterator<Item = &[Version<'a>]> {
        self.versions
            .chunk_by(|one, next| one.metadata.name == next.metadata.name)
    }

    pub(super) fn by_aggregate(&self) -> BTreeMap<&str, Vec<&Version<'a>>> {
        let mut aggregates = BTreeMap::<_, Vec<_>>::new();
        for version in &self.versions {
            let aggregate = version.metadata.aggregate.as_str();
            aggregates.entry(aggregate).or_default().push(version);
        }
        aggregates
    }

    pub(super) fn topic(&self, aggregate: &str) -> String {
        self.topic.replace("{aggregate}", aggregate)
    }
}
