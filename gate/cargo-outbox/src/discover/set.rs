//! The enums that derive `EventSet`, and the versions that each holds.

use std::process::{Command, Stdio};

use outbox_contract::contract::EventVersion;

use super::cargo::Unit;
use super::location::{Location, tidy_path};
use crate::error::{Error, Result};

#[derive(PartialEq)]
pub struct Set {
    pub ident: String,
    pub location: Location,
    /// The newest version that it reads of each event, and the number of the oldest.
    pub members: Vec<(EventVersion, u32)>,
}

/// A set holds no contract, so one that no test can reach is not an error. It is left out, or has no members.
pub fn read(normal: &[Unit], tests: &[Unit]) -> Result<Vec<Set>> {
    let mut sets = Vec::new();
    for unit in normal.iter().filter(|unit| unit.selected) {
        let test = tests
            .iter()
            .find(|test| test.target == unit.target && test.has_harness);
        let Some((executable, environment)) =
            test.and_then(|test| Some((test.executable.as_ref()?, &test.environment)))
        else {
            continue;
        };
        for marker in &unit.sets {
            let test = marker.test("__outbox_set_");
            let output = Command::new(executable)
                .args([
                    "--ignored",
                    "--nocapture",
                    "--exact",
                    &test,
                    &test.replace("r#", ""),
                ])
                .current_dir(&unit.folder)
                .envs(environment.iter().cloned())
                .env("OUTBOX_SERVE", "1")
                .stdin(Stdio::null())
                .output()
                .map_err(Error::io("run", executable))?;
            let set = Set {
                ident: marker.ident.clone(),
                location: Location {
                    file: tidy_path(&marker.location.file),
                    line: marker.location.line,
                },
                members: String::from_utf8_lossy(&output.stdout)
                    .lines()
                    .filter_map(member)
                    .collect(),
            };
            // A module may be compiled into both a library and a binary.
            if !sets.contains(&set) {
                sets.push(set);
            }
        }
    }
    sets.sort_by(|left, right| left.location.cmp(&right.location));
    Ok(sets)
}

fn member(line: &str) -> Option<(EventVersion, u32)> {
    let (oldest, rest) = line.strip_prefix("@outbox ")?.split_once(' ')?;
    let (version, name) = rest.split_once(' ')?;
    let newest = EventVersion {
        name: name.to_owned(),
        version: version.parse().ok()?,
    };
    Some((newest, oldest.parse().ok()?))
}
