//! Finds a workspace's events by building it twice.
//!
//! A normal build says which events exist. A test build gives a way to run the code of each, wherever it is and
//! however private. An event of the first that the second cannot reach is an error.

mod cargo;
mod code;
mod derives;
mod event;
mod item;
mod key_order;
mod location;
mod reach;
mod set;
mod source;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};

pub use cargo::{BuildOptions, ProducerSource, Workspace};
pub use code::{Answer, Code, Description, Older};
pub use event::{Declaration, EventStruct};
pub use location::{Location, tidy_path};
pub use set::Set;
pub use source::{Sources, Vocabulary, fold_case};

use crate::error::{Error, Result};

pub struct Discovery {
    pub events: Vec<EventStruct>,
    pub sets: Vec<Set>,
    pub sources: Sources,
    /// Structs that derive `OutboxEvent`, and that neither build compiled.
    pub unbuilt: Vec<Declaration>,
    /// Whether a macro may write further events, which only the compiler can find.
    pub has_macros: bool,
    /// Changes with anything that the build takes from outside the workspace's Rust source.
    pub surroundings: String,
}

pub fn discover(workspace: &Workspace) -> Result<Discovery> {
    let (normal, surroundings) = workspace.check()?;
    if normal
        .iter()
        .all(|unit| !unit.selected || unit.markers.is_empty())
    {
        return Err(Error::NoEvents);
    }
    let (tests, test_features) = workspace.build_tests(&normal)?;
    // A module may be compiled into both a library and a binary.
    let mut events = BTreeMap::new();
    for unit in normal.iter().filter(|unit| unit.selected) {
        let test = tests.iter().find(|test| test.target == unit.target);
        for marker in &unit.markers {
            let unreachable = |cause| Error::Unreachable {
                event: format!("`{}` at {}", marker.ident, marker.location),
                cause,
            };
            let test = test.filter(|test| test.markers.contains(marker)).ok_or_else(|| {
                unreachable("`cfg(test)` removes or changes it; keep its definition the same in a test build")
            })?;
            let executable = test.executable.clone().filter(|_| test.has_harness).ok_or_else(|| {
                unreachable("its target has `harness = false`; move the event to a library that has a test harness")
            })?;
            let location = Location {
                file: location::tidy_path(&marker.location.file),
                line: marker.location.line,
            };
            let found = EventStruct {
                test: marker.test("__outbox_export_"),
                ident: marker.ident.clone(),
                location: location.clone(),
                executable,
                folder: unit.folder.clone(),
                environment: test.environment.clone(),
            };
            // One macro call can define the same name in several modules.
            events
                .entry((location, found.test.clone()))
                .or_insert(found);
        }
    }
    let mut events: Vec<_> = events.into_values().collect();
    let mut seen = BTreeMap::new();
    events.retain(|found| {
        *seen
            .entry((found.location.clone(), found.ident.clone()))
            .or_insert_with(|| found.executable.clone())
            == found.executable
    });

    let built: BTreeSet<_> = normal
        .iter()
        .chain(&tests)
        .flat_map(|unit| &unit.markers)
        .map(|marker| {
            (
                marker.ident.clone(),
                location::tidy_path(&marker.location.file),
            )
        })
        .collect();
    let (mut unbuilt, has_macros) = derives::find(workspace)?;
    unbuilt.retain(|found| !built.contains(&(found.ident.clone(), found.location.file.clone())));
    unbuilt.retain(|found| !workspace.excludes(found));
    let files = |is_own| {
        normal
            .iter()
            .filter(|unit| unit.is_own == is_own)
            .flat_map(|unit| &unit.sources)
            .collect()
    };
    let tested = |name| {
        (
            format!("The feature `{name}`, which a dev-dependency turns on,"),
            name,
        )
    };
    let shared = |name| {
        (
            format!("The feature `{name}`, which only some members of the workspace turn on,"),
            name,
        )
    };
    let features = test_features
        .into_iter()
        .map(tested)
        .chain(workspace.uneven_features().into_iter().map(shared));
    let features = features
        .map(|(words, name): (_, String)| (name, words))
        .collect();
    Ok(Discovery {
        events,
        sets: set::read(&normal, &tests)?,
        sources: Sources::read(&workspace.root, &files(true), &files(false), features),
        has_macros,
        surroundings,
        unbuilt,
    })
}
