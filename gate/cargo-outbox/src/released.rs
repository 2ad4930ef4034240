//! The released contracts: those at the baseline commit and before it, wherever the workspace was then.
//!
//! A *root* is a workspace's path in the repository, empty or ending in `/`.

use std::collections::{BTreeMap, BTreeSet};

use outbox_contract::contract::{Contract, Contracts, EventVersion, versions};
use outbox_contract::file;

use crate::discover::Workspace;
use crate::error::Result;
use crate::files::SCHEMAS;
use crate::git::Repository;

const MANIFEST: &str = "Cargo.toml";

pub struct Released<'a> {
    pub commit: String,
    pub contracts: Contracts,
    /// Where each contract was.
    roots: BTreeMap<EventVersion, String>,
    repository: &'a Repository,
}

impl<'a> Released<'a> {
    /// What `commit` has of the workspace whose contracts are now `new`.
    pub fn at(
        repository: &'a Repository,
        commit: String,
        workspace: &Workspace,
        new: &Contracts,
    ) -> Result<Self> {
        let own = repository.prefix.as_str();
        let mut paths = repository.files_at(&commit, Some(&format!("{own}{SCHEMAS}")))?;
        paths.retain(|path| Place::of(path).is_some_and(|place| place.root == own));
        let mut released = Self {
            commit,
            contracts: Contracts::new(),
            roots: BTreeMap::new(),
            repository,
        };
        released.add(&paths)?;
        let mut arrived: BTreeSet<_> = new.keys().map(|id| id.name.as_str()).collect();
        arrived.retain(|name| versions(&released.contracts, name).next().is_none());
        if !arrived.is_empty() {
            released.add(&released.moved_here(workspace, &arrived)?)?;
        }
        Ok(released)
    }

    /// The folders, besides the workspace's own, that held its contracts.
    pub fn former_folders(&self) -> BTreeSet<String> {
        let others = self
            .roots
            .values()
            .filter(|root| **root != self.repository.prefix);
        others.map(|root| format!("{root}{SCHEMAS}")).collect()
    }

    /// The earlier forms of a version, newest first. One that cannot be read ends them.
    pub fn history(&self, id: &EventVersion) -> Result<Vec<Contract>> {
        let mut forms = Vec::new();
        let mut next = self.roots.get(id).map(|root| {
            (
                self.commit.clone(),
                format!("{root}{SCHEMAS}/{}", id.file()),
            )
        });
        while let Some((newest, path)) = next.take() {
            let commits = self.repository.changes(&newest, &path)?;
            let contents = self
                .repository
                .read(commits.iter().map(|commit| format!("{commit}:{path}")))?;
            let mut added_by = None;
            for (commit, bytes) in commits
                .iter()
                .zip(contents.into_iter().map_while(|bytes| bytes))
            {
                let Ok(Some(contract)) = file::parse_contract(&bytes, &id.file(), &path) else {
                    added_by = None;
                    break;
                };
                forms.push(contract);
                added_by = Some(commit);
            }
            if let Some(commit) = added_by {
                next = self
                    .moved_by(commit, id)?
                    .map(|path| (format!("{commit}^"), path));
            }
        }
        // The first is the baseline's own.
        Ok(forms.into_iter().skip(1).collect())
    }

    fn add(&mut self, paths: &BTreeSet<String>) -> Result<()> {
        let commit = &self.commit;
        let contents = self
            .repository
            .read(paths.iter().map(|path| format!("{commit}:{path}")))?;
        for (path, bytes) in paths.iter().zip(contents) {
            let (Some(place), Some(bytes)) = (Place::of(path), bytes) else {
                continue;
            };
            let name = format!("{path} in commit {commit:.10}");
            if let Some(contract) = file::parse_contract(&bytes, place.file, &name)?
                && !self.contracts.contains_key(&contract.id())
            {
                self.roots.insert(contract.id(), place.root.to_owned());
                self.contracts.insert(contract.id(), contract);
            }
        }
        Ok(())
    }

