//! Installs and upgrades the tables.

use crate::database::{BoxFuture, Driver};
use crate::{Database, DatabaseError, Dialect};

/// Installs or upgrades the outbox's tables. Call it at every start, from any number of processes.
///
/// It keeps its own history in `outbox_migrations`, so it does not clash with your migration tool. When the
/// tables are up to date, or newer than this build, it changes nothing and needs no privilege.
pub fn migrate<'c>(database: impl Database<'c>) -> BoxFuture<'c, Result<(), MigrateError>> {
    let opening = database.open();
    Box::pin(async { upgrade(opening.await?.driver()).await })
}

/// One numbered SQL file, for teams that migrate with a tool of their own. It records itself in the history.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    version: u32,
    file_name: &'static str,
    sql: &'static str,
}

impl Migration {
    /// Its number, from 1.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// A name such as `0001_outbox.sql`.
    pub fn file_name(&self) -> &'static str {
        self.file_name
    }

    /// The statements, to be run in one transaction.
    pub fn sql(&self) -> &'static str {
        self.sql
    }
}

macro_rules! migrations {
    ($folder:literal) => {
        migrations!($folder: 1 "0001_outbox.sql", 2 "0002_store.sql")
    };
    ($folder:literal: $($version:literal $file:literal),*) => {
        &[$(Migration {
            version: $version,
            file_name: $file,
            sql: include_str!(concat!("../migrations/", $folder, "/", $file)),
        }),*]
    };
}

impl Dialect {
    /// Every migration, oldest first.
    pub fn migrations(self) -> &'static [Migration] {
        match self {
            Self::Postgres => migrations!("postgres"),
            Self::Sqlite => migrations!("sqlite"),
        }
    }
}

/// Why [`migrate`] failed. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MigrateError {
    /// A table named `outbox` exists, and these migrations did not make it.
    #[error(
        "a table named `outbox` exists without the history in `outbox_migrations`: drain and rename it, or give \
         this outbox a schema of its own"
    )]
    ForeignTable,
    /// The database refused a statement.
    #[error("cannot migrate the outbox: {0}")]
    Database(#[from] DatabaseError),
}

async fn upgrade(driver: &mut dyn Driver) -> Result<(), MigrateError> {
    let dialect = driver.dialect();
    let migrations = dialect.migrations();
    if installed_version(driver).await? as usize >= migrations.len() {
        return Ok(());
    }
    let mut tx = match dialect {
        Dialect::Postgres => {
            let mut tx = driver.begin("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
            // The key is "outbox" in ASCII.
            tx.driver().script("SELECT pg_advisory_xact_lock(122550254464888)").await?;
            tx
        }
        Dialect::Sqlite => driver.begin("BEGIN IMMEDIATE").await?,
    };
    let installed = installed_version(tx.driver()).await?;
    if installed == 0 && has_table(tx.driver(), "outbox").await? {
        return Err(MigrateError::ForeignTable);
    }
    for migration in migrations.iter().filter(|migration| migration.version > installed) {
        tx.driver().script(migration.sql).await?;
    }
    Ok(tx.commit().await?)
}

/// The number of the last migration applied, or 0.
pub async fn installed_version(driver: &mut dyn Driver) -> Result<u32, DatabaseError> {
    if !has_table(driver, "outbox_migrations").await? {
        return Ok(0);
    }
    let rows = driver.query("SELECT CAST(coalesce(max(version), 0) AS text) FROM outbox_migrations", &[]).await?;
    rows.concat().concat().parse().map_err(|error| DatabaseError::new(None, error))
}

async fn has_table(driver: &mut dyn Driver, name: &str) -> Result<bool, DatabaseError> {
    let sql = match driver.dialect() {
        // Not `to_regclass`, whose cache may predate the wait for another process's migration.
        Dialect::Postgres => {
            "SELECT '' FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
             WHERE relname = $1 AND nspname = ANY (current_schemas(false))"
        }
        Dialect::Sqlite => "SELECT '' FROM sqlite_master WHERE name = ?",
    };
    Ok(!driver.query(sql, &[name.to_owned()]).await?.is_empty())
}
