//! The driver impls for sqlx 0.8. They name no database, so that no build is held to its version of libsqlite3-sys.

use std::fmt::Debug;

use sqlx_core08::arguments::IntoArguments;
use sqlx_core08::column::ColumnIndex;
use sqlx_core08::connection::Connection as _;
use sqlx_core08::decode::Decode;
use sqlx_core08::encode::Encode;
use sqlx_core08::executor::Executor;
use sqlx_core08::pool::{Pool, PoolConnection};
use sqlx_core08::query::{Query, query};
use sqlx_core08::row::Row;
use sqlx_core08::transaction::Transaction as SqlxTransaction;
use sqlx_core08::types::Type;

use super::error::DatabaseError;
use super::{Connection, Database, Driver, OwnedTransaction, Pending, Transaction};
use crate::dialect::Dialect;

/// A database of sqlx 0.8, with the bounds that running a statement needs.
pub trait Backend: sqlx_core08::database::Database {
    const DIALECT: Dialect = match Self::NAME.as_bytes() {
        b"PostgreSQL" => Dialect::Postgres,
        b"SQLite" => Dialect::Sqlite,
        b"MySQL" => Dialect::MySql,
        _ => panic!("the outbox needs a pool of PostgreSQL, SQLite or MySQL, and not of `Any`"),
    };

    fn execute<'a>(
        connection: &'a mut Self::Connection,
        sql: &'static str,
        parameters: &'a [String],
    ) -> Pending<'a, u64>;

    fn query<'a>(
        connection: &'a mut Self::Connection,
        sql: &'static str,
        parameters: &'a [String],
    ) -> Pending<'a, Vec<Vec<String>>>;

    fn script<'a>(connection: &'a mut Self::Connection, sql: &'static str) -> Pending<'a, ()>;
}

impl<DB: sqlx_core08::database::Database<QueryResult: Debug>> Backend for DB
where
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
    for<'q> DB::Arguments<'q>: IntoArguments<'q, DB>,
    for<'q> &'q str: Encode<'q, DB> + Type<DB>,
    for<'r> String: Decode<'r, DB> + Type<DB>,
    usize: ColumnIndex<DB::Row>,
{
    fn execute<'a>(
        connection: &'a mut DB::Connection,
        sql: &'static str,
        parameters: &'a [String],
    ) -> Pending<'a, u64> {
        let running = connection.execute(bound(sql, parameters));
        Box::pin(async { rows_changed(&running.await.map_err(wrap)?) })
    }

    fn query<'a>(
        connection: &'a mut DB::Connection,
        sql: &'static str,
        parameters: &'a [String],
    ) -> Pending<'a, Vec<Vec<String>>> {
        let running = connection.fetch_all(bound(sql, parameters));
        Box::pin(async {
            let rows = running.await.map_err(wrap)?;
            rows.iter()
                .map(|row| (0..row.len()).map(|column| row.try_get(column)).collect())
                .collect::<Result<_, _>>()
                .map_err(wrap)
        })
    }

    fn script<'a>(connection: &'a mut DB::Connection, sql: &'static str) -> Pending<'a, ()> {
        let running = connection.execute(sql);
        Box::pin(async { running.await.map(drop).map_err(wrap) })
    }
}

macro_rules! driver {
    ($($holder:ty),*) => {$(
        impl<DB: Backend> Driver for $holder {
            fn dialect(&self) -> Dialect {
                DB::DIALECT
            }

            fn in_transaction(&self) -> bool {
                self.is_in_transaction()
            }

            fn execute<'a>(&'a mut self, sql: &'static str, parameters: &'a [String]) -> Pending<'a, u64> {
                DB::execute(self, sql, parameters)
            }

            fn query<'a>(
                &'a mut self,
                sql: &'static str,
                parameters: &'a [String],
            ) -> Pending<'a, Vec<Vec<String>>> {
                DB::query(self, sql, parameters)
            }

            fn script(&mut self, sql: &'static str) -> Pending<'_, ()> {
                DB::script(self, sql)
            }

            fn begin(&mut self, statement: &'static str) -> Pending<'_, Box<dyn OwnedTransaction + '_>> {
                let beginning = if self.is_in_transaction() {
                    (**self).begin()
                } else {
                    self.begin_with(statement)
                };
                Box::pin(async { Ok(Box::new(beginning.await.map_err(wrap)?) as _) })
            }
        }

        #[diagnostic::do_not_recommend]
        impl<DB: Backend> Connection for $holder {
            fn driver(&mut self) -> &mut dyn Driver {
                self
            }
        }
    )*};
}

driver!(SqlxTransaction<'_, DB>, PoolConnection<DB>);

#[diagnostic::do_not_recommend]
impl<DB: Backend> Transaction for SqlxTransaction<'_, DB> {
    fn driver(&mut self) -> &mut dyn Driver {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<DB: Backend> OwnedTransaction for SqlxTransaction<'_, DB> {
    fn __commit<'a>(self: Box<Self>) -> Pending<'a, ()>
    where
        Self: 'a,
    {
        Box::pin(async { (*self).commit().await.map_err(wrap) })
    }
}

#[diagnostic::do_not_recommend]
impl<'c, DB: Backend> Database<'c> for &'c Pool<DB> {
    fn open(self) -> Pending<'c, Box<dyn Connection + 'c>> {
        Box::pin(async { Ok(Box::new(self.acquire().await.map_err(wrap)?) as _) })
    }
}

fn bound<'q, DB: sqlx_core08::database::Database>(
    sql: &'q str,
    parameters: &'q [String],
) -> Query<'q, DB, DB::Arguments<'q>>
where
    &'q str: Encode<'q, DB> + Type<DB>,
{
    parameters
        .iter()
        .fold(query(sql), |query, text| query.bind(text.as_str()))
}

/// No trait of sqlx 0.8 gives this number, and asking the database would cost a round trip. It is the first field of
/// each database's result, and that line of releases is closed.
fn rows_changed(result: &dyn Debug) -> Result<u64, DatabaseError> {
    let text = format!("{result:?}");
    ["{ rows_affected: ", "{ changes: "]
        .iter()
        .find_map(|field| {
            text.split_once(field)?
                .1
                .split([',', ' '])
                .next()?
                .parse()
                .ok()
        })
        .ok_or_else(|| DatabaseError::new(None, format!("sqlx gave no count of rows in `{text}`")))
}

fn wrap(error: sqlx_core08::Error) -> DatabaseError {
    let code = error
        .as_database_error()
        .and_then(sqlx_core08::error::DatabaseError::code);
    DatabaseError::new(code.map(Into::into), error)
}
