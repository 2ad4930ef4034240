//! The pools that a consumer works on.

use std::error::Error;

use outbox_runtime::__private::Pending;
use outbox_runtime::{Connection, DatabaseError, EnqueueError};

/// A `sqlx::PgPool`, `sqlx::MySqlPool` or `sqlx::SqlitePool`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pool that a consumer can use",
    note = "if this is a sqlx pool, turn on outbox-consumer's feature `sqlx09-postgres`, `sqlx09-mysql` or `sqlx09-sqlite`"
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

pub enum Committed<'c, C> {
    Done,
    /// The next transaction has begun in the same round trip.
    AndBegun(Box<dyn OpenTransaction<'c, C> + 'c>),
    /// The handler had ended the transaction, so nothing was committed.
    Lost,
}

pub trait OpenTransaction<'c, C>: Send {
    fn connection(&mut self) -> &mut C;
    fn commit(self: Box<Self>) -> Pending<'c, ()>;

    /// Commits a transaction that has claimed events.
    fn commit_claims(self: Box<Self>) -> Pending<'c, Committed<'c, C>>
    where
        C: 'c,
    {
        let committing = self.commit();
        Box::pin(async { committing.await.map(|()| Committed::Done) })
    }

    fn rollback(self: Box<Self>) -> Pending<'c, ()>;
}

/// The database's code for an error of a handler, if it is one that has such a code.
pub(crate) fn code(error: &(dyn Error + 'static)) -> Option<String> {
    #[cfg(any(
        feature = "sqlx09-mysql",
        feature = "sqlx09-postgres",
        feature = "sqlx09-sqlite"
    ))]
    if let Some(error) = error.downcast_ref::<sqlx::Error>() {
        return sqlx09::code(error.as_database_error()?);
    }
    // A transparent wrapper hides sqlx's error, and shows its source.
    #[cfg(any(
        feature = "sqlx09-mysql",
        feature = "sqlx09-postgres",
        feature = "sqlx09-sqlite"
    ))]
    if let Some(error) = error.downcast_ref::<Box<dyn sqlx::error::DatabaseError>>() {
        return sqlx09::code(&**error);
    }
    if let Some(outbox_runtime::__private::ErrorCode(code)) = error.downcast_ref() {
        return Some(code.clone());
    }
    let error = match error.downcast_ref() {
        Some(EnqueueError::Database(error)) => error,
        _ => error.downcast_ref::<DatabaseError>()?,
    };
    #[cfg(feature = "sqlx09-mysql")]
    if let Some(error) = error.downcast_ref::<sqlx::Error>() {
        return code(error);
    }
    error.code().map(Into::into)
}

#[cfg(any(
    feature = "sqlx09-mysql",
    feature = "sqlx09-postgres",
    feature = "sqlx09-sqlite"
))]
pub(super) mod sqlx09 {
    use outbox_runtime::__private::{Pending, wrap};
    use sqlx::{Database, Transaction};

    /// A connection to a server, which is closed unless it is known to be sound.
    #[cfg(any(feature = "sqlx09-mysql", feature = "sqlx09-postgres"))]
    pub(crate) struct Guard<D: Database> {
        pub connection: sqlx::pool::PoolConnection<D>,
        pub is_sound: bool,
    }

    #[cfg(any(feature = "sqlx09-mysql", feature = "sqlx09-postgres"))]
    impl<D: Database> Guard<D> {
        pub async fn acquire(pool: &sqlx::Pool<D>) -> Result<Self, super::DatabaseError> {
            let connection = pool.acquire().await.map_err(wrap)?;
            Ok(Self {
                connection,
                is_sound: false,
            })
        }
    }

    /// The pool pings a connection that comes back, and would wait for ever on a silent one.
    #[cfg(any(feature = "sqlx09-mysql", feature = "sqlx09-postgres"))]
    impl<D: Database> Drop for Guard<D> {
        fn drop(&mut self) {
            if !self.is_sound {
                self.connection.close_on_drop();
            }
        }
    }

    /// One connection is left for the lease, and for the rest of the application.
    #[cfg(any(feature = "sqlx09-mysql", feature = "sqlx09-postgres"))]
    pub(crate) fn writers<D: Database>(pool: &sqlx::Pool<D>) -> usize {
        (pool.options().get_max_connections() as usize)
            .saturating_sub(1)
            .clamp(1, 32)
    }

    /// MySQL's is the error's number, since a lock wait shares its SQLSTATE with a broken check.
    pub(super) fn code(error: &dyn sqlx::error::DatabaseError) -> Option<String> {
        #[cfg(feature = "sqlx09-mysql")]
        if let Some(error) = error
            .as_error()
            .downcast_ref::<sqlx::mysql::MySqlDatabaseError>()
        {
            return Some(error.number().to_string());
        }
        error.code().map(Into::into)
    }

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
