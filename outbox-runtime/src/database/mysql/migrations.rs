//! Installing and upgrading the tables. Each statement commits by itself, so each can be run again.

use super::MySql;
use crate::database::migrations::{Migrations, read_history, run_all};
use crate::database::sql;
use crate::driver::error::DatabaseError;
use crate::driver::{Driver, Pending};
use crate::migration::{History, Migration, migrations};

impl Migrations for MySql {
    fn migrations(&self) -> &'static [Migration] {
        migrations!("mysql")
    }

    fn history<'a>(&self, connection: &'a mut dyn Driver) -> Pending<'a, History> {
        Box::pin(async move {
            let (base, additive) = (sql::mysql::BASE_VERSIONS, sql::mysql::ADDITIVE_VERSIONS);
            let history = read_history(connection).await?;
            // The catalogue hides a table that this user may not read, which would pass for one that is missing.
            let unseen = match history.base {
                0 => base,
                _ if history.additive.is_empty() => additive,
                _ => return Ok(history),
            };
            match connection.query(unseen, &[]).await {
                Err(error) if error.is_denied_by_mysql() => Err(error),
                _ => Ok(history),
            }
        })
    }

    /// It asks the server, since a driver does not know of a transaction that was begun in SQL.
    fn would_commit<'a>(&self, connection: &'a mut dyn Driver) -> Pending<'a, bool> {
        Box::pin(async move {
            match connection.script(sql::mysql::OUTSIDE_TRANSACTION).await {
                Err(error) if error.is_mysql(1568, "transaction is in progress") => Ok(true),
                outcome => outcome.map(|()| false),
            }
        })
    }

    fn is_forbidden(&self, error: &DatabaseError) -> bool {
        error.is_denied_by_mysql()
            || error.is_mysql(1419, "log_bin_trust_function_creators")
            || error.is_mysql(1290, "read-only")
            || error.is_mysql(1792, "READ ONLY transaction")
    }

    fn resumes(&self) -> bool {
        true
    }

    fn upgrade<'a>(&self, tx: &'a mut dyn Driver, scripts: &'a [&'static str]) -> Pending<'a, ()> {
        Box::pin(async move {
            tx.script(sql::mysql::SHORTEN_LOCK_WAIT).await?;
            let mut outcome = run_all(tx, scripts).await;
            // Another process is migrating too, and has added a column after this one's look, or has won a deadlock.
            for _ in 0..10 {
                if outcome.as_ref().is_err_and(|error| {
                    error.is_mysql(1060, "Duplicate column")
                        || error.is_mysql(1213, "Deadlock found")
                }) {
                    outcome = run_all(tx, scripts).await;
                }
            }
            outcome.and(tx.script(sql::mysql::RESTORE_LOCK_WAIT).await)
        })
    }
}
