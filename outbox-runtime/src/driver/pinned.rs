//! Leases the connection under a driver's own transaction.
//!
//! That transaction keeps a pool to one connection. But it is not the kind that a migration needs, such as SQLite's
//! `IMMEDIATE`. So we step out of it, and back in at the end. In between, the driver counts a transaction that the server
//! does not have, which is why `migrate_in` must not be dropped half done.

use super::adapter::Adapter;
use super::asynchronous::Lease;
use super::error::DatabaseError;
use super::executor::Executor;
use super::{Driver, Pending};

/// `tx` has just begun, and `commit` ends it.
pub(super) async fn lease<'c, E: Executor + 'c>(
    mut tx: E,
    commit: fn(E) -> Pending<'c, ()>,
) -> Result<Box<dyn Lease<'c> + 'c>, DatabaseError> {
    tx.script("COMMIT").await?;
    let adapter = Adapter::outside(tx);
    Ok(Box::new(Pinned { adapter, commit }))
}

struct Pinned<'c, E> {
    adapter: Adapter<E>,
    commit: fn(E) -> Pending<'c, ()>,
}

impl<'c, E: Executor + 'c> Lease<'c> for Pinned<'c, E> {
    fn driver(&mut self) -> &mut dyn Driver {
        &mut self.adapter
    }

    fn end(mut self: Box<Self>) -> Pending<'c, ()> {
        Box::pin(async move {
            // A rollback fails if SQLite has made it already. The driver still expects to find its transaction.
            let settled = self.adapter.settle().await;
            self.adapter.script("BEGIN").await?;
            (self.commit)(self.adapter.executor).await.and(settled)
        })
    }
}
