//! The trait that adds a driver.

use super::error::DatabaseError;
use crate::dialect::Dialect;

/// One connection of a driver that this crate does not know. Implement it on a wrapper of your own, and pass that to
/// [`enqueue_in`](crate::OutboxEvent::enqueue_in), [`claim_in`](crate::Inbox::claim_in) and
/// [`migrate_in`](crate::migrate_in). If no method ever awaits, the `_blocking` calls take it too.
///
/// Every value crosses as text, and the SQL casts it. Placeholders are `$1` on PostgreSQL, and `?` elsewhere.
pub trait Executor: Send {
    /// The kind of database.
    fn dialect(&self) -> Dialect;

    /// Whether a transaction is open. Without one, enqueueing and claiming are refused.
    fn in_transaction(&self) -> bool;

    /// Runs one statement, and gives the number of rows that it changed.
    fn execute(
        &mut self,
        sql: &'static str,
        parameters: &[String],
    ) -> impl Future<Output = Result<u64, DatabaseError>> + Send;

    /// Runs one statement, and gives its rows. Every column is text, and none is null.
    fn query(
        &mut self,
        sql: &'static str,
        parameters: &[String],
    ) -> impl Future<Output = Result<Vec<Vec<String>>, DatabaseError>> + Send;

    /// Runs any number of statements, unprepared. Migrations begin and end their transaction through it, so close the
    /// connection if you drop one half done.
    fn script(
        &mut self,
        sql: &'static str,
    ) -> impl Future<Output = Result<(), DatabaseError>> + Send;
}

#[diagnostic::do_not_recommend]
impl<E: Executor> Executor for &mut E {
    fn dialect(&self) -> Dialect {
        (**self).dialect()
    }

    fn in_transaction(&self) -> bool {
        (**self).in_transaction()
    }

    async fn execute(&mut self, sql: &'static str, parameters: &[String]) -> Changed {
        (**self).execute(sql, parameters).await
    }

    async fn query(&mut self, sql: &'static str, parameters: &[String]) -> Rows {
        (**self).query(sql, parameters).await
    }

    async fn script(&mut self, sql: &'static str) -> Done {
        (**self).script(sql).await
    }
}

pub type Changed = Result<u64, DatabaseError>;
pub type Rows = Result<Vec<Vec<String>>, DatabaseError>;
pub type Done = Result<(), DatabaseError>;

/// The `Via` of a type that implements [`Executor`].
pub struct ViaExecutor;
