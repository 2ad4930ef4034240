//! Events for a later time.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::database;
use crate::driver::asynchronous::AsyncTransaction;
use crate::driver::blocking::{self, BlockingTransaction};
use crate::driver::error::DatabaseError;
use crate::driver::{BoxFuture, Connection, Driver, Transaction};
use crate::enqueue::Enqueuing;
use crate::enqueue_error::EnqueueError;
use crate::id::EventId;
use crate::row::Row;
use crate::time::format_time;
use crate::transaction::require_transaction;

/// Takes back a [scheduled](crate::OutboxEvent::schedule) event.
///
/// If it gives true and `tx` commits, the event is never delivered. False means that no such event waits: it is on its
/// way, has been delivered or was cancelled before.
pub async fn cancel(tx: &mut dyn Transaction, id: EventId) -> Result<bool, DatabaseError> {
    delete(tx.driver(), id).await
}

/// As [`cancel`], on a connection. It fails unless sqlx has begun a transaction on it.
pub async fn cancel_on(
    connection: &mut dyn Connection,
    id: EventId,
) -> Result<bool, DatabaseError> {
    delete(connection.driver(), id).await
}

/// As [`cancel`], with the drivers of [`enqueue_in`](crate::OutboxEvent::enqueue_in).
pub fn cancel_in<'t, Via>(
    tx: impl AsyncTransaction<'t, Via>,
    id: EventId,
) -> BoxFuture<'t, Result<bool, DatabaseError>> {
    let driver = tx.__driver();
    Box::pin(async move { delete(&mut *driver?, id).await })
}

/// As [`cancel`], with the drivers of [`enqueue_blocking`](crate::OutboxEvent::enqueue_blocking).
pub fn cancel_blocking<Via>(
    tx: impl BlockingTransaction<Via>,
    id: EventId,
) -> Result<bool, DatabaseError> {
    blocking::run(tx, async |driver| delete(driver, id).await)
}

impl Row {
    /// As [`OutboxEvent::schedule`](crate::OutboxEvent::schedule).
    pub fn schedule(self, tx: &mut dyn Transaction, at: impl Into<SystemTime>) -> Enqueuing<'_> {
        one(Ok(self), tx.driver(), at.into())
    }

    /// As [`OutboxEvent::schedule_on`](crate::OutboxEvent::schedule_on).
    pub fn schedule_on(
        self,
        connection: &mut dyn Connection,
        at: impl Into<SystemTime>,
    ) -> Enqueuing<'_> {
        one(Ok(self), connection.driver(), at.into())
    }

    /// As [`OutboxEvent::schedule_in`](crate::OutboxEvent::schedule_in).
    pub fn schedule_in<'t, Via>(
        self,
        tx: impl AsyncTransaction<'t, Via>,
        at: impl Into<SystemTime>,
    ) -> Enqueuing<'t> {
        one_in(Ok(self), tx, at.into())
    }

    /// As [`OutboxEvent::schedule_blocking`](crate::OutboxEvent::schedule_blocking).
    pub fn schedule_blocking<Via>(
        self,
        tx: impl BlockingTransaction<Via>,
        at: impl Into<SystemTime>,
    ) -> Result<EventId, EnqueueError> {
        blocking::run(tx, async |driver| one(Ok(self), driver, at.into()).await)
    }
}

pub(crate) fn one(
    row: Result<Row, EnqueueError>,
    driver: &mut dyn Driver,
    at: SystemTime,
) -> Enqueuing<'_> {
    Box::pin(async move {
        let row = [row?];
        let row = &Row::in_scope(&row)?[0];
        // It is rounded up to the microsecond, so that the event is not early.
        let due_at = at.max(UNIX_EPOCH).checked_add(Duration::from_nanos(999));
        let due_at = due_at
            .and_then(format_time)
            .ok_or(EnqueueError::InvalidDueTime {
                event_type: row.event_type,
            })?;
        require_transaction(driver).await?;
        let mut values = row.parameters().into_iter().chain([due_at]);
        let parameters = std::array::from_fn(|_| values.next().unwrap_or_default());
        database::of(driver.dialect())
            .schedule(driver, parameters)
            .await?;
        Ok(row.id())
    })
}

pub(crate) fn one_in<'t, Via>(
    row: Result<Row, EnqueueError>,
    tx: impl AsyncTransaction<'t, Via>,
    at: SystemTime,
) -> Enqueuing<'t> {
    let driver = tx.__driver();
    Box::pin(async move { one(row, &mut *driver?, at).await })
}

async fn delete(driver: &mut dyn Driver, id: EventId) -> Result<bool, DatabaseError> {
    require_transaction(driver).await?;
    Ok(database::of(driver.dialect()).cancel(driver, id).await? > 0)
}
