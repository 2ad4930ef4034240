//! The pools that the consumer and the store work on.

#![allow(
    missing_docs,
    reason = "only the trait is shown, and the other methods are named as sqlx's"
)]

use std::error::Error;

use super::error::{DatabaseError, ErrorCode};
use super::{Connection, Driver, Pending};
use crate::dialect::PerDialect;

/// A `sqlx::PgPool`, `sqlx::MySqlPool` or `sqlx::SqlitePool`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pool that the outbox can use",
    note = "if this is a sqlx pool, turn on the feature `sqlx09-postgres`, `sqlx09-mysql` or `sqlx09-sqlite`"
)]
pub trait Pool: Send + Sync + 'static {
    /// What a handler or a projection writes through.
    type Connection: Connection + 'static;

    #[doc(hidden)]
    fn __acquire(&self) -> Pending<'_, Pooled<Self::Connection>>;

    #[doc(hidden)]
    fn __begin(
        &self,
        statement: PerDialect<&'static str>,
    ) -> Pending<'_, Open<'static, Self::Connection>>;

    /// How many transactions that write it serves well at once.
    #[doc(hidden)]
    fn __writers(&self) -> usize;
}

/// A connection out of a pool.
pub struct Pooled<C>(pub(super) Box<dyn Held<C>>);

/// A transaction, which rolls back when it is dropped.
pub struct Open<'c, C>(pub(super) Box<dyn Begun<'c, C> + 'c>);

/// The driver's own type for [`Pooled`].
pub(super) trait Held<C>: Send {
    fn connection(&mut self) -> &mut C;
    fn begin(&mut self, statement: &'static str) -> Pending<'_, Open<'_, C>>;
    fn close_on_drop(&mut self);
}

/// The driver's own type for [`Open`].
pub(super) trait Begun<'c, C>: Send {
    fn connection(&mut self) -> &mut C;
    fn commit(self: Box<Self>) -> Pending<'c, ()>;
    fn rollback(self: Box<Self>) -> Pending<'c, ()>;
}

impl<C: Connection> Pooled<C> {
    pub fn connection(&mut self) -> &mut C {
        self.0.connection()
    }

    pub fn driver(&mut self) -> &mut dyn Driver {
        self.connection().driver()
    }

    pub fn begin(&mut self, statement: PerDialect<&'static str>) -> Pending<'_, Open<'_, C>> {
        let dialect = self.driver().dialect();
        self.0.begin(statement.choose(dialect))
    }

    pub fn close_on_drop(&mut self) {
        self.0.close_on_drop();
    }
}

impl<'c, C: Connection> Open<'c, C> {
    pub fn connection(&mut self) -> &mut C {
        self.0.connection()
    }

    pub fn driver(&mut self) -> &mut dyn Driver {
        self.connection().driver()
    }

    pub fn commit(self) -> Pending<'c, ()> {
        self.0.commit()
    }

    pub fn rollback(self) -> Pending<'c, ()> {
        self.0.rollback()
    }
}

/// The database's code for an error of the application's, if it has one. MySQL's is the error's number, since a lock wait
/// shares its SQLSTATE with a broken check.
pub fn error_code(error: &(dyn Error + 'static)) -> Option<String> {
    let own = error.downcast_ref::<DatabaseError>();
    #[cfg(any(
        feature = "sqlx09-mysql",
        feature = "sqlx09-postgres",
        feature = "sqlx09-sqlite"
    ))]
    {
        let sqlx = error
            .downcast_ref::<sqlx::Error>()
            .or_else(|| own?.downcast_ref());
        // A transparent wrapper hides sqlx's error, and shows its source.
        let wrapped = || Some(&**error.downcast_ref::<Box<dyn sqlx::error::DatabaseError>>()?);
        if let Some(refusal) = sqlx
            .and_then(sqlx::Error::as_database_error)
            .or_else(wrapped)
        {
            #[cfg(feature = "sqlx09-mysql")]
            if let Some(refusal) = refusal.try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>() {
                return Some(refusal.number().to_string());
            }
            return refusal.code().map(Into::into);
        }
    }
    match error.downcast_ref() {
        Some(ErrorCode(code)) => Some(code.clone()),
        None => own?.code().map(Into::into),
    }
}
