//! The driver impls for sqlx 0.9.

use sqlx::pool::PoolConnection;
use sqlx::{Pool, Row};

use super::error::DatabaseError;
use super::pool::{self, Begun, Held, Open, Pooled};
use super::{Connection, Database, Driver, OwnedTransaction, Pending, Transaction};
use crate::dialect::{Dialect, PerDialect};

#[doc(hidden)]
pub fn wrap(error: sqlx::Error) -> DatabaseError {
    DatabaseError::new(
        error
            .as_database_error()
            .and_then(sqlx::error::DatabaseError::code)
            .map(Into::into),
        error,
    )
}

impl<D: sqlx::Database> Held<D::Connection> for PoolConnection<D> {
    fn connection(&mut self) -> &mut D::Connection {
        self
    }

    fn begin(&mut self, statement: &'static str) -> Pending<'_, Open<'_, D::Connection>> {
        let beginning = sqlx::Connection::begin_with(&mut **self, statement);
        Box::pin(async { Ok(Open(Box::new(beginning.await.map_err(wrap)?))) })
    }

    fn close_on_drop(&mut self) {
        PoolConnection::close_on_drop(self);
    }
}

impl<'c, D: sqlx::Database> Begun<'c, D::Connection> for sqlx::Transaction<'c, D> {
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

macro_rules! driver {
    ($database:ty, $connection:ty, $dialect:expr) => {
        impl Driver for $connection {
            fn dialect(&self) -> Dialect {
                $dialect
            }

            fn in_transaction(&self) -> bool {
                sqlx::Connection::is_in_transaction(self)
            }

            fn execute<'a>(
                &'a mut self,
                sql: &'static str,
                parameters: &'a [String],
            ) -> Pending<'a, u64> {
                let query = parameters
                    .iter()
                    .fold(sqlx::query(sql), |query, text| query.bind(text));
                Box::pin(async { Ok(query.execute(self).await.map_err(wrap)?.rows_affected()) })
            }

            fn query<'a>(
                &'a mut self,
                sql: &'static str,
                parameters: &'a [String],
            ) -> Pending<'a, Vec<Vec<String>>> {
                let query = parameters
                    .iter()
                    .fold(sqlx::query(sql), |query, text| query.bind(text));
                let query = query.try_map(|row: <$database as sqlx::Database>::Row| {
                    (0..row.len()).map(|column| row.try_get(column)).collect()
                });
                Box::pin(async { query.fetch_all(self).await.map_err(wrap) })
            }

            fn script(&mut self, sql: &'static str) -> Pending<'_, ()> {
                Box::pin(async move {
                    sqlx::Executor::execute(self, sql)
                        .await
                        .map(drop)
                        .map_err(wrap)
                })
            }

            fn begin(
                &mut self,
                statement: &'static str,
            ) -> Pending<'_, Box<dyn OwnedTransaction + '_>> {
                Box::pin(async move {
                    let tx = if Driver::in_transaction(self) {
                        sqlx::Connection::begin(self).await
                    } else {
                        sqlx::Connection::begin_with(self, statement).await
                    };
                    Ok(Box::new(tx.map_err(wrap)?) as _)
                })
            }
        }

        #[diagnostic::do_not_recommend]
        impl OwnedTransaction for sqlx::Transaction<'_, $database> {
            fn __commit<'a>(self: Box<Self>) -> Pending<'a, ()>
            where
                Self: 'a,
            {
                Box::pin(async { sqlx::Transaction::commit(*self).await.map_err(wrap) })
            }
        }

        #[diagnostic::do_not_recommend]
        impl Transaction for sqlx::Transaction<'_, $database> {
            fn driver(&mut self) -> &mut dyn Driver {
                &mut **self
            }
        }

        impl Connection for sqlx::Transaction<'_, $database> {
            fn driver(&mut self) -> &mut dyn Driver {
                &mut **self
            }
        }

        impl Connection for PoolConnection<$database> {
            fn driver(&mut self) -> &mut dyn Driver {
                &mut **self
            }
        }

        impl Connection for $connection {
            fn driver(&mut self) -> &mut dyn Driver {
                self
            }
        }

        impl pool::Pool for Pool<$database> {
            type Connection = $connection;

            fn __acquire(&self) -> Pending<'_, Pooled<$connection>> {
                Box::pin(async { Ok(Pooled(Box::new(self.acquire().await.map_err(wrap)?))) })
            }

            fn __begin(
                &self,
                statement: PerDialect<&'static str>,
            ) -> Pending<'_, Open<'static, $connection>> {
                let beginning = self.begin_with(statement.choose($dialect));
                Box::pin(async { Ok(Open(Box::new(beginning.await.map_err(wrap)?))) })
            }

            /// One connection is left for the rest of the application.
            fn __writers(&self) -> usize {
                let most = if $dialect == Dialect::Sqlite { 1 } else { 32 };
                let size = self.options().get_max_connections() as usize;
                size.saturating_sub(1).clamp(1, most)
            }
        }

        impl<'c> Database<'c> for &'c Pool<$database> {
            fn open(self) -> Pending<'c, Box<dyn Connection + 'c>> {
                Box::pin(async { Ok(Box::new(self.acquire().await.map_err(wrap)?) as _) })
            }
        }
    };
}

#[cfg(feature = "sqlx09-postgres")]
driver!(sqlx::Postgres, sqlx::PgConnection, Dialect::Postgres);
#[cfg(feature = "sqlx09-sqlite")]
driver!(sqlx::Sqlite, sqlx::SqliteConnection, Dialect::Sqlite);
#[cfg(feature = "sqlx09-mysql")]
driver!(sqlx::MySql, sqlx::MySqlConnection, Dialect::MySql);
