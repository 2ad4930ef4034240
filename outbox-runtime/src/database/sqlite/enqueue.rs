//! Inserting into `outbox`.

use super::Sqlite;
use crate::database::enqueue::{Enqueue, batch};
use crate::database::sql;
use crate::database::statement::execute;
use crate::driver::{Driver, Pending};
use crate::row::Row;

impl Enqueue for Sqlite {
    /// No query tells, but SQLite refuses to begin inside a transaction.
    fn has_ended<'a>(&self, driver: &'a mut dyn Driver) -> Pending<'a, bool> {
        Box::pin(async {
            match driver.script("BEGIN").await {
                Ok(()) => driver.script("ROLLBACK").await.map(|()| true),
                Err(error) if error.to_string().contains("within a transaction") => Ok(false),
                Err(error) => Err(error),
            }
        })
    }

    fn insert_one<'a>(&self, driver: &'a mut dyn Driver, row: &Row) -> Pending<'a, u64> {
        execute(driver, sql::sqlite::INSERT, row.parameters())
    }

    fn insert_many<'a>(&self, driver: &'a mut dyn Driver, rows: &[Row]) -> Pending<'a, u64> {
        execute(driver, sql::sqlite::INSERT_MANY, [batch(rows)])
    }
}
