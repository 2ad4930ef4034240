//! Installs and upgrades the tables.

use crate::database::migrations::{Migrations, run_all};
use crate::database::postgres::Postgres;
use crate::database::{self, Operations};
use crate::dialect::Dialect;
use crate::driver::asynchronous::AsyncDatabase;
use crate::driver::blocking::{self, BlockingDatabase};
use crate::driver::error::DatabaseError;
use crate::driver::{BoxFuture, Database, Driver, DriverScripts, Scripts};
use crate::migration::{BASE_VERSION, Migration};

/// Installs or upgrades the outbox's tables. Call it at every start, from any number of processes.
///
/// It keeps its own history, so it does not clash with your migration tool. When the tables are up to date, or newer
/// than this build, it changes nothing and needs no privilege, except on MySQL to read that history.
///
/// A migration that only adds tables is left for later if this role does not own the outbox, or may not write. The call
/// succeeds, and only a feature that needs those tables fails, with an error that names `outbox migrate`.
///
/// On PostgreSQL it uses the first outbox on the search path, and installs one in the first schema if there is none.
/// If that outbox is in a later schema, the server sends a warning that names it, which sqlx logs.
pub fn migrate<'c>(database: impl Database<'c>) -> BoxFuture<'c, Result<(), MigrateError>> {
    let opening = database.open();
    Box::pin(async { upgrade(opening.await?.driver()).await.map(drop) })
}

/// As [`migrate`], with tokio-postgres, SeaORM, diesel-async or an [`Executor`](crate::Executor).
///
/// If you drop the future half done, as with a timeout, close the connection or the pool: its driver may count a
/// transaction that the server has ended.
pub fn migrate_in<'c, Via>(
    database: impl AsyncDatabase<'c, Via>,
) -> BoxFuture<'c, Result<(), MigrateError>> {
    let leasing = database.__lease();
    Box::pin(async {
        let mut lease = leasing.await?;
        let outcome = upgrade(lease.driver()).await;
        let ended = lease.end().await;
        outcome.and(ended.map_err(Into::into))
    })
}

/// As [`migrate`], with Diesel or rusqlite. It needs no async runtime.
pub fn migrate_blocking<Via>(database: impl BlockingDatabase<Via>) -> Result<(), MigrateError> {
    blocking::run(database, async |driver| upgrade(driver).await.map(drop))
}

impl Dialect {
    /// Every migration, oldest first.
    pub fn migrations(self) -> &'static [Migration] {
        database::of(self).migrations()
    }
}

/// Why [`migrate`] failed. Nothing was changed, except on MySQL, where the next run completes what this one began.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MigrateError {
    /// A table named `outbox` exists, and these migrations did not make it.
    #[error(
        "a table named `outbox` exists without the history in `outbox_migrations`: run `outbox migrate --adopt` to \
         take it over, or `outbox migrate --beside` to keep it"
    )]
    ForeignTable,
    /// On MySQL, tables are missing and the connection is inside a transaction, which is left as it was.
    #[error(
        "cannot migrate the outbox inside a transaction, which MySQL would commit: pass a pool, or a connection \
         outside a transaction"
    )]
    InTransaction,
    /// The database refused a statement.
    #[error("cannot migrate the outbox: {0}")]
    Database(DatabaseError),
}

impl From<DatabaseError> for MigrateError {
    fn from(error: DatabaseError) -> Self {
        Self::Database(error)
    }
}

/// Why [`require_migration`] failed.
#[doc(hidden)]
#[derive(Debug, thiserror::Error)]
pub enum RequireError {
    #[error("the outbox's tables lack migration {version}: run `outbox migrate` as their owner")]
    Missing { version: u32 },
    #[error(transparent)]
    Database(#[from] DatabaseError),
}

/// For a feature whose tables come from an additive migration. It needs no privilege, and a migration that is missing
/// does not fail the connection's transaction.
#[doc(hidden)]
pub async fn require_migration(driver: &mut dyn Driver, version: u32) -> Result<(), RequireError> {
    let history = database::of(driver.dialect())
        .history(&mut DriverScripts(driver))
        .await?;
    if history.has(version) {
        Ok(())
    } else {
        Err(RequireError::Missing { version })
    }
}

/// As [`migrate`]. It gives the additive migrations that it has left for the tables' owner.
#[doc(hidden)]
pub async fn upgrade(driver: &mut dyn Driver) -> Result<Vec<Migration>, MigrateError> {
    let database = database::of(driver.dialect());
    let mut plan = Plan::new(database, &mut DriverScripts(driver)).await?;
    if plan.should_try {
        if database.would_commit(&mut DriverScripts(driver)).await? {
            return Err(MigrateError::InTransaction);
        }
        let outcome = async {
            let mut tx = driver.begin(database.begin_statement()).await?;
            apply(database, &mut DriverScripts(tx.driver())).await?;
            Ok(tx.__commit().await?)
        };
        plan.settle(database, outcome.await)?;
    }
    database
        .warn_of_later_schema(&mut DriverScripts(driver))
        .await?;
    Ok(plan.lacking)
}

/// As [`upgrade`], on a PostgreSQL connection that is outside a transaction. Close it if this future is dropped.
#[doc(hidden)]
pub async fn upgrade_postgres(
    connection: &mut dyn Scripts,
) -> Result<Vec<Migration>, MigrateError> {
    let mut plan = Plan::new(&Postgres, connection).await?;
    if plan.should_try {
        connection.run(Postgres.begin_statement()).await?;
        let outcome = apply(&Postgres, connection).await;
        if outcome.is_ok() {
            Postgres::commit(connection).await?;
        } else {
            // If this fails too, the connection is lost, and the server rolls back.
            Postgres::roll_back(connection).await.ok();
        }
        plan.settle(&Postgres, outcome)?;
    }
    Postgres.warn_of_later_schema(connection).await?;
    Ok(plan.lacking)
}

/// What is to be done, as seen without a lock.
struct Plan {
    lacking: Vec<Migration>,
    /// Whether all that is lacking is additive.
    is_optional: bool,
    should_try: bool,
}

impl Plan {
    async fn new(
        database: &dyn Operations,
        connection: &mut dyn Scripts,
    ) -> Result<Self, DatabaseError> {
        let history = database.history(connection).await?;
        let (lacking, is_optional) = (
            history.lacking(database.migrations()),
            history.has(BASE_VERSION),
        );
        let should_try =
            !lacking.is_empty() && (!is_optional || database.is_owner(connection).await?);
        Ok(Self {
            lacking,
            is_optional,
            should_try,
        })
    }

    fn settle(
        &mut self,
        database: &dyn Operations,
        outcome: Result<(), MigrateError>,
    ) -> Result<(), MigrateError> {
        match outcome {
            Ok(()) => self.lacking.clear(),
            Err(MigrateError::Database(error))
                if self.is_optional && database.is_forbidden(&error) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

async fn apply(database: &dyn Operations, tx: &mut dyn Scripts) -> Result<(), MigrateError> {
    database.lock(tx).await?;
    let history = database.history(tx).await?;
    let lacking = history.lacking(database.migrations());
    if history.base > 0 {
        Ok(database.upgrade(tx, &lacking).await?)
    } else if database.has_outbox_table(tx).await? {
        Err(MigrateError::ForeignTable)
    } else {
        Ok(run_all(tx, &lacking).await?)
    }
}
