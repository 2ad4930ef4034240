//! Installs and upgrades the tables.

use crate::database::{BoxFuture, Driver, Pending};
use crate::{Database, DatabaseError, Dialect};

/// The highest version in `outbox_migrations` that this build works on. Older code stops at a higher one.
pub const BASE_VERSION: u32 = 2;

/// Installs or upgrades the outbox's tables. Call it at every start, from any number of processes.
///
/// It keeps its own history in `outbox_migrations`, so it does not clash with your migration tool. When the
/// tables are up to date, or newer than this build, it changes nothing and needs no privilege.
///
/// On PostgreSQL it uses the first outbox on the search path, and installs one in the first schema if there is none.
/// If that outbox is in a later schema, the server sends a warning that names it, which sqlx logs.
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

/// A connection that runs SQL without parameters. It is all that a migration needs of a driver.
#[doc(hidden)]
pub trait Scripts: Send {
    /// Runs one statement, and gives its rows. Every column is text, and none is null.
    fn rows(&mut self, sql: &'static str) -> Pending<'_, Vec<Vec<String>>>;

    /// Runs any number of statements.
    fn run(&mut self, sql: &'static str) -> Pending<'_, ()> {
        Box::pin(async move { self.rows(sql).await.map(drop) })
    }
}

/// As [`migrate`], on a PostgreSQL connection that is outside a transaction. Close it if this future is dropped.
#[doc(hidden)]
pub async fn migrate_postgres(connection: &mut dyn Scripts) -> Result<(), MigrateError> {
    if !is_current(connection, Dialect::Postgres).await? {
        connection.run(begin(Dialect::Postgres)).await?;
        if let Err(error) = apply(connection, Dialect::Postgres).await {
            // If this fails too, the connection is lost, and the server rolls back.
            connection.run("ROLLBACK").await.ok();
            return Err(error);
        }
        connection.run("COMMIT").await?;
    }
    Ok(warn_of_later_schema(connection).await?)
}

struct Driven<'a>(&'a mut dyn Driver);

impl Scripts for Driven<'_> {
    fn rows(&mut self, sql: &'static str) -> Pending<'_, Vec<Vec<String>>> {
        self.0.query(sql, &[])
    }

    fn run(&mut self, sql: &'static str) -> Pending<'_, ()> {
        self.0.script(sql)
    }
}

/// Selects the first schema on the search path that has a history. Not `to_regclass`, whose cache may predate the wait
/// for another process's migration.
macro_rules! home {
    () => {
        "SELECT nspname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
         WHERE relname = 'outbox_migrations' AND nspname = ANY (current_schemas(false)) \
         ORDER BY array_position(current_schemas(false), nspname) LIMIT 1"
    };
}

async fn upgrade(driver: &mut dyn Driver) -> Result<(), MigrateError> {
    let dialect = driver.dialect();
    if !is_current(&mut Driven(driver), dialect).await? {
        let mut tx = driver.begin(begin(dialect)).await?;
        apply(&mut Driven(tx.driver()), dialect).await?;
        tx.commit().await?;
    }
    if dialect == Dialect::Postgres {
        warn_of_later_schema(&mut Driven(driver)).await?;
    }
    Ok(())
}

fn begin(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Postgres => "BEGIN ISOLATION LEVEL READ COMMITTED",
        Dialect::Sqlite => "BEGIN IMMEDIATE",
    }
}

async fn is_current(connection: &mut dyn Scripts, dialect: Dialect) -> Result<bool, DatabaseError> {
    Ok(installed_version(connection, dialect).await? as usize >= dialect.migrations().len())
}

async fn apply(tx: &mut dyn Scripts, dialect: Dialect) -> Result<(), MigrateError> {
    if dialect == Dialect::Postgres {
        // The key is "outbox" in ASCII.
        tx.run("SELECT pg_advisory_xact_lock(122550254464888)").await?;
    }
    let installed = installed_version(tx, dialect).await?;
    if installed == 0 && name_is_taken(tx, dialect).await? {
        return Err(MigrateError::ForeignTable);
    }
    // New tables belong beside the history, which need not be in the first schema.
    let redirect = dialect == Dialect::Postgres && installed > 0;
    if redirect {
        tx.run(concat!(
            "SELECT set_config('outbox.search_path', current_setting('search_path'), true); \
             SELECT set_config('search_path', quote_ident((",
            home!(),
            ")), true)"
        ))
        .await?;
    }
    for migration in dialect.migrations().iter().filter(|migration| migration.version > installed) {
        tx.run(migration.sql).await?;
    }
    if redirect {
        tx.run("SELECT set_config('search_path', current_setting('outbox.search_path'), true)").await?;
    }
    Ok(())
}

/// The number of the last migration applied, or 0.
async fn installed_version(connection: &mut dyn Scripts, dialect: Dialect) -> Result<u32, DatabaseError> {
    let history = match dialect {
        Dialect::Postgres => home!(),
        Dialect::Sqlite => "SELECT '' FROM sqlite_master WHERE name = 'outbox_migrations'",
    };
    if connection.rows(history).await?.is_empty() {
        return Ok(0);
    }
    let rows = connection.rows("SELECT CAST(coalesce(max(version), 0) AS text) FROM outbox_migrations").await?;
    rows.concat().concat().parse().map_err(|error| DatabaseError::new(None, error))
}

async fn name_is_taken(connection: &mut dyn Scripts, dialect: Dialect) -> Result<bool, DatabaseError> {
    let sql = match dialect {
        Dialect::Postgres => {
            "SELECT '' FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
             WHERE relname = 'outbox' AND nspname = current_schema()"
        }
        Dialect::Sqlite => "SELECT '' FROM sqlite_master WHERE name = 'outbox'",
    };
    Ok(!connection.rows(sql).await?.is_empty())
}

/// A second outbox in the first schema would hide the one that relays read and streams are stored in. An error would
/// stop every role that has a schema of its own before a shared outbox. So it is a warning.
async fn warn_of_later_schema(connection: &mut dyn Scripts) -> Result<(), DatabaseError> {
    let later = concat!("SELECT '' WHERE current_schema() <> (", home!(), ")");
    if connection.rows(later).await?.is_empty() {
        return Ok(());
    }
    let warn = concat!(
        "DO $$ BEGIN RAISE WARNING 'events go to the outbox in schema \"%\", which is later on the search path than \
         \"%\": to give that schema an outbox of its own, migrate once with it alone on the path', (",
        home!(),
        "), current_schema(); END $$"
    );
    connection.run(warn).await
}