    /// The commit's files of other workspaces that this one answers for: those of the events that have left there and
    /// `arrived` here, and all that a workspace which became this one has not passed on to a third.
    fn moved_here(
        &self,
        workspace: &Workspace,
        arrived: &BTreeSet<&str>,
    ) -> Result<BTreeSet<String>> {
        let own = &self.repository.prefix;
        let then = self.repository.files_at(&self.commit, None)?;
        let mut others: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for place in then.iter().filter_map(|path| Place::of(path)) {
            if place.root != own && then.contains(&format!("{}{MANIFEST}", place.root)) {
                others.entry(place.root).or_default().push(place);
            }
        }
        if others.is_empty() {
            return Ok(BTreeSet::new());
        }
        let now = self.repository.files_now()?;
        let is_another_workspace = |root: &str| {
            root != own
                && now.contains(&format!("{root}{MANIFEST}"))
                && workspace
                    .packages()
                    .all(|(_, folder)| format!("{own}{folder}") != root)
        };
        let elsewhere = now.iter().filter_map(|path| Place::of(path));
        let elsewhere: Vec<_> = elsewhere
            .filter(|place| is_another_workspace(place.root))
            .collect();

        let mut moved = BTreeSet::new();
        for (root, mut places) in others {
            places.retain(|place| !elsewhere.contains(place));
            let has_arrived = |place: &Place| arrived.contains(place.event);
            let became_this = elsewhere.iter().all(|place| place.root != root)
                && (places.iter().any(has_arrived)
                    || self.had_a_package_of(workspace, root, &then)?);
            let orphaned = |place: &Place| elsewhere.iter().all(|other| other.file != place.file);
            places.retain(|place| has_arrived(place) || (became_this && orphaned(place)));
            moved.extend(places.iter().map(|place| place.path.to_owned()));
        }
        Ok(moved)
    }

    fn had_a_package_of(
        &self,
        workspace: &Workspace,
        root: &str,
        then: &BTreeSet<String>,
    ) -> Result<bool> {
        let manifests = then
            .iter()
            .filter(|path| root_of_manifest(path).is_some_and(|folder| folder.starts_with(root)));
        let manifests = self
            .repository
            .read(manifests.map(|path| format!("{}:{path}", self.commit)))?;
        let mut manifests = manifests
            .iter()
            .flatten()
            .filter_map(|bytes| toml::from_slice::<toml::Table>(bytes).ok());
        Ok(manifests.any(|manifest| {
            let name = manifest
                .get("package")
                .and_then(|package| package.get("name")?.as_str());
            workspace.packages().any(|(own, _)| Some(own) == name)
        }))
    }

    /// Where a version's file was before the commit that added it, if that deleted it there, or its workspace.
    fn moved_by(&self, commit: &str, id: &EventVersion) -> Result<Option<String>> {
        let (deleted, file) = (self.repository.deleted_by(commit)?, id.file());
        let places = deleted.iter().filter_map(|path| Place::of(path));
        let roots = places
            .filter(|place| place.file == file)
            .map(|place| place.root);
        let roots = roots.chain(deleted.iter().filter_map(|path| root_of_manifest(path)));
        let paths: Vec<_> = roots
            .map(|root| format!("{root}{SCHEMAS}/{file}"))
            .collect();
        let contents = self
            .repository
            .read(paths.iter().map(|path| format!("{commit}^:{path}")))?;
        Ok(paths
            .into_iter()
            .zip(contents)
            .find_map(|(path, bytes)| bytes.map(|_| path)))
    }
}

/// A path of the form `<root>schemas/<event>/v<N>.json`.
#[derive(PartialEq)]
struct Place<'p> {
    path: &'p str,
    root: &'p str,
    event: &'p str,
    /// Within the schemas' folder.
    file: &'p str,
}

impl<'p> Place<'p> {
    fn of(path: &'p str) -> Option<Self> {
        let (folder, event) = path.rsplit_once('/')?.0.rsplit_once('/')?;
        let (root, file) = (root_before(folder, SCHEMAS)?, &path[folder.len() + 1..]);
        file::is_contract(file).then_some(Self {
            path,
            root,
            event,
            file,
        })
    }
}

fn root_of_manifest(path: &str) -> Option<&str> {
    root_before(path, MANIFEST)
}

fn root_before<'p>(path: &'p str, name: &str) -> Option<&'p str> {
    path.strip_suffix(name)
        .filter(|root| root.is_empty() || root.ends_with('/'))
}
