//! The pools that a consumer works on.

use std::error::Error;

use outbox_runtime::__private::Pending;
use outbox_runtime::{Connection, DatabaseError, EnqueueError};

/// A `sqlx::PgPool` or `sqlx::SqlitePool`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pool that a consumer can use",
    note = "if this is a sqlx pool, turn on outbox-consumer's feature `sqlx09-postgres` or `sqlx09-sqlite`"
)]
pub trait Pool: Send + Sync + 'static {
    /// What a handler writes through.
    type Connection: Connection + 'static;

    #[doc(hidden)]
    fn __acquire(&self) -> Pending<'_, Box<dyn PooledConnection<Self::Connection>>>;

    /// How many handlers it serves well at once.
    #[doc(hidden)]
    fn __writers(&self) -> usize;
}

/// Other crates cannot name this, which seals [`Pool`].
pub trait PooledConnection<C>: Send {
    fn connection(&mut self) -> &mut C;

    /// Begins a transaction that will write.
    fn begin(&mut self) -> Pending<'_, Box<dyn OpenTransaction<'_, C> + '_>>;

    /// Returns it to the pool. One that is dropped instead may be in the middle of a statement, or silent for ever.
    fn release(self: Box<Self>);
}

pub trait OpenTransaction<'c, C>: Send {
    fn connection(&mut self) -> &mut C;
    fn commit(self: Box<Self>) -> Pending<'c, ()>;
    fn rollback(self: Box<Self>) -> Pending<'c, ()>;
}

/// The database's code for an error of a handler, if it is one that has such a code.
pub(crate) fn code(error: &(dyn Error + 'static)) -> Option<String> {
    #[cfg(any(feature = "sqlx09-postgres", feature = "sqlx09-sqlite"))]
    if let Some(error) = error.downcast_ref::<sqlx::Error>() {
        return Some(error.as_database_error()?.code()?.into());
    }
    // A transparent wrapper hides sqlx's error, and shows its source.
    #[cfg(any(feature = "sqlx09-postgres", feature = "sqlx09-sqlite"))]
    if let Some(error) = error.downcast_ref::<Box<dyn sqlx::error::DatabaseError>>() {
        return Some(error.code()?.into());
    }
    match error.downcast_ref() {
        Some(EnqueueError::Database(error)) => error.code().map(Into::into),
        _ => error
            .downcast_ref::<DatabaseError>()?
            .code()
            .map(Into::into),
    }
}

#[cfg(any(feature = "sqlx09-postgres", feature = "sqlx09-sqlite"))]
mod sqlx09 {
    use outbox_runtime::__private::{Pending, wrap};
    use sqlx::{Database, Transaction};

    impl<'c, D: Database> super::OpenTransaction<'c, D::Connection> for Transaction<'c, D> {
        fn connection(&mut self) -> &mut D::Connection {
            self
        }

        fn commit(self: Box<Self>) -> Pending<'c, ()> {
            Box::pin(async { (*self).commit().await.map_err(wrap) })
        }

        fn rollback(self: Box<Self>) -> Pending<'c, ()> {
            Box::pin(async { (*self).rollback().await.map_err(wrap) })
        }
    }
}
