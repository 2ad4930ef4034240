//! Runs cargo from a program that cargo runs.

use std::env;
use std::path::Path;
use std::process::Command;

/// The cargo that runs this program, in the workspace's folder.
pub fn cargo() -> Command {
    cargo_at(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Another toolchain's cargo, in the workspace's folder.
pub fn cargo_at(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(root());
    // Cargo has set these for this program. Build scripts that watch them would run again.
    for (name, _) in env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    command
}

/// The workspace's folder.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the test bed is inside the workspace")
}
