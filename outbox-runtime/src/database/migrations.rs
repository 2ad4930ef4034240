//! Installing and upgrading the tables.

use crate::driver::error::DatabaseError;
use crate::driver::{Pending, Scripts};
use crate::migration::{History, Migration};

pub(crate) trait Migrations {
    /// Oldest first.
    fn migrations(&self) -> &'static [Migration];

    /// The query for [`History::names`], in the schema that has the outbox or would get it.
    fn names_query(&self) -> &'static str;

    /// Fills in the history and the first rows of tables that were copied without their rows.
    fn restore_statement(&self) -> &'static str;

    /// Whether a first installation that was cut short leaves tables behind, for the next run to complete.
    fn resumes(&self) -> bool {
        false
    }

    /// Why the outbox cannot work in this database, if it cannot.
    fn unfit<'a>(&self, _: &'a mut dyn Scripts) -> Pending<'a, Option<&'static str>> {
        Box::pin(async { Ok(None) })
    }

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

    /// Runs migrations on installed tables, so that what they create is beside those.
    fn upgrade<'a>(&self, tx: &'a mut dyn Scripts, scripts: &'a [&'static str]) -> Pending<'a, ()> {
        Box::pin(run_all(tx, scripts))
    }

    /// Warns if the outbox is not where a new one would go.
    fn warn_of_later_schema<'a>(&self, _: &'a mut dyn Scripts) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }
}

pub(crate) async fn run_all(
    tx: &mut dyn Scripts,
    scripts: &[&'static str],
) -> Result<(), DatabaseError> {
    for script in scripts {
        tx.run(script).await?;
    }
    Ok(())
}

pub(super) fn has_rows<'a>(
    connection: &'a mut dyn Scripts,
    sql: &'static str,
) -> Pending<'a, bool> {
    Box::pin(async move { Ok(!connection.rows(sql).await?.is_empty()) })
}

/// `names` gives [`History::names`], and the other two give the versions in each of the history's tables.
pub(super) fn read_history<'a>(
    connection: &'a mut dyn Scripts,
    [names, base, additive]: [&'static str; 3],
) -> Pending<'a, History> {
    Box::pin(async move {
        let mut history = History {
            names: connection.rows(names).await?.concat(),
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
