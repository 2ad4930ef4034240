//! The little that this crate asks of a database driver. Every value crosses it as text, so that a further
//! driver adds one impl and changes no public signature.

mod adapter;
pub mod asynchronous;
pub mod blocking;
#[cfg(any(feature = "diesel2", feature = "diesel-async"))]
mod diesel;
pub mod error;
pub mod executor;
#[cfg(any(
    feature = "diesel-async",
    feature = "sea-orm1",
    feature = "sea-orm2",
    feature = "tokio-postgres07"
))]
mod pinned;
pub mod pool;
pub mod run;
#[cfg(feature = "rusqlite")]
mod rusqlite;
#[cfg(any(feature = "sea-orm1", feature = "sea-orm2"))]
mod sea_orm;
#[cfg(any(
    feature = "sqlx08-mysql",
    feature = "sqlx08-postgres",
    feature = "sqlx08-sqlite"
))]
mod sqlx08;
#[cfg(any(
    feature = "sqlx09-mysql",
    feature = "sqlx09-postgres",
    feature = "sqlx09-sqlite"
))]
pub mod sqlx09;
#[cfg(feature = "tokio-postgres07")]
mod tokio_postgres07;

use std::pin::Pin;

use self::error::DatabaseError;
use crate::dialect::Dialect;

/// An open transaction: a `sqlx::Transaction`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a transaction, so the event would not commit with your change",
    label = "write `let mut tx = pool.begin().await?;` and pass `&mut tx`",
    note = "for a connection that is inside a transaction, use `enqueue_on`",
    note = "drivers other than sqlx use `enqueue_in` or `enqueue_blocking`",
    note = "if this is a transaction, turn on outbox-runtime's feature for it, such as `sqlx09-postgres` or `sqlx08-mysql`"
)]
pub trait Transaction: Send {
    #[doc(hidden)]
    fn driver(&mut self) -> &mut dyn Driver;
}

/// A [`Transaction`] by value, which the callee commits. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a transaction that this call can commit",
    label = "pass `pool.begin().await?`, by value"
)]
pub trait OwnedTransaction: Transaction {
    #[doc(hidden)]
    fn __commit<'a>(self: Box<Self>) -> Pending<'a, ()>
    where
        Self: 'a;
}

/// A sqlx connection, pooled connection or transaction; of sqlx 0.8, only the last two. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a database connection",
    label = "pass a sqlx connection or transaction",
    note = "if this is one, turn on outbox-runtime's feature for it, such as `sqlx09-postgres` or `sqlx08-mysql`"
)]
pub trait Connection: Send {
    #[doc(hidden)]
    fn driver(&mut self) -> &mut dyn Driver;
}

/// A reference to a sqlx pool, or a mutable one to a [`Connection`]. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a database",
    label = "pass `&pool`, `&mut connection` or `&mut tx`",
    note = "drivers other than sqlx use `migrate_in` or `migrate_blocking`",
    note = "if this is one, turn on outbox-runtime's feature for it, such as `sqlx09-postgres` or `sqlx08-mysql`"
)]
pub trait Database<'c>: Send + 'c {
    #[doc(hidden)]
    fn open(self) -> BoxFuture<'c, Result<Box<dyn Connection + 'c>, DatabaseError>>;
}

#[diagnostic::do_not_recommend]
impl<T: Transaction + ?Sized> Transaction for &mut T {
    fn driver(&mut self) -> &mut dyn Driver {
        (**self).driver()
    }
}

#[diagnostic::do_not_recommend]
impl<C: Connection + ?Sized> Connection for &mut C {
    fn driver(&mut self) -> &mut dyn Driver {
        (**self).driver()
    }
}

#[diagnostic::do_not_recommend]
impl<'c, C: Connection + ?Sized> Database<'c> for &'c mut C {
    fn open(self) -> BoxFuture<'c, Result<Box<dyn Connection + 'c>, DatabaseError>> {
        Box::pin(async move { Ok(Box::new(self) as _) })
    }
}

#[doc(hidden)]
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
#[doc(hidden)]
pub type Pending<'a, T> = BoxFuture<'a, Result<T, DatabaseError>>;

/// It is no part of the public interface, which seals the traits above.
#[doc(hidden)]
pub trait Driver: Send {
    fn dialect(&self) -> Dialect;
    fn in_transaction(&self) -> bool;
    /// Gives the number of rows changed.
    fn execute<'a>(&'a mut self, sql: &'static str, parameters: &'a [String]) -> Pending<'a, u64>;
    /// Every column must be text, and not null.
    fn query<'a>(
        &'a mut self,
        sql: &'static str,
        parameters: &'a [String],
    ) -> Pending<'a, Vec<Vec<String>>>;
    /// Runs several statements.
    fn script(&mut self, sql: &'static str) -> Pending<'_, ()>;
    /// Begins with `statement`, or with a savepoint inside a transaction. Dropping the result rolls back.
    fn begin(&mut self, statement: &'static str) -> Pending<'_, Box<dyn OwnedTransaction + '_>>;
}

#[cfg(any(
    feature = "diesel2",
    feature = "diesel-async",
    feature = "sea-orm1",
    feature = "sea-orm2"
))]
fn unsupported(backend: &str) -> DatabaseError {
    DatabaseError::new(
        None,
        format!(
            "the outbox does not know the backend `{backend}`: pass a connection to PostgreSQL, SQLite or MySQL itself"
        ),
    )
}
