//! What the `_in` calls take.

use super::adapter::Adapter;
use super::error::DatabaseError;
use super::executor::{Executor, ViaExecutor};
use super::{Driver, Pending};

/// An open transaction of an asynchronous driver other than sqlx. This trait is sealed: to add a driver, implement
/// [`Executor`]. The compiler infers `Via`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a transaction of an asynchronous driver, so this would not commit with your change",
    label = "begin a transaction and pass `&tx`, or with diesel-async the connection inside `transaction`",
    note = "sqlx uses `enqueue` and `claim`; Diesel and rusqlite use `enqueue_blocking` and `claim_blocking`",
    note = "if this is a transaction, turn on outbox-runtime's feature `tokio-postgres07`, `sea-orm1`, `sea-orm2` or `diesel-async`"
)]
pub trait AsyncTransaction<'t, Via> {
    #[doc(hidden)]
    fn __driver(self) -> Result<Box<dyn Driver + 't>, DatabaseError>;
}

/// A pool, connection or transaction of an asynchronous driver other than sqlx. This trait is sealed: to add a driver,
/// implement [`Executor`]. The compiler infers `Via`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a database of an asynchronous driver",
    label = "pass `&mut client`, `&db`, `&mut connection` or `&tx`",
    note = "sqlx uses `migrate` and `prune`; Diesel and rusqlite use `migrate_blocking` and `prune_blocking`",
    note = "if this is one, turn on outbox-runtime's feature `tokio-postgres07`, `sea-orm1`, `sea-orm2` or `diesel-async`"
)]
pub trait AsyncDatabase<'c, Via> {
    #[doc(hidden)]
    fn __lease(self) -> Pending<'c, Box<dyn Lease<'c> + 'c>>;

    /// For statements that need no transaction. Dropping it at any point leaves the connection as it was.
    #[doc(hidden)]
    fn __statements(self) -> Result<Box<dyn Driver + 'c>, DatabaseError>;
}

#[diagnostic::do_not_recommend]
impl<'t, E: Executor + 't> AsyncTransaction<'t, ViaExecutor> for E {
    fn __driver(self) -> Result<Box<dyn Driver + 't>, DatabaseError> {
        Ok(Box::new(Adapter::new(self)))
    }
}

#[diagnostic::do_not_recommend]
impl<'c, E: Executor + 'c> AsyncDatabase<'c, ViaExecutor> for E {
    fn __lease(self) -> Pending<'c, Box<dyn Lease<'c> + 'c>> {
        Box::pin(async { Ok(Box::new(Adapter::new(self)) as _) })
    }

    fn __statements(self) -> Result<Box<dyn Driver + 'c>, DatabaseError> {
        self.__driver()
    }
}

/// One connection, for several statements and transactions.
pub trait Lease<'c>: Send {
    fn driver(&mut self) -> &mut dyn Driver;
    /// Call it after a failure too.
    fn end(self: Box<Self>) -> Pending<'c, ()>;
}

impl<'c, E: Executor + 'c> Lease<'c> for Adapter<E> {
    fn driver(&mut self) -> &mut dyn Driver {
        self
    }

    fn end(mut self: Box<Self>) -> Pending<'c, ()> {
        Box::pin(async move { self.settle().await })
    }
}
