//! Inserting into `outbox`.

use super::MySql;
use crate::database::enqueue::{Enqueue, batch};
use crate::database::statement::{execute, sql};
use crate::driver::{Driver, Pending};
use crate::row::Row;

impl Enqueue for MySql {
    fn insert_statement(&self) -> &'static str {
        sql!("insert")
    }

    fn insert_one<'a>(&self, driver: &'a mut dyn Driver, row: &Row) -> Pending<'a, u64> {
        execute(driver, sql!("insert_checked"), row.parameters())
    }

    fn insert_many<'a>(&self, driver: &'a mut dyn Driver, rows: &[Row]) -> Pending<'a, u64> {
        execute(driver, sql!("insert_many"), [batch(rows)])
    }
}
