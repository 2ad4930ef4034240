//! `cargo outbox check`

use outbox_contract::compatibility::Compatibility;
use outbox_contract::contract::{Contracts, EventVersion};

use crate::discover::{Location, Workspace};
use crate::error::Result;
use crate::files::{self, SCHEMAS};
use crate::gate::{Finding, Gate, Severity, live, unrecorded, waiver};
use crate::generate::Build;
use crate::git::{Base, Repository};
use crate::report::Report;

pub fn run(workspace: &Workspace, against: Option<&str>, mode: Compatibility) -> Result<Report> {
    // All that can be wrong without a build is found before it.
    let folder = workspace.root.join(SCHEMAS);
    let repository = Repository::open(&workspace.root)?;
    let base = repository.base(against)?;
    let parent = if matches!(base, Base::Main { .. }) {
        repository.first_parent()?
    } else {
        None
    };
    let on_disk = files::read_contracts(&folder)?;
    let waivers = waiver::read(&folder)?;
    let build = Build::new(workspace)?;
    let mut new = build.contracts(&on_disk)?;
    let recorded = build.set_records_aside(&on_disk, &mut new)?;

    let baseline = match base {
        Base::Unborn => None,
        Base::Commit(commit) => Some(commit),
        Base::Main { head } => {
            if repository.contracts_at(&head)? == new {
                parent
            } else {
                Some(head)
            }
        }
    };
    let old = baseline
        .as_ref()
        .map(|commit| repository.contracts_at(commit))
        .transpose()?
        .unwrap_or_default();
    let unrecorded = unrecorded::settle(recorded, &old, &mut new);
    let gate = Gate {
        old: &old,
        new: &new,
        mode,
        history: &|id| {
            baseline
                .as_ref()
                .map_or(Ok(Vec::new()), |commit| repository.history(commit, id))
        },
        ident: &|id| build.events.get(id).map(|(found, _)| found.ident.clone()),
    };
    let mut findings = gate.findings()?;
    live::add_findings(&gate, &build, &mut findings)?;
    gate.excuse_unstable(&mut findings);
    waiver::apply(waivers, &mut findings);
    findings.extend(stale(&on_disk, &new));
    findings.extend(unrecorded);
    for finding in &mut findings {
        let id = finding.id();
        finding.location = match build.events.get(&id) {
            Some((found, _)) => Some(
                build
                    .sources
                    .locate(&found.location, &source_pointer(finding)),
            ),
            None => new.contains_key(&id).then(|| Location {
                file: format!("{SCHEMAS}/{}", id.file()),
                line: 1,
            }),
        };
    }
    findings.extend(build.unbuilt.iter().map(not_built));

    let count = build.events.len();
    let scope = match &baseline {
        Some(commit) if !old.is_empty() => {
            let shallow = if repository.is_shallow() {
                " The clone is shallow, so earlier releases may be missed."
            } else {
                ""
            };
            format!(
                "Compared {count} event version{} with commit {commit:.10}.{shallow}",
                if count == 1 { "" } else { "s" }
            )
        }
        _ => "There is no baseline yet: no earlier commit has schemas to compare with.".to_owned(),
    };
    Ok(Report {
        findings,
        scope,
        prefix: repository.prefix,
    })
}

/// A finding from the real code has only a path, whose first name is a field of the event.
fn source_pointer(finding: &Finding) -> String {
    match finding.path.split('/').nth(1) {
        Some(field) if finding.pointer.is_empty() => format!("/properties/{field}"),
        _ => finding.pointer.clone(),
    }
}

fn stale(on_disk: &Contracts, new: &Contracts) -> Vec<Finding> {
    let differing = new
        .iter()
        .filter(|(id, contract)| on_disk.get(id) != Some(contract));
    let finding = |id: &EventVersion| {
        let state = if on_disk.contains_key(id) {
            "is stale: it does not match the code"
        } else {
            "is missing"
        };
        Finding::new(
            id,
            Severity::Breaking,
            "stale",
            format!("{SCHEMAS}/{} {state}.", id.file()),
            "Run `cargo outbox generate`, and commit the result.",
        )
    };
    differing.map(|(id, _)| finding(id)).collect()
}

fn not_built((ident, location): &(String, Location)) -> Finding {
    let id = EventVersion {
        name: ident.clone(),
        version: 0,
    };
    let fix = "Choose its features with `--features`, or under `[workspace.metadata.outbox]`.";
    let finding = Finding::new(
        &id,
        Severity::Warning,
        "not-built",
        "This event was not built, so it is not checked.",
        fix,
    );
    Finding {
        location: Some(location.clone()),
        ..finding
    }
}
