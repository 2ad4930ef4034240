//! The driver impls for sqlx 0.8. They name no database, so that no build is held to its version of libsqlite3-sys.

use std::any::Any;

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
        b"PostgreSQL" if cfg!(feature = "sqlx08-postgres") => Dialect::Postgres,
        b"SQLite" => Dialect::Sqlite,
        b"MySQL" if cfg!(feature = "sqlx08-mysql") => Dialect::MySql,
        _ => panic!(
            "the outbox needs a pool of PostgreSQL, SQLite or MySQL with its `sqlx08-…` feature, and not of `Any`"
        ),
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

impl<DB: sqlx_core08::database::Database> Backend for DB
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
        Box::pin(async move {
            let running = connection.execute(bound(sql, parameters));
            if let Some(changed) = rows_changed(&running.await.map_err(wrap)?) {
                return Ok(changed);
            }
            let rows = Self::query(connection, "SELECT CAST(changes() AS text)", &[]).await?;
            rows.concat()
                .concat()
                .parse()
                .map_err(|error| DatabaseError::new(None, error))
        })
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

/// No trait of sqlx 0.8 gives this number. `None` for SQLite, whose types this crate cannot name.
#[allow(unused_variables, reason = "SQLite's feature has no use for it")]
fn rows_changed(result: &dyn Any) -> Option<u64> {
    #[cfg(feature = "sqlx08-postgres")]
    if let Some(result) = result.downcast_ref::<sqlx_postgres08::PgQueryResult>() {
        return Some(result.rows_affected());
    }
    #[cfg(feature = "sqlx08-mysql")]
    if let Some(result) = result.downcast_ref::<sqlx_mysql08::MySqlQueryResult>() {
        return Some(result.rows_affected());
    }
    None
}

fn wrap(error: sqlx_core08::Error) -> DatabaseError {
    let code = error
        .as_database_error()
        .and_then(sqlx_core08::error::DatabaseError::code);
    DatabaseError::new(code.map(Into::into), error)
}
