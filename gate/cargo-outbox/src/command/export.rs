//! `cargo outbox export`

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use outbox_contract::contract::EventVersion;
use outbox_contract::file::parse_json;

use crate::consumers::Consumers;
use crate::error::{Error, Result};
use crate::export::{Catalogue, Settings, Target, mark_of};
use crate::files::{self, SCHEMAS};
use crate::report::printable;

#[derive(clap::Args)]
pub struct Options {
    /// What to write
    #[arg(long)]
    to: Target,
    /// The folder to write into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The committed schemas [default: the nearest `schemas`, from here upwards]
    #[arg(long, value_name = "DIR")]
    schemas: Option<PathBuf>,
    /// Export only this event, or with OrderPlaced@2 only this version. It may be repeated [default: all]
    #[arg(long = "event", value_name = "NAME[@VERSION]")]
    events: Vec<String>,
    /// For python and typescript: give times, UUIDs and decimals as the language's usual types
    #[arg(long)]
    native_types: bool,
    /// Write nothing, and exit with 1 if the output is stale
    #[arg(long)]
    check: bool,
    /// The relay's `--topic`, for asyncapi and html
    #[arg(long, default_value = "outbox.event.{aggregate}")]
    topic: String,
}

/// Gives what to print, and whether the output is fresh now.
pub fn run(options: &Options) -> Result<(String, bool)> {
    let folder = options.schemas.clone().unwrap_or_else(nearest_schemas);
    let contracts = files::read_contracts(&folder)?;
    if contracts.values().all(|contract| contract.metadata.retired) {
        return Err(Error::NoSchemas(folder.display().to_string()));
    }
    let names = |choice: &String, id: &EventVersion| {
        *choice == id.name || *choice == format!("{}@{}", id.name, id.version)
    };
    let is_unknown = |choice: &&String| {
        !contracts
            .iter()
            .any(|(id, one)| !one.metadata.retired && names(choice, id))
    };
    if let Some(choice) = options.events.iter().find(is_unknown) {
        return Err(Error::NoSuchEvent(format!("`{choice}`")));
    }
    // The file may name folders that only the producer's own checkout has beside it.
    let consumers = if options.to.names_consumers() {
        Consumers::read(&folder, &[&contracts])?
    } else {
        Consumers::default()
    };
    let settings = Settings {
        topic: &options.topic,
        has_native_types: options.native_types,
        is_chosen: &|id| {
            options.events.is_empty() || options.events.iter().any(|choice| names(choice, id))
        },
    };
    let catalogue = Catalogue::new(&contracts, &consumers, &settings)?;
    for warning in catalogue.warnings() {
        eprintln!("warning: {}", printable(&warning));
    }

    let wanted = options.to.files(&catalogue);
    let edits = edits(options, &wanted)?;
    let mut said = String::new();
    for (path, text) in &edits {
        let state = match (options.check, text) {
            (true, _) => "stale",
            (false, Some(text)) => write(path, text).map(|()| "wrote")?,
            (false, None) => remove(path).map(|()| "removed")?,
        };
        let _ = writeln!(said, "{state} {}", printable(&path.display().to_string()));
    }
    if edits.is_empty() {
        said += "The output is up to date.\n";
    } else if options.check {
        said += "Run this command without `--check`, and commit the result.\n";
    }
    Ok((said, edits.is_empty() || !options.check))
}

/// Each file to write, or with no text to remove. It fails before anything is changed.
fn edits<'a>(
    options: &Options,
    wanted: &'a BTreeMap<String, String>,
) -> Result<Vec<(PathBuf, Option<&'a str>)>> {
    let mut edits = Vec::new();
    for (name, text) in wanted {
        let path = options.out.join(name);
        let present = read(&path)?;
        if is_same(name, &present, text) {
            continue;
        }
        if !options.check && !present.is_empty() && !present.contains(&mark_of(name)) {
            return Err(Error::NotExported(path));
        }
        edits.push((path, Some(text.as_str())));
    }
    if options.to == Target::JsonSchema {
        for name in files::contract_names(&options.out)? {
            let path = options.out.join(&name);
            if !wanted.contains_key(&name) && read(&path)?.contains(&mark_of(&name)) {
                edits.push((path, None));
            }
        }
    }
    Ok(edits)
}

/// Line endings do not count, nor does the layout of JSON.
fn is_same(name: &str, present: &str, wanted: &str) -> bool {
    let json = |text: &str| parse_json(text.as_bytes(), name).ok();
    present
        .trim_start_matches('\u{feff}')
        .lines()
        .eq(wanted.lines())
        || json(present).is_some_and(|present| Some(present) == json(wanted))
}

/// A missing file is empty.
fn read(path: &Path) -> Result<String> {
    match fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(Error::io("read", path)(error)),
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
    fs::write(path, text).map_err(Error::io("write", path))
}

fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).map_err(Error::io("remove", path))?;
    // It stays if it holds anything else.
    let _ = path.parent().map(fs::remove_dir);
    Ok(())
}

fn nearest_schemas() -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let mut folders = here.ancestors().map(|folder| folder.join(SCHEMAS));
    folders
        .find(|folder| folder.is_dir())
        .unwrap_or(SCHEMAS.into())
}
