//! Inserting into `outbox`.

use super::Postgres;
use crate::database::enqueue::{Enqueue, batch};
use crate::database::sql;
use crate::database::statement::execute;
use crate::driver::{Driver, Pending};
use crate::key::key_hash;
use crate::row::Row;

impl Enqueue for Postgres {
    fn insert_one<'a>(&self, driver: &'a mut dyn Driver, row: &Row) -> Pending<'a, u64> {
        // With its partition given, the server neither checks the row again nor hashes its key.
        let partition = key_hash(row.aggregate(), row.key()) % 64;
        let parameters: Vec<_> = row
            .parameters()
            .into_iter()
            .chain([partition.to_string()])
            .collect();
        execute(driver, sql::postgres::INSERT_CHECKED, parameters)
    }

    fn insert_many<'a>(&self, driver: &'a mut dyn Driver, rows: &[Row]) -> Pending<'a, u64> {
        execute(driver, sql::postgres::INSERT_MANY, [batch(rows)])
    }
}
