//! Builds the published crates on the oldest Rust that they name.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{PUBLISHED, root, succeed};

const VERSION: &str = env!("CARGO_PKG_RUST_VERSION");

pub fn check() -> Result<(), String> {
    let programs = toolchain()?;
    let mut cargo = outbox_testbed::cargo_at(programs.join("cargo"));
    cargo.args([
        "check",
        "--locked",
        "--all-features",
        "--target-dir",
        "target/minimum-rust",
    ]);
    cargo.args(PUBLISHED.iter().flat_map(|package| ["--package", package]));
    succeed(cargo.env("RUSTC", programs.join("rustc")))
}

/// The folder of its programs: from conda-forge where there is micromamba, and otherwise from rustup.
fn toolchain() -> Result<PathBuf, String> {
    let home = root().join(format!("target/testbed/rust-{VERSION}"));
    if !home.join("bin/cargo").exists()
        && Command::new("micromamba").arg("--version").output().is_ok()
    {
        let mut create = Command::new("micromamba");
        create
            .args([
                "create",
                "--quiet",
                "--yes",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(&home);
        succeed(create.arg(format!("rust={VERSION}")))?;
    }
    if home.join("bin/cargo").exists() {
        return Ok(home.join("bin"));
    }
    succeed(Command::new("rustup").args(["toolchain", "install", VERSION, "--profile", "minimal"]))
        .map_err(|cause| {
            format!("cannot install Rust {VERSION}, which takes rustup or micromamba: {cause}")
        })?;
    let cargo = outbox_testbed::run(Command::new("rustup").args([
        "which",
        "--toolchain",
        VERSION,
        "cargo",
    ]));
    Ok(Path::new(cargo.trim()).with_file_name(""))
}
