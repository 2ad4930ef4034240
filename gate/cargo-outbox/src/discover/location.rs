//! A line of source.

use std::fmt;

/// The file is relative to the workspace's root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// With `/` between names, and without the `..` that `#[path]` leaves.
pub fn tidy_path(path: &str) -> String {
    let mut names: Vec<&str> = Vec::new();
    for name in path.split(['/', '\\']) {
        match name {
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            "." => {}
            _ => names.push(name),
        }
    }
    names.join("/")
}
