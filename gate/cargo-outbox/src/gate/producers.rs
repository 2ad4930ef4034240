//! Holds a consumer's structs against the contracts of its producers.

use std::collections::BTreeSet;

use outbox_contract::contract::{Contract, Contracts, versions};

use super::finding::{Finding, place, refused_path};
use super::readers::{self, COPY_AGAIN, LACKS, UNREAD, broken};
use crate::discover::{Answer, Code};
use crate::error::Result;
use crate::generate::Build;
use crate::producers::Producer;

pub fn findings(producers: &[Producer], build: &Build, own: &Contracts) -> Result<Vec<Finding>> {
    let live = || {
        own.values()
            .filter(|one| !one.metadata.retired && build.events.contains_key(&one.id()))
    };
    // Those that have the event, and of them only those with its aggregate, if there are any.
    let producers_of = |copy: &Contract| {
        let having = producers.iter().filter_map(|producer| {
            let (_, original) = versions(&producer.contracts, &copy.metadata.name).next_back()?;
            Some((
                &producer.contracts,
                original.metadata.aggregate == copy.metadata.aggregate,
            ))
        });
        let (same, other): (Vec<_>, Vec<_>) = having.partition(|(_, is_same)| *is_same);
        if same.is_empty() { other } else { same }
    };
    let reads_nothing = live().all(|copy| producers_of(copy).is_empty());
    let (mut findings, mut names) = (Vec::new(), BTreeSet::new());
    for newest in live()
        .rev()
        .filter(|one| !producers.is_empty() && names.insert(&one.metadata.name))
    {
        let name = &newest.metadata.name;
        let writers = producers_of(newest);
        if writers.is_empty() {
            let original = original_of(newest, producers, own);
            if newest.metadata.decode_only && !is_written_here(own, name)
                || original.is_some()
                || reads_nothing
            {
                findings.push(unknown_event(newest, original, producers));
            }
        }
        let mut said = BTreeSet::new();
        for (contracts, _) in writers {
            let mut found = readers::findings(contracts, own, name)?;
            add_refused_samples(contracts, build, name, &mut found)?;
            if found.is_empty() {
                found = sets_behind(contracts, build, name);
            }
            let earlier = said.clone();
            said.extend(found.iter().map(|finding| finding.message.clone()));
            findings.extend(
                found
                    .into_iter()
                    .filter(|finding| !earlier.contains(&finding.message)),
            );
        }
    }
    Ok(findings)
}

fn is_written_here(own: &Contracts, name: &str) -> bool {
    versions(own, name).any(|(_, one)| !one.metadata.retired && !one.metadata.decode_only)
}

/// A producer's event that no struct here names, and that has the aggregate and the very fields of `copy`.
fn original_of<'a>(
    copy: &Contract,
    producers: &'a [Producer],
    own: &Contracts,
) -> Option<&'a Contract> {
    let fields = |contract: &Contract| {
        Some(
            contract.writes["properties"]
                .as_object()?
                .keys()
                .cloned()
                .collect::<BTreeSet<_>>(),
        )
    };
    let mut all = producers
        .iter()
        .flat_map(|producer| producer.contracts.values());
    all.find(|original| {
        original.metadata.aggregate == copy.metadata.aggregate
            && fields(original).is_some_and(|theirs| Some(theirs) == fields(copy))
            && versions(own, &original.metadata.name).all(|(_, one)| one.metadata.retired)
    })
}

fn unknown_event(copy: &Contract, original: Option<&Contract>, producers: &[Producer]) -> Finding {
    let searched: Vec<_> = producers.iter().map(|one| one.name.as_str()).collect();
    let message = format!(
        "No event has this name in {}, so a handler would never get one.",
        searched.join(" or ")
    );
    let fix = match original {
        Some(original) => format!(
            "If it is the producer's `{0}`, write `#[outbox(name = {0:?})]`.",
            original.metadata.name
        ),
        None => {
            "Give it the producer's name with `#[outbox(name = \"…\")]`, or name its producer too."
                .to_owned()
        }
    };
    broken(&copy.id(), LACKS, message, fix)
}

/// The consumer's code may refuse more than its schema says.
fn add_refused_samples(
    producer: &Contracts,
    build: &Build,
    name: &str,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    for (id, original) in versions(producer, name) {
        let Some((found, _)) = build.events.get(id) else {
            continue;
        };
        let (writer, (mut code, _)) = (original.sides()?.writer, Code::start(found)?);
        let samples = original.metadata.samples.iter();
        for sample in samples.filter(|sample| writer.invalid_at(writer.root, sample).is_none()) {
            let Answer::Refused { path, reason, .. } = code.read(sample)? else {
                continue;
            };
            let path = refused_path(&path, &reason);
            if !findings
                .iter()
                .any(|other| other.id() == *id && other.overlaps(&path))
            {
                let message = format!(
                    "The consumer refuses a sample of the producer at {}: {reason}.",
                    place(&path)
                );
                findings.push(Finding {
                    example: Some(sample.clone()),
                    ..broken(id, UNREAD, message, COPY_AGAIN).at(path)
                });
            }
        }
    }
    Ok(())
}

/// A struct for a version is of no use to a set that does not reach it.
fn sets_behind(producer: &Contracts, build: &Build, name: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for set in &build.sets {
        for (newest, oldest) in set.members.iter().filter(|(id, _)| id.name == name) {
            let unread = readers::message_versions(producer, name)
                .filter(|version| !(*oldest..=newest.version).contains(version));
            findings.extend(unread.map(|version| Finding {
                location: Some(set.location.clone()),
                ..readers::version_unread(newest, version, &format!("the set `{}`", set.ident))
            }));
        }
    }
    findings
}
