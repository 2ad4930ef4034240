//! The released contracts: those at the baseline commit, and before it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use outbox_contract::contract::{Contract, Contracts, EventVersion};
use outbox_contract::file;

use crate::error::{Error, Result};
use crate::files::SCHEMAS;

pub struct Repository {
    /// The workspace's root.
    folder: PathBuf,
    /// Its path from the repository's root, empty or ending in `/`.
    pub prefix: String,
}

/// Which commit to compare with, as far as git alone can say.
pub enum Base {
    /// No commit yet.
    Unborn,
    Commit(String),
    /// On the main branch: HEAD for uncommitted changes, and otherwise its first parent, if it has one.
    Main {
        head: String,
    },
}

impl Repository {
    pub fn open(folder: &Path) -> Result<Self> {
        let mut repository = Self {
            folder: folder.to_owned(),
            prefix: String::new(),
        };
        repository.prefix = repository.text(&["rev-parse", "--show-prefix"])?;
        Ok(repository)
    }

    pub fn base(&self, against: Option<&str>) -> Result<Base> {
        if let Some(reference) = against {
            let commit = self
                .commit(reference)
                .ok_or_else(|| self.or_shallow(Error::UnknownRef(reference.to_owned())))?;
            return self.merge_base(&commit, reference);
        }
        let Some(head) = self.commit("HEAD") else {
            return Ok(Base::Unborn);
        };
        let (name, reference) = self
            .main_branch()
            .ok_or_else(|| self.or_shallow(Error::NoMainBranch))?;
        let on_main = match self.text(&["symbolic-ref", "--quiet", "--short", "HEAD"]) {
            Ok(branch) => branch == name,
            Err(_) => self
                .run(
                    &["merge-base", "--is-ancestor", "HEAD", &reference],
                    Vec::new(),
                )
                .is_ok(),
        };
        if on_main {
            Ok(Base::Main { head })
        } else {
            self.merge_base(&reference, &name)
        }
    }

    pub fn first_parent(&self) -> Result<Option<String>> {
        match self.commit("HEAD^") {
            None if self.is_shallow() => Err(Error::Shallow),
            parent => Ok(parent),
        }
    }

    pub fn contracts_at(&self, commit: &str) -> Result<Contracts> {
        let listing = self.text(&["ls-tree", "-r", "-z", "--name-only", commit, "--", SCHEMAS])?;
        let names = listing
            .split('\0')
            .filter_map(|path| path.strip_prefix(SCHEMAS)?.strip_prefix('/'));
        let wanted: Vec<_> = names
            .filter(|name| file::is_contract(name))
            .map(|name| (commit, name.to_owned()))
            .collect();
        let contracts = self
            .read(&wanted)?
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        Ok(contracts
            .into_iter()
            .flatten()
            .map(|contract| (contract.id(), contract))
            .collect())
    }

    /// The earlier forms of a version on the way to `commit`, newest first. One that cannot be read ends them.
    pub fn history(&self, commit: &str, id: &EventVersion) -> Result<Vec<Contract>> {
        let commits = self.text(&[
            "rev-list",
            "--first-parent",
            commit,
            "--",
            &format!("{SCHEMAS}/{}", id.file()),
        ])?;
        let wanted: Vec<_> = commits
            .lines()
            .skip(1)
            .map(|commit| (commit, id.file()))
            .collect();
        Ok(self
            .read(&wanted)?
            .into_iter()
            .map_while(|contract| contract.ok().flatten())
            .collect())
    }

    /// A file of the schemas' folder as a commit has it. A missing one is empty.
    pub fn file_at(&self, commit: &str, name: &str) -> Result<Vec<u8>> {
        let path = format!("{SCHEMAS}/{name}");
        if self.text(&["ls-tree", commit, "--", &path])?.is_empty() {
            return Ok(Vec::new());
        }
        let object = format!("{commit}:./{path}");
        self.run(&["cat-file", "blob", &object], Vec::new())
    }

    /// The last commit on the way to `commit` that edited a version's file.
    pub fn last_edit(&self, commit: &str, id: &EventVersion) -> Result<Option<String>> {
        let path = format!("{SCHEMAS}/{}", id.file());
        let found = self.text(&["rev-list", "--first-parent", "-1", commit, "--", &path])?;
        Ok(Some(found).filter(|commit| !commit.is_empty()))
    }

