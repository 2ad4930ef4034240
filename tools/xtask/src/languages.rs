//! The linters and type checkers of the source that is not Rust.

use std::process::Command;

use outbox_testbed::{Program, node_tool, python, root};

use crate::succeed;

/// The Go example needs generated code, so its test runs `go vet`.
pub fn check() -> Result<(), String> {
    crate::install()?;
    let templates = "gate/cargo-outbox/src/export";
    let config = "--config=examples/languages/eslint.config.js";
    succeed(
        node_tool("eslint")
            .args([config, "examples/languages", templates])
            .current_dir(root()),
    )?;
    succeed(node_tool("tsc").arg("--noEmit"))?;

    let reader = format!("../../{templates}/reader.py");
    succeed(python().args([
        "-m",
        "ruff",
        "check",
        "--no-cache",
        "--config=ruff.toml",
        ".",
        &reader,
    ]))?;
    succeed(python().args([
        "-m",
        "mypy",
        "--strict",
        "--cache-dir=/dev/null",
        "python",
        &reader,
    ]))?;

    let gofmt = Program::GO
        .path()
        .canonicalize()
        .map(|go| go.with_file_name("gofmt"));
    let mut gofmt = Command::new(gofmt.map_err(|error| format!("cannot find gofmt: {error}"))?);
    match outbox_testbed::run(gofmt.arg("-l").arg(root().join("examples/languages/go"))).trim() {
        "" => Ok(()),
        files => Err(format!("run `gofmt -w` on {files}")),
    }
}
