//! The driver impls for sqlx 0.9.

use sqlx::pool::PoolConnection;
use sqlx::{Pool, Row};

use super::error::DatabaseError;
use super::{Connection, Database, Driver, OwnedTransaction, Pending, Transaction};
use crate::dialect::Dialect;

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
