//! `cargo outbox bump`

use std::collections::BTreeMap;
use std::fmt::Write;

use outbox_contract::compatibility::Compatibility;
use outbox_contract::contract::{Contracts, EventVersion, versions};

use super::check::{self, Checked};
use super::structs::{Structs, read_source};
use crate::discover::Workspace;
use crate::error::{Error, Result};
use crate::files::{self, SCHEMAS};
use crate::gate::{Finding, Gate, NEW_VERSION, Severity};
use crate::generate::Build;
use crate::git::Repository;
use crate::report::printable;
use crate::rewrite::bump::{Event, Surroundings, plan};
use crate::rewrite::{Earlier, Edits, Tree};

/// The rules whose own fix keeps what the edit meant, in the same version.
const AVOIDABLE: [&str; 3] = ["required-field-added", "field-renamed", "variant-renamed"];

#[derive(clap::Args)]
pub struct Options {
    /// The events' names [default: each that the edit breaks]
    #[arg(value_name = "EVENT")]
    events: Vec<String>,
    /// Take the released code from the merge base of this ref [default: as for `check`]
    #[arg(long, value_name = "REF")]
    against: Option<String>,
    /// Show what would be written, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// Gives what to tell the user, and whether every broken event has a new version.
pub fn run(workspace: &Workspace, options: &Options) -> Result<(String, bool)> {
    let source = read_source(workspace)?;
    let aside = Earlier::of(&source)
        .set_aside(&source)
        .apply(&workspace.root)?;
    let checked = check::check(
        workspace,
        options.against.as_deref(),
        Compatibility::Full,
        &[],
    )?;
    drop(aside);
    let (broken, mut said) = choose(&checked, &options.events)?;
    let is_complete = said.is_empty();
    let Some(commit) = checked.commit.as_ref().filter(|_| !broken.is_empty()) else {
        return Ok((
            if is_complete {
                "No edit breaks a released event.\n".to_owned()
            } else {
                said
            },
            is_complete,
        ));
    };
    let (mut edits, unseen) = edits(workspace, &checked, commit, &broken)?;
    // A `generate` since the edit has written the new shape into the released files.
    let mut on_disk = files::read_contracts(&workspace.root.join(SCHEMAS))?;
    for (id, released) in broken
        .iter()
        .flat_map(|id| versions(&checked.released, &id.name))
    {
        if on_disk.insert(id.clone(), released.clone()).as_ref() != Some(released) {
            edits.write(format!("{SCHEMAS}/{}", id.file()), released.render());
        }
    }
    said += &edits.describe(&workspace.root, options.dry_run);
    if options.dry_run {
        return Ok((said, is_complete));
    }

    let trial = edits.buildable().apply(&workspace.root)?;
    prove(workspace, &on_disk, &checked.released, &broken, &unseen)?;
    match edits.holes() {
        0 => {
            said += &super::generate::run(workspace)?;
            trial.keep();
        }
        holes => {
            drop(trial);
            edits.apply(&workspace.root)?.keep();
            let _ = writeln!(
                said,
                "Expressions that only you can write: {holes}. `cargo check` shows each. Then run `cargo outbox generate`."
            );
        }
    }
    for id in &broken {
        let order = if downcasts(&checked.released, id) {
            "Deploy in any order"
        } else {
            "It has no downcast, so deploy its readers first"
        };
        let _ = writeln!(said, "{} is at v{} now. {order}.", id.name, id.version + 1);
    }
    Ok((said, is_complete))
}

/// The versions to freeze, and the compatible edits that would do for other events.
fn choose(checked: &Checked, named: &[String]) -> Result<(Vec<EventVersion>, String)> {
    let mut breaks = BTreeMap::<_, Vec<&Finding>>::new();
    for finding in checked
        .report
        .findings
        .iter()
        .filter(|one| one.severity == Severity::Breaking && one.fix.contains(NEW_VERSION))
    {
        breaks.entry(&finding.event).or_default().push(finding);
    }
    if let Some(name) = named.iter().find(|name| !breaks.contains_key(name)) {
        return Err(Error::Rewrite(format!(
            "no edit breaks an event named `{name}`: edit its types in place first, and give the name that it has on the wire"
        )));
    }
    let (mut broken, mut offers) = (Vec::new(), String::new());
    for (name, findings) in breaks
        .into_iter()
        .filter(|(name, _)| named.is_empty() || named.contains(name))
    {
        let Some((id, _)) = versions(&checked.released, name).next_back() else {
            continue;
        };
        if checked
            .build
            .events
            .keys()
            .any(|other| other.name == *name && other > id)
            || findings.iter().all(|one| one.id() != *id)
        {
            return Err(Error::Rewrite(format!(
                "the edit breaks {}, which has a newer version already: undo it there, and make it in the newest",
                findings[0].id()
            )));
        }
        if named.is_empty() && findings.iter().all(|one| AVOIDABLE.contains(&one.rule)) {
            let _ = writeln!(offers, "{name} may need no new version:");
            for finding in findings {
                let _ = writeln!(
                    offers,
                    "  {} {}.",
                    printable(&finding.message),
                    printable(
                        finding
                            .fix
                            .split(", or run `cargo")
                            .next()
                            .unwrap_or_default()
                    )
                );
            }
            let _ = writeln!(
                offers,
                "  For a new version all the same, run `cargo outbox bump {name}`."
            );
        } else {
            broken.push(id.clone());
        }
    }
    Ok((broken, offers))
}

/// Whether the version is written, and its readers pass over a member that they do not know.
fn downcasts(released: &Contracts, id: &EventVersion) -> bool {
    let contract = &released[id];
    let has = |keyword| contract.writes.get(keyword).is_some();
    !contract.metadata.decode_only
        && ![
            "additionalProperties",
            "patternProperties",
            "unevaluatedProperties",
        ]
        .into_iter()
        .any(has)
}

/// It also gives the names that no source defines.
fn edits(
    workspace: &Workspace,
    checked: &Checked,
    commit: &str,
    broken: &[EventVersion],
) -> Result<(Edits, Vec<String>)> {
    let (repository, structs) = (
        Repository::open(&workspace.root)?,
        Structs::of(workspace, &checked.build)?,
    );
    let object = |file: &str| [format!("{commit}:{}{file}", repository.prefix)].into_iter();
    let released = Tree::read(&workspace.crate_roots(), &|file| {
        repository.read(object(file)).ok()?.pop()?
    })?;
    let mut by_crate = BTreeMap::<_, Vec<_>>::new();
    for id in broken {
        let path = structs.path(id)?.clone();
        by_crate.entry(path[0].clone()).or_default().push(Event {
            id: id.clone(),
            path,
            downcasts: downcasts(&checked.released, id),
        });
    }
    let files = repository.files_now()?;
    let files = files
        .iter()
        .filter_map(|file| file.strip_prefix(&repository.prefix));
    let files: Vec<_> = files
        .filter(|file| file.rsplit('.').next() == Some("rs") && !file.starts_with("target/"))
        .map(str::to_owned)
        .collect();
    let earlier = Earlier::of(&structs.tree);
    let (mut edits, mut unseen) = (Edits::default(), Vec::new());
    for (name, events) in by_crate {
        let around = Surroundings {
            root: &workspace.root,
            edition: workspace.edition(&name),
            earlier: &earlier,
            files: &files,
        };
        unseen.extend(plan(
            [&released, &structs.tree],
            events,
            &around,
            &mut edits,
        )?);
    }
    Ok((edits, unseen))
}

/// Fails unless the frozen code reads and writes what the released files say.
fn prove(
    workspace: &Workspace,
    on_disk: &Contracts,
    released: &Contracts,
    broken: &[EventVersion],
    unseen: &[String],
) -> Result<()> {
    let culprit = match unseen {
        [] => "another crate's type, or a module that serde calls".to_owned(),
        names => format!(
            "`{}`, which a macro or another crate defines",
            names.join("` or `")
        ),
    };
    let built = Build::new(workspace, on_disk).and_then(|build| build.contracts(on_disk));
    let new = built.map_err(|error| Error::Rewrite(format!("the frozen code does not build ({error}). It may need {culprit}: see it with `--dry-run`, and write the version by hand")))?;
    let gate = Gate {
        old: released,
        new: &new,
        mode: Compatibility::Full,
        history: &|_| Ok(Vec::new()),
    };
    let is_frozen = |id: &EventVersion| {
        released.contains_key(id) && broken.iter().any(|one| one.name == id.name)
    };
    let finding = gate
        .findings()?
        .into_iter()
        .find(|one| one.severity == Severity::Breaking && is_frozen(&one.id()));
    let misread = new.iter().find(|(id, is)| {
        is_frozen(id) && is.metadata.broken_samples != released[*id].metadata.broken_samples
    });
    let Some((id, difference)) = finding
        .map(|one| (one.id(), one.message))
        .or(misread.map(|(id, _)| (id.clone(), "It misreads a sample.".to_owned())))
    else {
        return Ok(());
    };
    Err(Error::Rewrite(format!(
        "the frozen {id} is not the released one. {difference} The cause cannot be copied: it is in {culprit}. Keep the old definition under another name, and write the version by hand"
    )))
}
