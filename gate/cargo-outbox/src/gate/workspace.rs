//! The rules about the workspace's code as a whole: what it declares twice, leaves behind or does not build.

use outbox_contract::compatibility::Compatibility;
use outbox_contract::contract::{Contract, Contracts, EventVersion};
use outbox_contract::json::compact;

use super::change;
use super::finding::Finding;
use super::finding::Severity::{Breaking, Warning};
use super::judge::Gate;
use crate::discover::Declaration;
use crate::error::Result;
use crate::generate::{Build, Redeclaration};

pub fn findings(build: &Build, released: &Contracts) -> Result<Vec<Finding>> {
    let unbuilt = build
        .unbuilt
        .iter()
        .map(|found| not_built(build, found, released));
    Ok([disagreements(build)?, sets_behind(build), unbuilt.collect()].concat())
}

/// The versions that two crates declare, and not alike.
pub fn disagreements(build: &Build) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for redeclaration in build.redeclarations()? {
        let [first, second] = redeclaration.structs;
        findings.extend(
            differences(&redeclaration)?
                .into_iter()
                .map(|found| Finding {
                    message: format!(
                        "{first} and {second} both declare this version, and they differ. {}",
                        found.message
                    ),
                    location: Some(second.location.clone()),
                    ..found
                }),
        );
    }
    Ok(findings)
}

/// Two structs agree when each could replace the other. No `change` depends on where they are in the source.
fn differences(redeclaration: &Redeclaration) -> Result<Vec<Finding>> {
    let differ = |cause: String| {
        let fix = "Make them alike, or move the struct to a crate that both use.";
        Finding::new(
            &redeclaration.contracts[0].id(),
            Breaking,
            "declarations-differ",
            cause,
            fix,
        )
    };
    // Each crate is at its own step of a version's life.
    let alone = |contract: &Contract| {
        let mut contract = contract.clone();
        let facts = &mut contract.metadata;
        (facts.decode_only, facts.unstable, facts.compatibility) = (false, false, None);
        Contracts::from([(contract.id(), contract)])
    };
    let ordinals = ["first", "second"];
    let (mut differences, mut seen) = (Vec::new(), Vec::<Finding>::new());
    for (from, to) in [(0, 1), (1, 0)] {
        let gate = Gate {
            old: &alone(&redeclaration.contracts[from]),
            new: &alone(&redeclaration.contracts[to]),
            mode: Compatibility::Full,
            history: &|_| Ok(Vec::new()),
        };
        let mut breaks = gate.findings()?;
        breaks.retain(|found| {
            found.severity == Breaking && !seen.iter().any(|other| mirrors(found, other))
        });
        change::name_all(&gate, &mut breaks)?;
        differences.extend(breaks.iter().map(|found| {
            let cause = format!(
                "Taking the {} as old and the {} as new: {}",
                ordinals[from], ordinals[to], found.message
            );
            Finding {
                example: found.example.clone(),
                change: found
                    .change
                    .iter()
                    .cloned()
                    .chain([found.rule.to_owned()])
                    .collect(),
                ..differ(cause).at(&found.path)
            }
        }));
        seen = breaks;
    }
    if differences.is_empty() {
        differences.extend(ordinals.iter().zip(&redeclaration.misread).filter_map(
            |(reader, sample)| {
                let cause =
                    format!("The {reader} refuses or changes a payload that the other writes.");
                Some(Finding {
                    change: [change::digest(&[cause.clone(), compact(sample.as_ref()?)])].into(),
                    example: sample.clone(),
                    ..differ(cause)
                })
            },
        ));
    }
    Ok(differences)
}

/// Whether a finding is another one, with old and new swapped.
fn mirrors(found: &Finding, other: &Finding) -> bool {
    let is_alike =
        found.rule == other.rule || (found.direction.is_some() && other.direction.is_some());
    is_alike && (found.path == other.path || other.moved_to.as_ref() == Some(&found.path))
}

fn sets_behind(build: &Build) -> Vec<Finding> {
    let members = build
        .sets
        .iter()
        .flat_map(|set| set.members.iter().map(move |(member, _)| (set, member)));
    let findings = members.filter_map(|(set, member)| {
        let (newest, (found, _)) = build
            .events
            .iter()
            .rfind(|(id, _)| id.name == member.name && id.version > member.version)?;
        let message = format!(
            "The set `{}` holds v{}, so code that decodes with it cannot read v{}.",
            set.ident, member.version, newest.version
        );
        let fix = format!(
            "Put `{}` in its variant, and deploy that before anything enqueues v{}.",
            found.ident, newest.version
        );
        Some(Finding {
            location: Some(set.location.clone()),
            ..Finding::new(newest, Warning, "set-behind", message, fix)
        })
    });
    findings.collect()
}

/// An event must be built, or a feature that is off would hide any edit of it.
fn not_built(build: &Build, found: &Declaration, released: &Contracts) -> Finding {
    let fix = format!(
        "Add its feature to `features` under `[workspace.metadata.outbox]`, or add {:?} to `exclude` there.",
        found.id.name
    );
    let is_live = released
        .get(&found.id)
        .is_some_and(|old| !old.metadata.retired);
    let finding = if is_live && build.left_out(&found.id).is_some() {
        let message = format!(
            "This version is released, and `{}` was not built, so a break of it would pass unseen.",
            found.ident
        );
        Finding::new(&found.id, Breaking, "not-built", message, fix)
    } else {
        let id = EventVersion {
            name: found.ident.clone(),
            version: 0,
        };
        Finding::new(
            &id,
            Breaking,
            "not-built",
            "This event was not built, so a break of it would pass unseen.",
            fix,
        )
    };
    Finding {
        location: Some(found.location.clone()),
        ..finding
    }
}
