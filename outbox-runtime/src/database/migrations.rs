//! Installing and upgrading the tables.

use crate::database::sql;
use crate::driver::error::DatabaseError;
use crate::driver::{Driver, Pending};
use crate::migration::{History, Migration};

pub(crate) trait Migrations {
    /// Oldest first.
    fn migrations(&self) -> &'static [Migration];

    /// Whether a first installation that was cut short leaves tables behind, for the next run to complete.
    fn resumes(&self) -> bool {
        false
    }

    /// Why the outbox cannot work in this database, if it cannot.
    fn unfit<'a>(&self, _: &'a mut dyn Driver) -> Pending<'a, Option<&'static str>> {
        Box::pin(async { Ok(None) })
    }

    fn history<'a>(&self, connection: &'a mut dyn Driver) -> Pending<'a, History> {
        read_history(connection)
    }

    /// Whether this role owns the installed tables. What another role added, their owner could not change later.
    fn is_owner<'a>(&self, _: &'a mut dyn Driver) -> Pending<'a, bool> {
        Box::pin(async { Ok(true) })
    }

    /// Whether a migration would commit a transaction that the caller has open.
    fn would_commit<'a>(&self, _: &'a mut dyn Driver) -> Pending<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    /// Whether the error says that this connection may not change the tables.
    fn is_forbidden(&self, error: &DatabaseError) -> bool;

    /// Waits for any other migration, and makes later ones wait until the transaction ends. SQLite's transaction
    /// does that by itself, and MySQL's statements can run beside themselves.
    fn lock<'a>(&self, _: &'a mut dyn Driver) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Runs migrations on installed tables, so that what they create is beside those.
    fn upgrade<'a>(&self, tx: &'a mut dyn Driver, scripts: &'a [&'static str]) -> Pending<'a, ()> {
        Box::pin(run_all(tx, scripts))
    }

    /// Warns if the outbox is not where a new one would go.
    fn warn_of_later_schema<'a>(&self, _: &'a mut dyn Driver) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }
}

pub(crate) async fn run_all(
    tx: &mut dyn Driver,
    scripts: &[&'static str],
) -> Result<(), DatabaseError> {
    for script in scripts {
        tx.script(script).await?;
    }
    Ok(())
}

pub(super) fn has_rows<'a>(connection: &'a mut dyn Driver, sql: &'static str) -> Pending<'a, bool> {
    Box::pin(async move { Ok(!connection.query(sql, &[]).await?.is_empty()) })
}

pub(super) fn read_history(connection: &mut dyn Driver) -> Pending<'_, History> {
    let [names, base, additive] = [sql::NAMES, sql::BASE_VERSIONS, sql::ADDITIVE_VERSIONS]
        .map(|statement| statement.choose(connection.dialect()));
    Box::pin(async move {
        let mut history = History {
            names: connection.query(names, &[]).await?.concat(),
            ..History::default()
        };
        if history.has_name("outbox_migrations") {
            let versions = versions(connection, base).await?;
            history.is_beside = versions.contains(&0);
            history.base = versions.into_iter().max().unwrap_or(0);
        }
        if history.has_name("outbox_additive_migrations") {
            history.additive = versions(connection, additive).await?;
        }
        Ok(history)
    })
}

async fn versions(
    connection: &mut dyn Driver,
    sql: &'static str,
) -> Result<Vec<u32>, DatabaseError> {
    let rows = connection.query(sql, &[]).await?.concat();
    rows.iter()
        .map(|version| {
            version
                .parse()
                .map_err(|error| DatabaseError::new(None, error))
        })
        .collect()
}
