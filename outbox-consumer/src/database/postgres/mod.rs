//! PostgreSQL.

mod claims;
mod leases;
mod parked;
#[cfg(feature = "sqlx09-postgres")]
mod pool;

use super::statement::{Connected, Session};

pub(super) struct Postgres<'a>(pub Session<'a>);

impl Connected for Postgres<'_> {
    fn session(&mut self) -> Session<'_> {
        self.0.reborrow()
    }
}
