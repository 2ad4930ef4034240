//! Asks git which commit is the baseline, and what a commit holds. Paths start at the repository's root.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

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
    /// On the main branch: HEAD for uncommitted changes, and otherwise the commit before the last change.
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
        // A push that creates its branch reports zeros as the commit before it.
        let is_null = |name: &str| name.len() >= 40 && name.bytes().all(|digit| digit == b'0');
        let given = against.map(str::to_owned).or_else(ci_base);
        if let Some(reference) = given.as_deref().filter(|name| !is_null(name)) {
            let local = || {
                self.commit(
                    reference
                        .strip_prefix("origin/")
                        .filter(|_| against.is_none())?,
                )
            };
            let commit = self
                .commit(reference)
                .or_else(local)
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

    /// The last commit on the first-parent way to `commit` that has changed a contract of this workspace.
    pub fn last_change(&self, commit: &str) -> Result<Option<String>> {
        let contracts = format!(":(glob){SCHEMAS}/*/v*.json");
        let last = self.text(&[
            "rev-list",
            "--first-parent",
            "--max-count=1",
            commit,
            "--",
            &contracts,
        ])?;
        Ok(Some(last).filter(|last| !last.is_empty()))
    }

    pub fn parent(&self, commit: &str) -> Result<Option<String>> {
        match self.commit(&format!("{commit}^")) {
            None if self.is_shallow() => Err(Error::Shallow),
            parent => Ok(parent),
        }
    }

    /// Fails if this repository's commits cannot hold the schemas, so that a lack of them would say nothing.
    pub fn check_tracks_schemas(&self) -> Result<()> {
        let folder = self.folder.join(SCHEMAS);
        let cause = if folder.is_symlink() {
            "is a symbolic link"
        } else if folder.join(".git").exists()
            || self
                .text(&["ls-files", "--stage", "--", SCHEMAS])?
                .starts_with("160000")
        {
            "is a submodule or a repository of its own"
        } else if self
            .text(&["check-ignore", &format!("{SCHEMAS}/Event/v1.json")])
            .is_ok()
        {
            "is ignored"
        } else {
            return Ok(());
        };
        Err(Error::Untracked(cause))
    }

    /// The files of a commit: those in one folder, or all.
    pub fn files_at(&self, commit: &str, folder: Option<&str>) -> Result<BTreeSet<String>> {
        let mut arguments = vec![
            "ls-tree",
            "-r",
            "-z",
            "--name-only",
            "--full-tree",
            commit,
            "--",
        ];
        arguments.extend(folder);
        self.paths(&arguments)
    }

    /// The files that a commit of everything would hold. Those outside a sparse checkout are among them.
    pub fn files_now(&self) -> Result<BTreeSet<String>> {
        let list = |which: &[&str]| {
            self.paths(&[&["ls-files", "-z", "--full-name"], which, &["--", ":/"]].concat())
        };
        Ok(&list(&["--cached", "--others", "--exclude-standard"])? - &list(&["--deleted"])?)
    }

    /// The files of its first parent that a commit lacks.
    pub fn deleted_by(&self, commit: &str) -> Result<BTreeSet<String>> {
        match self.commit(&format!("{commit}^")) {
            Some(parent) => self.paths(&[
                "diff-tree",
                "-r",
                "-z",
                "--name-only",
                "--diff-filter=D",
                &parent,
                commit,
            ]),
            None => Ok(BTreeSet::new()),
        }
    }

    /// The commits that changed a file on the first-parent way to `commit`, newest first.
    pub fn changes(&self, commit: &str, path: &str) -> Result<Vec<String>> {
        let path = format!(":(top,literal){path}");
        let commits = self.text(&["rev-list", "--first-parent", commit, "--", &path])?;
        Ok(commits.lines().map(str::to_owned).collect())
    }

    /// The bytes of each `COMMIT:PATH` or `:STAGE:PATH` that exists.
    pub fn read(&self, objects: impl Iterator<Item = String>) -> Result<Vec<Option<Vec<u8>>>> {
        let requests: Vec<_> = objects.map(|object| object + "\n").collect();
        let output = self.run(
            &["cat-file", "--batch=%(objectsize)"],
            requests.concat().into_bytes(),
        )?;
        let mut rest = output.as_slice();
        let contents = requests.iter().map(|_| {
            let (header, body) = rest.split_at(
                rest.iter()
                    .position(|byte| *byte == b'\n')
                    .map_or(0, |end| end + 1),
            );
            let size = String::from_utf8_lossy(header).trim().parse::<usize>().ok();
            rest = body
                .get(size.map_or(0, |size| size + 1)..)
                .unwrap_or_default();
            Some(body.get(..size?)?.to_vec())
        });
        Ok(contents.collect())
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

    /// Without those that hold a line break, which `read` could not ask for.
    fn paths(&self, arguments: &[&str]) -> Result<BTreeSet<String>> {
        let listing = self.text(arguments)?;
        let paths = listing
            .split_terminator('\0')
            .filter(|path| !path.contains('\n'));
        Ok(paths.map(str::to_owned).collect())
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

/// What a pull request will merge into, or what a push began from, by the variables of GitHub or GitLab.
fn ci_base() -> Option<String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let event = || {
        let event: serde_json::Value =
            serde_json::from_slice(&std::fs::read(variable("GITHUB_EVENT_PATH")?).ok()?).ok()?;
        ["/merge_group/base_sha", "/before"]
            .iter()
            .find_map(|at| Some(event.pointer(at)?.as_str()?.to_owned()))
    };
    let branch = |name| variable(name).map(|branch| format!("origin/{branch}"));
    branch("GITHUB_BASE_REF")
        .or_else(event)
        .or_else(|| variable("CI_MERGE_REQUEST_DIFF_BASE_SHA"))
        .or_else(|| branch("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"))
        .or_else(|| variable("CI_COMMIT_BEFORE_SHA"))
}
