//! The insert.

use crate::database;
use crate::dialect::Dialect;
use crate::driver::asynchronous::AsyncTransaction;
use crate::driver::blocking::{self, BlockingTransaction};
use crate::driver::{BoxFuture, Connection, Driver, Transaction};
use crate::enqueue_error::EnqueueError;
use crate::id::EventId;
use crate::row::Row;
use crate::transaction::require_transaction;

/// Inserts events of any types with one statement. They are delivered in this order.
pub async fn enqueue_all(tx: &mut dyn Transaction, rows: &[Row]) -> Result<(), EnqueueError> {
    insert(rows, tx.driver()).await
}

/// As [`enqueue_all`], on a connection. It fails unless sqlx has begun a transaction on it.
pub async fn enqueue_all_on(
    connection: &mut dyn Connection,
    rows: &[Row],
) -> Result<(), EnqueueError> {
    insert(rows, connection.driver()).await
}

/// As [`enqueue_all`], with the drivers of [`enqueue_in`](crate::OutboxEvent::enqueue_in).
pub fn enqueue_all_in<'t, Via>(
    tx: impl AsyncTransaction<'t, Via>,
    rows: &'t [Row],
) -> BoxFuture<'t, Result<(), EnqueueError>> {
    let driver = tx.__driver();
    Box::pin(async { insert(rows, &mut *driver?).await })
}

/// As [`enqueue_all`], with the drivers of [`enqueue_blocking`](crate::OutboxEvent::enqueue_blocking).
pub fn enqueue_all_blocking<Via>(
    tx: impl BlockingTransaction<Via>,
    rows: &[Row],
) -> Result<(), EnqueueError> {
    blocking::run(tx, async |driver| insert(rows, driver).await)
}

impl Row {
    /// As [`OutboxEvent::enqueue`](crate::OutboxEvent::enqueue).
    pub fn enqueue(self, tx: &mut dyn Transaction) -> Enqueuing<'_> {
        one(Ok(self), tx.driver())
    }

    /// As [`OutboxEvent::enqueue_on`](crate::OutboxEvent::enqueue_on).
    pub fn enqueue_on(self, connection: &mut dyn Connection) -> Enqueuing<'_> {
        one(Ok(self), connection.driver())
    }

    /// As [`OutboxEvent::enqueue_in`](crate::OutboxEvent::enqueue_in).
    pub fn enqueue_in<'t, Via>(self, tx: impl AsyncTransaction<'t, Via>) -> Enqueuing<'t> {
        one_in(Ok(self), tx)
    }

    /// As [`OutboxEvent::enqueue_blocking`](crate::OutboxEvent::enqueue_blocking).
    pub fn enqueue_blocking<Via>(
        self,
        tx: impl BlockingTransaction<Via>,
    ) -> Result<EventId, EnqueueError> {
        enqueue_all_blocking(tx, std::slice::from_ref(&self)).map(|()| self.id())
    }
}

impl Dialect {
    /// The statement that enqueues a [`Row`] through any driver. Bind [`Row::parameters`], all as text, and run
    /// it in the business transaction.
    pub fn insert_statement(self) -> &'static str {
        crate::beside::spell(database::sql::INSERT.choose(self)).trim_end()
    }
}

pub(crate) type Enqueuing<'t> = BoxFuture<'t, Result<EventId, EnqueueError>>;

pub(crate) fn one(row: Result<Row, EnqueueError>, driver: &mut dyn Driver) -> Enqueuing<'_> {
    Box::pin(async move {
        let row = row?;
        insert(std::slice::from_ref(&row), driver).await?;
        Ok(row.id())
    })
}

pub(crate) fn one_in<'t, Via>(
    row: Result<Row, EnqueueError>,
    tx: impl AsyncTransaction<'t, Via>,
) -> Enqueuing<'t> {
    let driver = tx.__driver();
    Box::pin(async { one(row, &mut *driver?).await })
}

async fn insert(rows: &[Row], driver: &mut dyn Driver) -> Result<(), EnqueueError> {
    let rows = Row::in_scope(rows)?;
    require_transaction(driver).await?;
    let database = database::of(driver.dialect());
    match &*rows {
        [] => 0,
        [row] => database.insert_one(driver, row).await?,
        rows => database.insert_many(driver, rows).await?,
    };
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::dialect::Dialect;
    use crate::row::EVENT_COLUMNS;

    #[test]
    fn the_insert_names_the_events_columns_in_order() {
        for dialect in [Dialect::Postgres, Dialect::Sqlite] {
            assert!(
                dialect
                    .insert_statement()
                    .contains(&format!("({EVENT_COLUMNS})"))
            );
        }
    }
}
