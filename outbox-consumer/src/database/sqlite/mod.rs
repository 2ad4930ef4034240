//! SQLite.

mod claims;
mod leases;
mod parked;
#[cfg(feature = "sqlx09-sqlite")]
mod pool;

use super::statement::{Connected, Session};

pub(super) struct Sqlite<'a>(pub Session<'a>);

impl Connected for Sqlite<'_> {
    fn session(&mut self) -> Session<'_> {
        self.0.reborrow()
    }
}
