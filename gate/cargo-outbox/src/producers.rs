//! The contracts of the repositories whose events this workspace reads.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use outbox_contract::contract::Contracts;
use sha2::{Digest, Sha256};

use crate::discover::{ProducerSource, Workspace};
use crate::error::{Error, Result};
use crate::files;

pub struct Producer {
    /// Its folder, or its URL without credentials.
    pub name: String,
    pub contracts: Contracts,
}

/// Those in `folders`, and those that the workspace lists.
pub fn read(workspace: &Workspace, folders: &[PathBuf]) -> Result<Vec<Producer>> {
    let given = folders
        .iter()
        .map(|folder| at(folder, folder.display().to_string()));
    let listed = workspace.producers.iter().map(|source| match source {
        ProducerSource::Plain(url) if url.contains("://") || url.starts_with("git@") => {
            fetch(workspace, url, "HEAD", "")
        }
        ProducerSource::Plain(folder) => at(&workspace.root.join(folder), folder.clone()),
        ProducerSource::Git { git, rev, path } => {
            fetch(workspace, git, rev.as_deref().unwrap_or("HEAD"), path)
        }
    });
    let mut all: Vec<Producer> = Vec::new();
    for producer in given.chain(listed) {
        let producer = producer?;
        if all.iter().all(|earlier| earlier.name != producer.name) {
            all.push(producer);
        }
    }
    Ok(all)
}

fn at(folder: &Path, name: String) -> Result<Producer> {
    let contracts = files::read_foreign(folder, &name)?;
    Ok(Producer { name, contracts })
}

/// It asks the remote each time, since an old copy could let a break pass.
fn fetch(workspace: &Workspace, url: &str, rev: &str, path: &str) -> Result<Producer> {
    let name = without_login(url);
    let digest = hex::encode(&Sha256::digest(format!("{name} {rev}"))[..8]);
    let clone = workspace.target.join("outbox/producers").join(digest);
    std::fs::create_dir_all(&clone).map_err(Error::io("create", &clone))?;
    let steps: [&[&str]; 3] = [
        &["init", "--quiet"],
        &["fetch", "--quiet", "--depth=1", "--", url, rev],
        &[
            "-c",
            "core.symlinks=false",
            "checkout",
            "--quiet",
            "--force",
            "--detach",
            "FETCH_HEAD",
        ],
    ];
    for arguments in steps {
        let mut git = Command::new("git");
        // In a hook, these name the consumer's own repository.
        for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            git.env_remove(variable);
        }
        git.current_dir(&clone)
            .args(arguments)
            .env("GIT_TERMINAL_PROMPT", "0")
            .stdin(Stdio::null());
        let output = git.output().map_err(|cause| Error::Spawn {
            program: "git",
            cause,
        })?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr).replace(url, &name);
            let words = said.lines().next().unwrap_or_default().split(' ');
            return Err(Error::Fetch {
                url: name,
                cause: words.map(without_login).collect::<Vec<_>>().join(" "),
            });
        }
    }
    let place = [name.as_str(), path].join("/");
    let place = place.trim_end_matches('/');
    at(
        &clone.join(path),
        if rev == "HEAD" {
            place.to_owned()
        } else {
            format!("{place} at {rev}")
        },
    )
}

/// Git quotes parts of a URL too, and a user's name may be a token.
fn without_login(url: &str) -> String {
    match url.split_once("://").zip(url.rsplit_once('@')) {
        Some(((scheme, _), (_, place))) => format!("{scheme}://{place}"),
        None => url.to_owned(),
    }
}

#[test]
fn a_quoted_url_loses_its_token() {
    assert_eq!(without_login("'https://token@host':"), "'https://host':");
}
