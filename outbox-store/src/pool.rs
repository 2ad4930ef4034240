//! The pools that a store works on.

use outbox_runtime::__private::Driver;
use outbox_runtime::{Connection, DatabaseError, Dialect};

use crate::{BoxFuture, Error};

/// A `sqlx::PgPool` or `sqlx::SqlitePool`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pool that the store can use",
    note = "if this is a sqlx pool, turn on outbox-store's feature `sqlx09-postgres` or `sqlx09-sqlite`"
)]
pub trait Pool: Clone + Send + Sync + 'static {
    /// What a projection writes through.
    type Connection: Connection + 'static;

    /// Takes a connection, and begins a transaction that will write if `begin` is true.
    #[doc(hidden)]
    fn __lend(&self, begin: bool) -> BoxFuture<'_, Result<Lent<Self::Connection>, DatabaseError>>;
}

/// Other crates cannot name this, which seals [`Pool`]. Dropping it rolls back.
pub struct Lent<C>(Box<dyn Loan<C>>);

trait Loan<C>: Send {
    fn connection(&mut self) -> &mut C;
    fn commit(self: Box<Self>) -> BoxFuture<'static, Result<(), DatabaseError>>;
}

impl<C: Connection> Lent<C> {
    pub(crate) fn connection(&mut self) -> &mut C {
        self.0.connection()
    }

    pub(crate) fn driver(&mut self) -> &mut dyn Driver {
        self.connection().driver()
    }

    pub(crate) async fn commit(self) -> Result<(), Error> {
        Ok(self.0.commit().await?)
    }
}

#[cfg(any(feature = "sqlx09-postgres", feature = "sqlx09-sqlite"))]
macro_rules! pool {
    ($database:ty, $connection:ty, $begin:literal) => {
        impl Pool for sqlx::Pool<$database> {
            type Connection = $connection;

            fn __lend(&self, begin: bool) -> BoxFuture<'_, Result<Lent<$connection>, DatabaseError>> {
                Box::pin(async move {
                    let loan = if begin {
                        self.begin_with($begin).await.map(|tx| Box::new(tx) as _)
                    } else {
                        self.acquire().await.map(|connection| Box::new(connection) as _)
                    };
                    loan.map(Lent).map_err(outbox_runtime::__private::wrap)
                })
            }
        }

        impl Loan<$connection> for sqlx::Transaction<'static, $database> {
            fn connection(&mut self) -> &mut $connection {
                self
            }

            fn commit(self: Box<Self>) -> BoxFuture<'static, Result<(), DatabaseError>> {
                Box::pin(async { (*self).commit().await.map_err(outbox_runtime::__private::wrap) })
            }
        }

        impl Loan<$connection> for sqlx::pool::PoolConnection<$database> {
            fn connection(&mut self) -> &mut $connection {
                self
            }

            fn commit(self: Box<Self>) -> BoxFuture<'static, Result<(), DatabaseError>> {
                Box::pin(async { Ok(()) })
            }
        }
    };
}

#[cfg(feature = "sqlx09-postgres")]
pool!(sqlx::Postgres, sqlx::PgConnection, "BEGIN ISOLATION LEVEL READ COMMITTED");
#[cfg(feature = "sqlx09-sqlite")]
pool!(sqlx::Sqlite, sqlx::SqliteConnection, "BEGIN IMMEDIATE");

/// The statement for this connection's database.
pub(crate) fn pick(driver: &dyn Driver, postgres: &'static str, sqlite: &'static str) -> &'static str {
    if driver.dialect() == Dialect::Postgres { postgres } else { sqlite }
}

/// Runs a query whose rows have `N` columns.
pub(crate) async fn rows<const N: usize>(
    driver: &mut dyn Driver,
    sql: &'static str,
    parameters: &[String],
) -> Result<Vec<[String; N]>, Error> {
    driver.query(sql, parameters).await?.into_iter().map(|row| row.try_into().map_err(|_| Error::Damaged)).collect()
}

pub(crate) fn parse<T: std::str::FromStr>(text: &str) -> Result<T, Error> {
    text.parse().map_err(|_| Error::Damaged)
}

/// A statement's parameters, which are all text.
macro_rules! texts {
    ($($value:expr),* $(,)?) => {
        [$($value.to_string()),*]
    };
}
pub(crate) use texts;
