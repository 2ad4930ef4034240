//! Changes to files, which are made together and can be taken back.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::{Error, Result};

const HOLE: &str = "compile_error!(";

#[derive(Clone, Default)]
pub struct Edits {
    /// By each file's path from the workspace's root.
    files: BTreeMap<String, Edit>,
    /// With an edition, a file that rustfmt had left alone is formatted again after its edit.
    pub edition: Option<String>,
}

#[derive(Clone)]
enum Edit {
    Parts(Vec<(Range<usize>, String)>),
    Whole(String),
    Delete,
}

/// What the files held before. Dropping it puts that back.
pub struct Undo(Vec<Changed>);

struct Changed {
    path: PathBuf,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

impl Edits {
    pub(super) fn replace(&mut self, file: &str, place: Range<usize>, text: impl Into<String>) {
        if let Edit::Parts(parts) = self
            .files
            .entry(file.to_owned())
            .or_insert(Edit::Parts(Vec::new()))
        {
            let part = (place, text.into());
            if !parts.contains(&part) {
                parts.push(part);
            }
        }
    }

    /// Removes an item, and the white space up to the next.
    pub(super) fn remove(&mut self, (file, text): (&str, &str), place: &Range<usize>) {
        let rest = text[place.end..].trim_start();
        let is_last = rest.is_empty() || rest.starts_with('}');
        let place = if is_last {
            text[..place.start].trim_end().len()..place.end
        } else {
            place.start..text.len() - rest.len()
        };
        self.replace(file, place, "");
    }

    pub fn write(&mut self, file: String, text: String) {
        self.files.insert(file, Edit::Whole(text));
    }

    pub(super) fn delete(&mut self, file: String) {
        self.files.insert(file, Edit::Delete);
    }

    /// How many expressions are left to the user.
    pub fn holes(&self) -> usize {
        let count = |edit: &Edit| match edit {
            Edit::Parts(parts) => parts
                .iter()
                .map(|(_, text)| text.matches(HOLE).count())
                .sum(),
            Edit::Whole(text) => text.matches(HOLE).count(),
            Edit::Delete => 0,
        };
        self.files.values().map(count).sum()
    }

    /// The same, with holes that compile.
    pub fn buildable(&self) -> Self {
        let mut edits = self.clone();
        for edit in edits.files.values_mut() {
            match edit {
                Edit::Parts(parts) => parts
                    .iter_mut()
                    .for_each(|(_, text)| *text = text.replace(HOLE, "todo!(")),
                Edit::Whole(text) => *text = text.replace(HOLE, "todo!("),
                Edit::Delete => {}
            }
        }
        edits
    }

    /// A line for each file, or for a dry run all that would be written.
    pub fn describe(&self, root: &Path, is_dry_run: bool) -> String {
        let mut said = String::new();
        for (file, edit) in &self.files {
            let _ = match (edit, is_dry_run) {
                (Edit::Delete, false) => writeln!(said, "Deleted {file}"),
                (_, false) => writeln!(said, "Wrote {file}"),
                (Edit::Delete, true) => writeln!(said, "Would delete {file}"),
                (Edit::Whole(text), true) => writeln!(said, "Would write {file}:\n{text}"),
                (Edit::Parts(parts), true) => {
                    let text = fs::read_to_string(root.join(file)).unwrap_or_default();
                    parts.iter().try_for_each(|(place, new)| {
                        let (line, old) = (
                            text.get(..place.start)
                                .unwrap_or_default()
                                .matches('\n')
                                .count()
                                + 1,
                            text.get(place.clone()).unwrap_or_default(),
                        );
                        writeln!(
                            said,
                            "Would change {file}:{line} from `{}` to `{}`",
                            old.trim(),
                            new.trim()
                        )
                    })
                }
            };
        }
        said
    }