    fn read(&self, wanted: &[(&str, String)]) -> Result<Vec<Result<Option<Contract>>>> {
        let requests: Vec<_> = wanted
            .iter()
            .map(|(commit, name)| format!("{commit}:{}{SCHEMAS}/{name}\n", self.prefix))
            .collect();
        let output = self.run(
            &["cat-file", "--batch=%(objectsize)"],
            requests.concat().into_bytes(),
        )?;
        let mut rest = output.as_slice();
        let contracts = wanted.iter().map(|(commit, name)| {
            let (header, body) = rest.split_at(
                rest.iter()
                    .position(|byte| *byte == b'\n')
                    .map_or(0, |end| end + 1),
            );
            let size = String::from_utf8_lossy(header).trim().parse::<usize>().ok();
            rest = body
                .get(size.map_or(0, |size| size + 1)..)
                .unwrap_or_default();
            let Some(bytes) = size.and_then(|size| body.get(..size)) else {
                return Ok(None);
            };
            Ok(file::parse_contract(
                bytes,
                name,
                &format!("{SCHEMAS}/{name} in commit {commit:.10}"),
            )?)
        });
        Ok(contracts.collect())
    }

    /// The branch's name, and the reference that has its newest commit in common with HEAD.
    fn main_branch(&self) -> Option<(String, String)> {
        let default = self
            .text(&[
                "symbolic-ref",
                "--quiet",
                "--short",
                "refs/remotes/origin/HEAD",
            ])
            .ok();
        let default = default.and_then(|name| Some(name.strip_prefix("origin/")?.to_owned()));
        let branches = self
            .text(&["for-each-ref", "--format=%(refname:short)", "refs/heads"])
            .ok()?;
        let alone = branches.lines().count() == 1
            && self
                .text(&["remote"])
                .is_ok_and(|remotes| remotes.is_empty());
        let names = default
            .into_iter()
            .chain(["main", "master"].map(str::to_owned))
            .chain(alone.then_some(branches));
        names.into_iter().find_map(|name| {
            let references = [
                format!("refs/remotes/origin/{name}"),
                format!("refs/heads/{name}"),
            ];
            let ahead = |reference: &String| {
                self.text(&["rev-list", "--count", &format!("{reference}..HEAD")])
                    .ok()?
                    .parse::<u64>()
                    .ok()
            };
            let nearest = references
                .into_iter()
                .filter_map(|reference| Some((ahead(&reference)?, reference)))
                .min()?;
            Some((name, nearest.1))
        })
    }

    fn merge_base(&self, commit: &str, name: &str) -> Result<Base> {
        let base = self.text(&["merge-base", "HEAD", commit]);
        base.map(Base::Commit)
            .map_err(|_| self.or_shallow(Error::Unrelated(name.to_owned())))
    }

    fn commit(&self, reference: &str) -> Option<String> {
        self.text(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{reference}^{{commit}}"),
        ])
        .ok()
    }

    pub fn is_shallow(&self) -> bool {
        self.text(&["rev-parse", "--is-shallow-repository"])
            .is_ok_and(|answer| answer == "true")
    }

    fn or_shallow(&self, error: Error) -> Error {
        if self.is_shallow() {
            Error::Shallow
        } else {
            error
        }
    }

    fn text(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(arguments, Vec::new())?)
            .trim_end_matches(['\r', '\n'])
            .to_owned())
    }

    fn run(&self, arguments: &[&str], input: Vec<u8>) -> Result<Vec<u8>> {
        let spawn = |cause| Error::Spawn {
            program: "git",
            cause,
        };
        let mut command = Command::new("git");
        command
            .current_dir(&self.folder)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().map_err(spawn)?;
        let stdin = child.stdin.take();
        // From another thread, since git answers while it reads.
        std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
        let output = child.wait_with_output().map_err(spawn)?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(Error::Git(
                String::from_utf8_lossy(&output.stderr).trim().to_owned(),
            ))
        }
    }
}
