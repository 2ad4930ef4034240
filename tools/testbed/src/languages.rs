//! Node and Python, with the packages that `examples/languages/` lists.

use std::fs;
use std::process::Command;

use crate::{Download, Program, root};

/// Node, in `examples/languages/`, whose scripts find their packages.
pub fn node() -> Command {
    let packages = Download::NodePackages.folder().join("node_modules");
    let link = root().join("examples/languages/node_modules");
    if fs::read_link(&link).ok().as_ref() != Some(&packages) {
        // Another test may be doing the same, so the link is replaced in one step.
        let folder = tempfile::tempdir_in(root().join("examples/languages")).unwrap();
        std::os::unix::fs::symlink(packages, folder.path().join("link")).unwrap();
        fs::rename(folder.path().join("link"), link).unwrap();
    }
    let mut node = Command::new(Program::NODE.path());
    node.current_dir(root().join("examples/languages"));
    node
}

/// A program of one of Node's packages, such as `tsc`.
pub fn node_tool(name: &str) -> Command {
    let mut node = node();
    node.arg(
        root()
            .join("examples/languages/node_modules/.bin")
            .join(name),
    );
    node
}

/// Python, in `examples/languages/`.
pub fn python() -> Command {
    let mut python = Command::new(Download::PythonPackages.folder().join("bin/python"));
    python.current_dir(root().join("examples/languages"));
    python.env("PYTHONDONTWRITEBYTECODE", "1");
    python
}
