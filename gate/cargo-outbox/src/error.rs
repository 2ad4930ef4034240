//! Why a command could not run. Each of these exits with 2.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}; check the path and its permissions", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("cannot run `{program}`: {cause}; install it, or put it on the PATH")]
    Spawn {
        program: &'static str,
        cause: io::Error,
    },
    #[error(transparent)]
    File(#[from] outbox_contract::error::Error),
    #[error("{0} and {1} are not both files or both folders: give two of one kind")]
    Unlike(String, String),
    #[error("{0} holds no schema: give a folder such as `schemas`")]
    NoSchemas(String),
    #[error("there is no folder {0}: check out the other repository there, or correct the path")]
    NoFolder(String),
    #[error(
        "cannot fetch the producer {url}: {cause}; check its URL, its `rev` and git's credentials"
    )]
    Fetch { url: String, cause: String },
    #[error(
        "the schemas have no {0}: write an event as its folder is named, such as `OrderPlaced`, or one version as `OrderPlaced@2`"
    )]
    NoSuchEvent(String),
    #[error("cannot use {file}: {cause}")]
    Consumers { file: String, cause: String },
    #[error("{} is in the way, and no export wrote it: move it, or choose another `--out`", .0.display())]
    NotExported(PathBuf),
    #[error("`cargo {0}` failed: correct what it reports above")]
    Cargo(&'static str),
    #[error("cannot understand {what}: {cause}")]
    Unexpected { what: String, cause: String },
    #[error(
        "found no event in this workspace: derive `OutboxEvent` in a library or a binary, or choose its features with `--features`"
    )]
    NoEvents,
    #[error(
        "{event} is defined twice, by {first} and by {second}: give one another `name` or `version`"
    )]
    Duplicate {
        event: String,
        first: String,
        second: String,
    },
    #[error(
        "{0} has a merge conflict: resolve those in the Rust source, then run `cargo outbox generate`, which keeps the samples of both sides"
    )]
    Conflict(String),
    #[error(
        "{0} has a merge conflict, and one side of it is no contract: bring back git's own conflict with `git checkout --merge`, or correct that side"
    )]
    Tangled(String),
    #[error("cannot export {event}: {cause}")]
    Unreachable { event: String, cause: &'static str },
    #[error("{event} cannot be a contract: {cause}")]
    Unfit { event: String, cause: String },
    #[error(
        "git failed: {0}; `check` compares with committed schemas, so run it in a git repository"
    )]
    Git(String),
    #[error(
        "git knows no commit `{0}`: fetch it first, as with `git fetch origin main`, and name it like `origin/main`"
    )]
    UnknownRef(String),
    #[error(
        "the folder `schemas` {0}, so this repository's history has no baseline: commit it as an ordinary folder, or compare two copies of it with `cargo outbox diff`"
    )]
    Untracked(&'static str),
    #[error("cannot tell which branch is the main one: name it with `--against REF`")]
    NoMainBranch,
    #[error(
        "this clone is shallow, so the baseline is missing: run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout"
    )]
    Shallow,
    #[error(
        "`{0}` shares no history with HEAD: name the branch that this one will merge into with `--against REF`"
    )]
    Unrelated(String),
    #[error("{0}. Nothing was changed")]
    Rewrite(String),
}

impl Error {
    pub fn malformed(file: String, cause: String) -> Self {
        outbox_contract::error::Error::Malformed { file, cause }.into()
    }

    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.to_owned(),
            cause,
        }
    }
}
