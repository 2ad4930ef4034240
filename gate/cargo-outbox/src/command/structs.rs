//! Where each version's struct is in the source, for the commands that rewrite it.

use std::collections::{BTreeMap, BTreeSet};

use outbox_contract::contract::EventVersion;

use crate::discover::Workspace;
use crate::error::{Error, Result};
use crate::generate::Build;
use crate::rewrite::{Id, Tree};

pub struct Structs {
    pub tree: Tree,
    paths: BTreeMap<EventVersion, Id>,
}

pub fn read_source(workspace: &Workspace) -> Result<Tree> {
    Tree::read(&workspace.crate_roots(), &|file| {
        std::fs::read(workspace.root.join(file)).ok()
    })
}

impl Structs {
    pub fn of(workspace: &Workspace, build: &Build) -> Result<Self> {
        let tree = read_source(workspace)?;
        let paths = build
            .events
            .iter()
            .filter_map(|(id, (found, _))| Some((id.clone(), tree.find(found)?)))
            .collect();
        Ok(Self { tree, paths })
    }

    pub fn path(&self, id: &EventVersion) -> Result<&Id> {
        self.paths.get(id).ok_or_else(|| {
            Error::Rewrite(format!(
                "a macro writes the struct of {id}, so it cannot be edited: make the change by hand"
            ))
        })
    }

    pub fn all(&self, is_wanted: impl Fn(&EventVersion) -> bool) -> BTreeSet<Id> {
        self.paths
            .iter()
            .filter(|(id, _)| is_wanted(id))
            .map(|(_, path)| path.clone())
            .collect()
    }

    /// Of each event, the last version.
    pub fn newest(&self) -> BTreeSet<Id> {
        self.all(|id| {
            self.paths
                .range(id..)
                .nth(1)
                .is_none_or(|(next, _)| next.name != id.name)
        })
    }
}
