//! An event's struct, and the test that runs its code.

use std::fmt;
use std::path::PathBuf;

use super::location::Location;

pub struct EventStruct {
    pub ident: String,
    pub location: Location,
    pub(super) test: String,
    pub(super) executable: PathBuf,
    pub(super) folder: PathBuf,
}

impl fmt::Display for EventStruct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {}", self.ident, self.location)
    }
}
