//! An event's struct, and the test that runs its code.

use std::fmt;
use std::path::PathBuf;

use outbox_contract::contract::EventVersion;

use super::cargo::Environment;
use super::location::Location;

pub struct EventStruct {
    pub ident: String,
    pub location: Location,
    pub(super) test: String,
    pub(super) executable: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) environment: Environment,
}

/// A struct that derives `OutboxEvent`, as far as it is known without running its code.
pub struct Declaration {
    pub id: EventVersion,
    pub ident: String,
    pub location: Location,
}

impl EventStruct {
    /// No other struct of the workspace has the same.
    pub fn path(&self) -> String {
        format!(
            "{} {} {}",
            self.folder.display(),
            self.location.file,
            self.test
        )
    }

    pub fn shares_crate_with(&self, other: &Self) -> bool {
        self.executable == other.executable
    }
}

impl fmt::Display for EventStruct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {}", self.ident, self.location)
    }
}
