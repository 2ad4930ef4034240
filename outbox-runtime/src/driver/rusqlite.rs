//! The driver impls for rusqlite.

use rusqlite::{Connection, Savepoint, Transaction, params_from_iter};

use super::blocking::{Blocking, BlockingDatabase, BlockingTransaction};
use super::error::DatabaseError;
use super::executor::{Changed, Done, Rows};
use crate::dialect::Dialect;

pub struct ViaRusqlite;

macro_rules! database {
    ($($reference:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl BlockingDatabase<ViaRusqlite> for $reference {
            fn __open(self) -> Result<impl Blocking, DatabaseError> {
                Ok(Rusqlite(self))
            }
        }
    )*};
}

database!(
    &Connection,
    &mut Connection,
    &Transaction<'_>,
    &Savepoint<'_>
);

#[diagnostic::do_not_recommend]
impl BlockingTransaction<ViaRusqlite> for &Transaction<'_> {}
#[diagnostic::do_not_recommend]
impl BlockingTransaction<ViaRusqlite> for &Savepoint<'_> {}

struct Rusqlite<'a>(&'a Connection);

impl Blocking for Rusqlite<'_> {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    /// Some errors make SQLite roll back by itself, while the `Transaction` lives on.
    fn in_transaction(&self) -> bool {
        !self.0.is_autocommit()
    }

    fn execute(&mut self, sql: &'static str, parameters: &[String]) -> Changed {
        let mut statement = self.0.prepare_cached(sql).map_err(wrap)?;
        let changed = statement.execute(params_from_iter(parameters));
        Ok(changed.map_err(wrap)? as u64)
    }

    fn query(&mut self, sql: &'static str, parameters: &[String]) -> Rows {
        let mut statement = self.0.prepare(sql).map_err(wrap)?;
        let columns = statement.column_count();
        statement
            .query_map(params_from_iter(parameters), |row| {
                (0..columns).map(|column| row.get(column)).collect()
            })
            .and_then(Iterator::collect)
            .map_err(wrap)
    }

    fn script(&mut self, sql: &'static str) -> Done {
        self.0.execute_batch(sql).map_err(wrap)
    }
}

/// Newer versions have `prepare_cached` only with their feature `cache`, which older ones lack, so we cannot ask for it.
#[allow(dead_code, reason = "the connection's own method wins where it exists")]
trait WithoutCache {
    fn prepare_cached(&self, sql: &str) -> rusqlite::Result<rusqlite::Statement<'_>>;
}

impl WithoutCache for Connection {
    fn prepare_cached(&self, sql: &str) -> rusqlite::Result<rusqlite::Statement<'_>> {
        self.prepare(sql)
    }
}

fn wrap(error: rusqlite::Error) -> DatabaseError {
    // The variant for a statement that does not compile depends on a feature, but its source is the same.
    let failure = error
        .sqlite_error()
        .or_else(|| std::error::Error::source(&error)?.downcast_ref());
    DatabaseError::new(
        failure.map(|failure| failure.extended_code.to_string()),
        error,
    )
}
