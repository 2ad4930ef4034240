//! `cargo outbox check`

use outbox_contract::compatibility::Compatibility;
use outbox_contract::contract::{Contracts, EventVersion};

use crate::consumers::Consumers;
use crate::discover::{Location, Workspace};
use crate::error::{Error, Result};
use crate::files::{self, SCHEMAS};
use crate::gate::{
    Finding, Gate, Severity, SharedType, known_consumers, live, producers, safe, waiver, workspace,
};
use crate::generate::Build;
use crate::git::{Base, Repository};
use crate::producers::Producer;
use crate::released::Released;
use crate::report::Report;

/// The report, and what it was made from.
pub struct Checked {
    pub report: Report,
    pub build: Build,
    /// The baseline.
    pub commit: Option<String>,
    pub released: Contracts,
    pub new: Contracts,
}

pub fn check(
    workspace: &Workspace,
    against: Option<&str>,
    mode: Compatibility,
    producers: &[Producer],
) -> Result<Checked> {
    // What is wrong whatever the code says is found before the build.
    let folder = workspace.root.join(SCHEMAS);
    let repository = Repository::open(&workspace.root)?;
    let base = repository.base(against)?;
    repository.check_tracks_schemas()?;
    let parent = match &base {
        Base::Main { head } => {
            repository.parent(repository.last_change(head)?.as_ref().unwrap_or(head))?
        }
        _ => None,
    };
    let on_disk = files::read_contracts(&folder)?;
    let waivers = waiver::read(&folder)?;
    let build = Build::new(workspace, &on_disk)?;
    let new = build.contracts(&on_disk)?;

    let released = |commit| Released::at(&repository, commit, workspace, &new);
    let baseline = match base {
        Base::Unborn => None,
        Base::Commit(commit) => Some(released(commit)?),
        Base::Main { head } => match released(head)? {
            head if head.contracts == new => parent.map(released).transpose()?,
            head => Some(head),
        },
    };
    // The schemas are new only if no earlier commit had any.
    let baseline = match baseline {
        Some(empty) if empty.contracts.is_empty() => match repository.last_change(&empty.commit)? {
            Some(removal) => repository.parent(&removal)?.map(released).transpose()?,
            None if repository.is_shallow() => return Err(Error::Shallow),
            None => None,
        },
        baseline => baseline,
    };
    let none = Contracts::new();
    let old = baseline
        .as_ref()
        .map_or(&none, |baseline| &baseline.contracts);
    let gate = Gate {
        old,
        new: &new,
        mode,
        history: &|id| {
            baseline
                .as_ref()
                .map_or(Ok(Vec::new()), |baseline| baseline.history(id))
        },
    };
    let mut findings = gate.findings()?;
    live::add_findings(&gate, &build, &mut findings)?;
    findings.extend(workspace::findings(&build, old)?);
    gate.excuse_unstable(&mut findings);
    let consumers = Consumers::read(&folder, &[old, &new])?;
    findings.extend(known_consumers::behind(&consumers, old, &new));
    let breaks = known_consumers::Breaks::find(&consumers, old, &new, &mut findings)?;
    findings.extend(producers::findings(producers, &build, &new)?);
    waiver::apply(&gate, waivers, &mut findings)?;
    share_flattened(&build, &mut findings);
    findings.extend(stale(&on_disk, &new));
    findings.extend(first_records(old, &new));
    breaks.name_in(&mut findings, &consumers);
    locate(&build, &new, &mut findings);

    let scope = scope(&repository, baseline.as_ref(), build.events.len());
    let report = Report {
        safe: safe::changes(&gate, &findings)?,
        findings,
        scope,
        prefix: repository.prefix.clone(),
    };
    let (commit, released) = baseline
        .map(|baseline| (baseline.commit, baseline.contracts))
        .unzip();
    Ok(Checked {
        report,
        build,
        commit,
        released: released.unwrap_or_default(),
        new,
    })
}

/// Holds the workspace's structs against its producers alone, which needs neither git nor committed schemas.
pub fn against_producers(
    workspace: &Workspace,
    producers: &[Producer],
    mode: Compatibility,
) -> Result<Report> {
    let folder = workspace.root.join(SCHEMAS);
    let (on_disk, waivers) = (files::read_contracts(&folder)?, waiver::read(&folder)?);
    let build = Build::new(workspace, &on_disk)?;
    let new = build.contracts(&on_disk)?;
    let mut findings = producers::findings(producers, &build, &new)?;
    findings.extend(workspace::findings(&build, &on_disk)?);
    let gate = Gate {
        old: &new,
        new: &new,
        mode,
        history: &|_| Ok(Vec::new()),
    };
    waiver::apply(&gate, waivers, &mut findings)?;
    // The others are for findings that need a baseline.
    findings.retain(|finding| finding.rule != "waiver-unused");
    locate(&build, &new, &mut findings);
    let names: Vec<_> = producers.iter().map(|one| one.name.as_str()).collect();
    Ok(Report {
        safe: safe::changes(&gate, &findings)?,
        findings,
        scope: format!(
            "Compared this workspace's events with those of {}.",
            names.join(" and ")
        ),
        prefix: Repository::open(&workspace.root)
            .map(|repository| repository.prefix)
            .unwrap_or_default(),
    })
}

fn locate(build: &Build, new: &Contracts, findings: &mut [Finding]) {
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.location.is_none())
    {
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
}

fn scope(repository: &Repository, baseline: Option<&Released>, count: usize) -> String {
    let Some(baseline) = baseline.filter(|baseline| !baseline.contracts.is_empty()) else {
        return "There is no baseline yet: no earlier commit has schemas to compare with."
            .to_owned();
    };
    let folders = Vec::from_iter(baseline.former_folders());
    let moved = if folders.is_empty() {
        String::new()
    } else {
        format!(
            ", which has schemas of this workspace in `{}`",
            folders.join("` and `")
        )
    };
    let shallow = if repository.is_shallow() {
        " The clone is shallow, so earlier releases may be missed."
    } else {
        ""
    };
    format!(
        "Compared {count} event version{} with commit {:.10}{moved}.{shallow}",
        if count == 1 { "" } else { "s" },
        baseline.commit
    )
}

fn first_records(old: &Contracts, new: &Contracts) -> Vec<Finding> {
    let is_recorded = |all: &Contracts, id| {
        all.get(id)
            .is_some_and(|one| one.metadata.behaviour.is_some())
    };
    let note = |id| {
        let message = "The baseline has no record of what the code reads and writes, so a change inside an adapter may pass this once.";
        Finding::new(
            id,
            Severity::Info,
            "not-recorded",
            message,
            "Change no adapter together with the first record.",
        )
    };
    old.keys()
        .filter(|id| !is_recorded(old, id) && is_recorded(new, id))
        .map(note)
        .collect()
}

/// Events also share a type by flattening it.
fn share_flattened(build: &Build, findings: &mut [Finding]) {
    for finding in findings {
        if finding.shared.is_none()
            && finding.from_shapes
            && let Some((found, _)) = build.events.get(&finding.id())
            && let Some(field) = finding.path.split('/').nth(1)
            && let Some(name) = build.sources.flattened_owner(&found.location, field)
        {
            finding.shared = Some(SharedType {
                name,
                part: finding.path.clone(),
                gist: finding.change.clone(),
            });
        }
    }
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
