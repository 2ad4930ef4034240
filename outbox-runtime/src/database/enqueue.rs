//! Inserting into `outbox`.

use crate::driver::{Driver, Pending};
use crate::row::Row;

pub(crate) trait Enqueue {
    /// Whether the server has ended the transaction that the driver has begun. PostgreSQL refuses statements by itself.
    fn has_ended<'a>(&self, _: &'a mut dyn Driver) -> Pending<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    fn insert_one<'a>(&self, driver: &'a mut dyn Driver, row: &Row) -> Pending<'a, u64>;

    /// With one statement, and in order.
    fn insert_many<'a>(&self, driver: &'a mut dyn Driver, rows: &[Row]) -> Pending<'a, u64>;
}

/// A JSON array that holds each row's parameters.
pub(super) fn batch(rows: &[Row]) -> String {
    rows.iter()
        .map(Row::parameters)
        .collect::<serde_json::Value>()
        .to_string()
}
