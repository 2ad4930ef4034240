//! Installing and upgrading the tables.

use crate::driver::error::DatabaseError;
use crate::driver::{Pending, Scripts};
use crate::migration::{History, Migration};

pub(crate) trait Migrations {
    /// Oldest first.
    fn migrations(&self) -> &'static [Migration];

    fn history<'a>(&self, connection: &'a mut dyn Scripts) -> Pending<'a, History>;

    /// Whether this role owns the installed tables. What another role added, their owner could not change later.
    fn is_owner<'a>(&self, _: &'a mut dyn Scripts) -> Pending<'a, bool> {
        Box::pin(async { Ok(true) })
    }

    /// Whether a migration would commit a transaction that the caller has open.
    fn would_commit<'a>(&self, _: &'a mut dyn Scripts) -> Pending<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    /// Whether the error says that this connection may not change the tables.
    fn is_forbidden(&self, error: &DatabaseError) -> bool;

    /// Begins the transaction of a migration.
    fn begin_statement(&self) -> &'static str;

    /// Waits for any other migration, and makes later ones wait until the transaction ends. SQLite's transaction
    /// does that by itself, and MySQL's statements can run beside themselves.
    fn lock<'a>(&self, _: &'a mut dyn Scripts) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Whether there is a table named `outbox` where a new outbox would go.
    fn has_outbox_table<'a>(&self, tx: &'a mut dyn Scripts) -> Pending<'a, bool>;

    /// Runs migrations on installed tables, so that what they create is beside those.
    fn upgrade<'a>(&self, tx: &'a mut dyn Scripts, migrations: &'a [Migration]) -> Pending<'a, ()> {
        Box::pin(run_all(tx, migrations))
    }

    /// Warns if the outbox is not where a new one would go.
    fn warn_of_later_schema<'a>(&self, _: &'a mut dyn Scripts) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }
}

pub(crate) async fn run_all(
    tx: &mut dyn Scripts,
    migrations: &[Migration],
) -> Result<(), DatabaseError> {
    for migration in migrations {
        tx.run(migration.sql).await?;
    }
    Ok(())
}

pub(super) fn has_rows<'a>(
    connection: &'a mut dyn Scripts,
    sql: &'static str,
) -> Pending<'a, bool> {
    Box::pin(async move { Ok(!connection.rows(sql).await?.is_empty()) })
}

/// `tables` gives the names of the history's tables that exist, and the other two give the versions in each.
pub(super) fn read_history<'a>(
    connection: &'a mut dyn Scripts,
    [tables, base, additive]: [&'static str; 3],
) -> Pending<'a, History> {
    Box::pin(async move {
        let (tables, mut history) = (connection.rows(tables).await?.concat(), History::default());
        if tables.iter().any(|table| table == "outbox_migrations") {
            history.base = versions(connection, base)
                .await?
                .into_iter()
                .max()
                .unwrap_or(0);
        }
        if tables
            .iter()
            .any(|table| table == "outbox_additive_migrations")
        {
            history.additive = versions(connection, additive).await?;
        }
        Ok(history)
    })
}

async fn versions(
    connection: &mut dyn Scripts,
    sql: &'static str,
) -> Result<Vec<u32>, DatabaseError> {
    let rows = connection.rows(sql).await?.concat();
    rows.iter()
        .map(|version| {
            version
                .parse()
                .map_err(|error| DatabaseError::new(None, error))
        })
        .collect()
}