    pub fn apply(&self, root: &Path) -> Result<Undo> {
        // Ctrl-C then ends only the compiler, and that failure takes the edits back.
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::default())
                .map_err(Error::io("protect", root))?;
        }
        let mut undo = Undo(Vec::new());
        for (file, edit) in &self.files {
            let path = root.join(file);
            let before = fs::read(&path).ok();
            let text = String::from_utf8_lossy(before.as_deref().unwrap_or_default()).into_owned();
            // It outlives a process that is killed.
            if let Some(bytes) = &before {
                fs::write(backup(&path), bytes).map_err(Error::io("copy", &path))?;
            }
            let written = match edit {
                Edit::Parts(parts) => {
                    let edited = splice(&text, 0..text.len(), parts.clone());
                    let format = |code| {
                        Some(with_endings_of(
                            &text,
                            &rustfmt(code, self.edition.as_ref()?, root).ok()?,
                        ))
                    };
                    fs::write(
                        &path,
                        format(&text)
                            .filter(|tidy| *tidy == text)
                            .and_then(|_| format(&edited))
                            .as_ref()
                            .unwrap_or(&edited),
                    )
                }
                Edit::Whole(text) => fs::create_dir_all(path.with_file_name(""))
                    .and_then(|()| fs::write(&path, text)),
                Edit::Delete => fs::remove_file(&path),
            };
            undo.0.push(Changed {
                after: fs::read(&path).ok(),
                path: path.clone(),
                before,
            });
            written.map_err(Error::io("write", &path))?;
        }
        Ok(undo)
    }
}

impl Undo {
    pub fn keep(mut self) {
        for changed in self.0.drain(..) {
            let _ = fs::remove_file(backup(&changed.path));
        }
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        for Changed {
            path,
            before,
            after,
        } in &self.0
        {
            let undone = match before {
                _ if fs::read(path).ok() != *after => {
                    Err(std::io::Error::other("it was saved meanwhile"))
                }
                Some(bytes) => fs::write(path, bytes),
                // Its folder goes too, if it is empty now.
                None => {
                    fs::remove_file(path).map(|()| drop(fs::remove_dir(path.with_file_name(""))))
                }
            };
            match undone {
                Ok(()) => drop(fs::remove_file(backup(path))),
                Err(error) => eprintln!(
                    "error: cannot put {} back as it was: {error}; the original is {}",
                    path.display(),
                    backup(path).display()
                ),
            }
        }
    }
}

fn backup(path: &Path) -> PathBuf {
    path.with_added_extension("before-outbox")
}

/// A part of `text`, with replacements in its own line endings. Of two that overlap, the first counts.
pub(super) fn splice(
    text: &str,
    within: Range<usize>,
    mut parts: Vec<(Range<usize>, String)>,
) -> String {
    parts.sort_by_key(|(place, _)| (place.start, place.end));
    let (mut spliced, mut done) = (String::new(), within.start);
    for (place, new) in parts {
        if place.start >= done || new.is_empty() && place.end > done {
            spliced.extend([
                &text[done..place.start.max(done)],
                &with_endings_of(text, &new),
            ]);
            done = place.end;
        }
    }
    spliced + &text[done..within.end]
}

pub(super) fn with_endings_of(model: &str, text: &str) -> String {
    text.replace("\r\n", "\n")
        .replace('\n', if model.contains("\r\n") { "\r\n" } else { "\n" })
}

/// Of the line that `offset` is in.
pub(super) fn indentation(text: &str, offset: usize) -> &str {
    let line = &text[text[..offset].rfind('\n').map_or(0, |end| end + 1)..offset];
    &line[..line.len() - line.trim_start().len()]
}

/// By the project's own settings.
pub(super) fn rustfmt(code: &str, edition: &str, root: &Path) -> Result<String> {
    let failed = |cause: &dyn std::fmt::Display| {
        Error::Rewrite(format!(
            "rustfmt failed: {cause}; if it is missing, run `rustup component add rustfmt`"
        ))
    };
    let mut command = Command::new("rustfmt");
    command
        .args(["--edition", edition])
        .current_dir(root)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().map_err(|error| failed(&error))?;
    child
        .stdin
        .take()
        .map(|mut input| input.write_all(code.as_bytes()))
        .transpose()
        .map_err(|error| failed(&error))?;
    let output = child.wait_with_output().map_err(|error| failed(&error))?;
    if !output.status.success() {
        return Err(failed(&output.status));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
