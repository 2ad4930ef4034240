//! `cargo outbox generate`

use std::fmt::Write;
use std::fs;

use crate::discover::Workspace;
use crate::error::{Error, Result};
use crate::files::{self, SCHEMAS};
use crate::generate::Build;
use crate::report::printable;

/// Gives what to tell the user.
pub fn run(workspace: &Workspace) -> Result<String> {
    let folder = workspace.root.join(SCHEMAS);
    let on_disk = files::read_contracts(&folder)?;
    let build = Build::new(workspace)?;
    let contracts = build.contracts(&on_disk)?;
    let mut said = String::new();
    // A file that says the same is left as its owner's formatter made it.
    let changed: Vec<_> = contracts
        .iter()
        .filter(|(id, contract)| on_disk.get(id) != Some(contract))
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
        let _ = writeln!(said, "Wrote {SCHEMAS}/{}{note}", id.file());
    }
    for (ident, location) in &build.unbuilt {
        let _ = writeln!(
            said,
            "warning: `{ident}` at {} was not built, so it has no schema: choose its features with `--features`",
            printable(&location.to_string())
        );
    }
    let _ = writeln!(
        said,
        "Event versions: {}. Files written: {}.",
        build.events.len(),
        changed.len()
    );
    Ok(said)
}
