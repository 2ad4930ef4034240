//! `cargo outbox generate`

use std::fmt::Write;
use std::fs;

use outbox_contract::contract::Contracts;

use crate::conflict;
use crate::discover::Workspace;
use crate::error::{Error, Result};
use crate::files::SCHEMAS;
use crate::gate;
use crate::generate::Build;
use crate::report::printable;

/// Gives what to tell the user.
pub fn run(workspace: &Workspace) -> Result<String> {
    let folder = workspace.root.join(SCHEMAS);
    let (on_disk, conflicted) = conflict::read_contracts(&workspace.root)?;
    let build = Build::new(workspace, &on_disk)?;
    if let Some(found) = conflicted.iter().find_map(|id| build.left_out(id)) {
        return Err(Error::Unreachable {
            event: format!("`{}` at {}", found.ident, found.location),
            cause: "it was not built, and the conflict in its file needs its code; choose its features with `--features`",
        });
    }
    let contracts = build.contracts(&on_disk)?;
    let warnings = warnings(&build, &on_disk, &contracts)?;
    let mut said = String::new();
    // A file that says the same is left as its owner's formatter made it.
    let changed: Vec<_> = contracts
        .iter()
        .filter(|(id, contract)| conflicted.contains(id) || on_disk.get(id) != Some(contract))
        .collect();
    for (id, contract) in &changed {
        let path = folder.join(id.file());
        if !on_disk.contains_key(id) && path.exists() {
            return Err(Error::Unfit {
                event: id.to_string(),
                cause: format!(
                    "{} exists, and has no `x-outbox`; move it away",
                    path.display()
                ),
            });
        }
        let draft = path.with_extension("json.tmp");
        let written = fs::create_dir_all(folder.join(&id.name))
            .and_then(|()| fs::write(&draft, contract.render()))
            .and_then(|()| fs::rename(&draft, &path));
        written.map_err(Error::io("write", &path))?;
        let note = if contract.metadata.retired {
            ", marked retired because no struct has this name and version"
        } else {
            ""
        };
        let resolved = if conflicted.contains(id) {
            ", with the samples of both sides of its conflict: `git add` it"
        } else {
            ""
        };
        let _ = writeln!(said, "Wrote {SCHEMAS}/{}{note}{resolved}", id.file());
    }
    for warning in warnings {
        let _ = writeln!(said, "warning: {}", printable(&warning));
    }
    let _ = writeln!(
        said,
        "Event versions: {}. Files written: {}.",
        build.events.len(),
        changed.len()
    );
    Ok(said)
}

fn warnings(build: &Build, on_disk: &Contracts, new: &Contracts) -> Result<Vec<String>> {
    let unbuilt = build.unbuilt.iter().map(|found| {
        let outcome = if on_disk.contains_key(&found.id) && build.left_out(&found.id).is_some() {
            "its file is left as it is"
        } else {
            "it has no schema"
        };
        format!(
            "`{}` at {} was not built, so {outcome}: choose its features with `--features`",
            found.ident, found.location
        )
    });
    // The source does not show that an inherited aggregate went with `upcast_from`.
    let disinherited = new.iter().filter_map(|(id, is)| {
        let was = on_disk.get(id)?;
        let lost = was.metadata.upcast_from.is_some() && is.metadata.upcast_from.is_none();
        (lost && was.metadata.aggregate != is.metadata.aggregate)
            .then(|| gate::aggregate_changed(was, is))
    });
    let findings = disinherited.chain(gate::workspace::disagreements(build)?);
    let findings =
        findings.map(|finding| format!("{}: {} {}", finding.id(), finding.message, finding.fix));
    Ok(unbuilt.chain(findings).collect())
}
