//! What the store needs of a database, as typed operations. Each file here has those on one table, and the SQL is in
//! `queries/`.

mod applied;
pub(crate) mod checkpoints;
mod commands;
pub(crate) mod events;
mod keys;
mod passed_over;
pub(crate) mod snapshots;
mod values;

/// The statements in `queries/`.
#[allow(dead_code, reason = "each is there both for one dialect and for all")]
pub(crate) mod sql {
    outbox_runtime::__private::queries!("src/database/queries", "mysql");
}

use outbox_runtime::__private::{Driver, PerDialect};
use outbox_runtime::{DatabaseError, Dialect};

use crate::error::Error;

pub(crate) struct Database<'a>(&'a mut dyn Driver);

/// The operations on a connection. A [`Pool`](crate::Pool) is always of a database that has them, but a connection that
/// the caller passes may be of any that the runtime knows.
pub(crate) fn on(driver: &mut dyn Driver) -> Result<Database<'_>, Error> {
    let is_supported = PerDialect {
        postgres: true,
        sqlite: true,
        mysql: false,
    };
    if !is_supported.choose(driver.dialect()) {
        return Err(DatabaseError::new(
            None,
            "it needs PostgreSQL or SQLite: pass a connection to one of those",
        )
        .into());
    }
    Ok(Database(driver))
}

impl Database<'_> {
    fn is(&self, dialect: Dialect) -> bool {
        self.0.dialect() == dialect
    }

    /// Runs a script that only one database needs.
    async fn script_on(&mut self, dialect: Dialect, script: &'static str) -> Result<(), Error> {
        if self.is(dialect) {
            self.0.script(script).await?;
        }
        Ok(())
    }
}
