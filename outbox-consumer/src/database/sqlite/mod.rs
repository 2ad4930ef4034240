//! SQLite.

mod claims;
mod leases;
mod parked;
#[cfg(feature = "sqlx09-sqlite")]
mod pool;

use super::statement::Session;

pub(super) struct Sqlite<'a>(pub Session<'a>);
