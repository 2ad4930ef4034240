//! The released commit, which later ones must stay compatible with.

use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;

use crate::cargo::{cargo_into, root};
use crate::download::succeed;

/// Its id.
pub const RELEASED: &str = "95b0ac602e51c2aa823c77f9f472eb448a00a613";

/// Like [`cargo_into`], for a copy of the released source.
pub fn released_cargo(source: &Path, output: &Path) -> Command {
    let mut cargo = cargo_into(output);
    // Cargo keeps apart what a wrapper has built. Without one, a released crate could pass for today's.
    cargo
        .current_dir(source)
        .env("RUSTC_WORKSPACE_WRAPPER", "env");
    cargo
}

pub(crate) fn extract(into: &Path) -> io::Result<()> {
    let archive = tempfile::NamedTempFile::new()?;
    let mut git = Command::new("git");
    succeed(
        git.current_dir(root())
            .args(["archive", RELEASED, "--output"])
            .arg(archive.path()),
    )
    .map_err(|error| {
        io::Error::other(format!(
            "{error}; in a shallow clone, run `git fetch --unshallow`"
        ))
    })?;
    fs::create_dir_all(into)?;
    succeed(
        Command::new("tar")
            .arg("-xf")
            .arg(archive.path())
            .arg("-C")
            .arg(into),
    )
}

pub(crate) fn build_programs(into: &Path) -> io::Result<()> {
    let (source, output) = (into.join("source"), into.join("output"));
    extract(&source)?;
    fs::write(
        source.join("examples/entitlements/main.rs"),
        include_str!("../released/enqueue.rs"),
    )?;
    // With nearly the whole workspace and an example selected, most dependencies have the features that they have in
    // today's tests, and are built once. `outbox-tests` would turn on `cdc`, whose client is slow to build.
    let mut build = released_cargo(&source, &output);
    build.args([
        "build",
        "--locked",
        "--workspace",
        "--exclude",
        "outbox-tests",
    ]);
    build.args(["--no-default-features", "--features", "outbox-cli/http"]);
    succeed(build.args(["--bin", "outbox", "--example", "entitlements"]))?;
    fs::copy(output.join("debug/outbox"), into.join("outbox"))?;
    fs::copy(
        output.join("debug/examples/entitlements"),
        into.join("enqueue"),
    )?;
    fs::remove_dir_all(source).and(fs::remove_dir_all(output))
}
