//! PostgreSQL.

mod claims;
mod leases;
mod parked;
#[cfg(feature = "sqlx09-postgres")]
mod pool;

use super::statement::Session;

pub(super) struct Postgres<'a>(pub Session<'a>);
