//! Installs and upgrades the tables.

use crate::beside::{MOVABLE, intern, respell, spell_beside};
use crate::database::migrations::run_all;
use crate::database::{self, Operations, sql};
use crate::dialect::Dialect;
use crate::driver::asynchronous::{AsyncDatabase, Lease};
use crate::driver::blocking::{self, BlockingDatabase};
use crate::driver::error::DatabaseError;
use crate::driver::executor::Executor;
use crate::driver::{BoxFuture, Database, Driver, Pending};
use crate::migration::{BASE_VERSION, History, Migration};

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
    Box::pin(async { upgrade_leased(leasing).await.map(drop) })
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
    /// A table, view, index or sequence has a name that the outbox needs.
    #[error(
        "`{name}` exists, and is not the outbox's, which needs that name: rename it, or give the outbox a schema or a \
         database of its own"
    )]
    #[non_exhaustive]
    NameTaken {
        /// The name.
        name: String,
    },
    /// The outbox cannot work in this database.
    #[error("cannot install the outbox: {0}")]
    Unfit(&'static str),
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
    let history = database::of(driver.dialect()).history(driver).await?;
    if history.has(version) {
        Ok(())
    } else {
        Err(RequireError::Missing { version })
    }
}

/// As [`migrate`]. It gives the additive migrations that it has left for the tables' owner.
#[doc(hidden)]
pub async fn upgrade(driver: &mut dyn Driver) -> Result<Vec<Migration>, MigrateError> {
    let dialect = driver.dialect();
    let database = database::of(dialect);
    let mut plan = Plan::new(database, driver).await?;
    if plan.should_try {
        if database.would_commit(driver).await? {
            return Err(MigrateError::InTransaction);
        }
        let outcome = async {
            let mut tx = driver.begin(sql::BEGIN.choose(dialect)).await?;
            apply(dialect, tx.driver()).await?;
            Ok(tx.__commit().await?)
        };
        let outcome = outcome.await;
        plan.settle(database, outcome, driver).await?;
    }
    database.warn_of_later_schema(driver).await?;
    Ok(plan.lacking)
}

/// As [`upgrade`], on a connection of the caller's own. Close the connection if this future is dropped.
#[doc(hidden)]
pub async fn upgrade_executor(executor: impl Executor) -> Result<Vec<Migration>, MigrateError> {
    upgrade_leased(executor.__lease()).await
}

async fn upgrade_leased<'c>(
    leasing: Pending<'c, Box<dyn Lease<'c> + 'c>>,
) -> Result<Vec<Migration>, MigrateError> {
    let mut lease = leasing.await?;
    let outcome = upgrade(lease.driver()).await;
    let ended = lease.end().await;
    outcome.and_then(|lacking| Ok(ended.map(|()| lacking)?))
}

/// The query whose rows [`installation`] takes.
#[doc(hidden)]
pub fn names_query(dialect: Dialect) -> &'static str {
    sql::NAMES.choose(dialect)
}

/// Every migration, for a database that has these names already. The caller deals with a table named `outbox`.
#[doc(hidden)]
pub fn installation(dialect: Dialect, taken: &[String]) -> Result<Vec<String>, MigrateError> {
    let (all, mut moved) = (dialect.migrations(), Vec::new());
    for name in taken.iter().filter(|name| *name != "outbox") {
        match MOVABLE.into_iter().find(|(usual, _)| usual == name) {
            Some(names) => moved.push(names),
            None if all.iter().any(|migration| migration.creates(name)) => {
                return Err(MigrateError::NameTaken { name: name.clone() });
            }
            None => {}
        }
    }
    Ok(all
        .iter()
        .map(|migration| with_names(migration, &moved))
        .collect())
}

/// What is to be done, as seen without a lock.
struct Plan {
    lacking: Vec<Migration>,
    should_try: bool,
}

impl Plan {
    async fn new(
        database: &dyn Operations,
        connection: &mut dyn Driver,
    ) -> Result<Self, DatabaseError> {
        let history = database.history(connection).await?;
        let lacking = history.lacking(database.migrations());
        let should_try = !lacking.is_empty()
            && (!history.has(BASE_VERSION) || database.is_owner(connection).await?);
        Ok(Self {
            lacking,
            should_try,
        })
    }

    /// It is no failure that an additive migration is forbidden. On MySQL those before it stay applied.
    async fn settle(
        &mut self,
        database: &dyn Operations,
        outcome: Result<(), MigrateError>,
        connection: &mut dyn Driver,
    ) -> Result<(), MigrateError> {
        match outcome {
            Ok(()) => self.lacking.clear(),
            Err(MigrateError::Database(error)) if database.is_forbidden(&error) => {
                match database.history(connection).await {
                    Ok(history) if history.has(BASE_VERSION) => {
                        self.lacking = history.lacking(database.migrations());
                    }
                    _ => return Err(error.into()),
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

async fn apply(dialect: Dialect, tx: &mut dyn Driver) -> Result<(), MigrateError> {
    let database = database::of(dialect);
    database.lock(tx).await?;
    let mut history = database.history(tx).await?;
    let is_installed = history.base > 0
        || history.has_name("outbox_migrations")
            && (database.resumes() || history.has_name("outbox_epoch"));
    if !is_installed {
        return install(dialect, &history, tx).await;
    }
    if history.base == 0 {
        tx.script(sql::RESTORE_HISTORY.choose(dialect)).await?;
        history = database.history(tx).await?;
    }
    let moved = MOVABLE
        .into_iter()
        .filter(|(_, other)| history.has_name(other))
        .collect::<Vec<_>>();
    let spelt = |migration: &Migration| {
        let sql = with_names(migration, &moved);
        intern(if history.is_beside {
            spell_beside(&sql)
        } else {
            sql
        })
    };
    let scripts = history
        .lacking(database.migrations())
        .iter()
        .map(spelt)
        .collect::<Vec<_>>();
    Ok(database.upgrade(tx, &scripts).await?)
}

async fn install(
    dialect: Dialect,
    found: &History,
    tx: &mut dyn Driver,
) -> Result<(), MigrateError> {
    if found.has_name("outbox") {
        return Err(MigrateError::ForeignTable);
    }
    let database = database::of(dialect);
    if let Some(problem) = database.unfit(tx).await? {
        return Err(MigrateError::Unfit(problem));
    }
    let scripts = installation(dialect, &found.names)?
        .into_iter()
        .map(intern)
        .collect::<Vec<_>>();
    // The first makes the history, beside which the others go.
    run_all(tx, &scripts[..1]).await?;
    Ok(database.upgrade(tx, &scripts[1..]).await?)
}

fn with_names(migration: &Migration, moved: &[(&str, &str)]) -> String {
    moved
        .iter()
        .fold(migration.sql.to_owned(), |sql, names| respell(&sql, *names))
}
