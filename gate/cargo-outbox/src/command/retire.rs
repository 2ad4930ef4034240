//! `cargo outbox retire`

use outbox_contract::compatibility::Compatibility;
use outbox_contract::contract::{EventVersion, is_written};

use super::check;
use super::structs::Structs;
use crate::discover::Workspace;
use crate::error::{Error, Result};
use crate::rewrite::retire::{Versions, remove, stop_writing};

#[derive(clap::Args)]
pub struct Options {
    /// The event's name
    event: String,
    /// Its oldest version
    #[arg(long, value_name = "N")]
    version: u32,
    /// Show what would be written, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// Takes the next step, and gives what to tell the user.
pub fn run(workspace: &Workspace, options: Options) -> Result<String> {
    let checked = check::check(workspace, Some("HEAD"), Compatibility::Full, &[])?;
    let (id, events) = (
        EventVersion {
            name: options.event,
            version: options.version,
        },
        &checked.build.events,
    );
    let (_, own) = events.get(&id).ok_or_else(|| {
        Error::Rewrite(format!(
            "the workspace has no {id}: give the name that the event has on the wire"
        ))
    })?;
    if let Some(older) = own.upcast_from {
        return Err(Error::Rewrite(format!(
            "{id} still reads v{older}: retire that first"
        )));
    }
    let next = events
        .iter()
        .find(|(other, (_, next))| other.name == id.name && next.upcast_from == Some(id.version));
    let (next, _) = next.ok_or_else(|| Error::Rewrite(format!("no version follows {id}: to end the event, mark it `decode_only` for one release, and then delete its struct")))?;
    let structs = Structs::of(workspace, &checked.build)?;
    let versions = Versions {
        retiring: structs.path(&id)?,
        next: structs.path(next)?,
    };
    let (mut edits, advice) = if is_written(&checked.new, &id) {
        let still_written = structs.all(|other| *other != id && is_written(&checked.new, other));
        let advice = format!(
            "{id} is no longer written. Release this once every reader knows v{}. When nothing holds v{} any more, run this command again.",
            next.version, id.version
        );
        (
            stop_writing(&structs.tree, &versions, &still_written),
            advice,
        )
    } else if is_written(&checked.released, &id) {
        return Err(Error::Rewrite(format!(
            "the last commit still writes {id}: commit and release the end of that first"
        )));
    } else {
        let edits = remove(
            &structs.tree,
            &versions,
            &own.aggregate,
            [&structs.all(|other| *other != id), &structs.newest()],
        );
        (
            edits,
            format!(
                "{id} is no longer read. Before you deploy, `outbox verify` tells whether a database still holds it."
            ),
        )
    };
    edits.edition = Some(workspace.edition(&versions.retiring[0]).to_owned());
    let said = edits.describe(&workspace.root, options.dry_run);
    if options.dry_run {
        return Ok(said);
    }
    let undo = edits.apply(&workspace.root)?;
    let generated = super::generate::run(workspace).map_err(|error| {
        Error::Rewrite(format!(
            "other code still uses {id} ({error}): change that first"
        ))
    })?;
    undo.keep();
    Ok(format!("{said}{generated}{advice}\n"))
}
