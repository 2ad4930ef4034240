//! The pools that a store works on.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use outbox_runtime::__private::{Driver, Pending};
use outbox_runtime::Connection;

use crate::error::Error;

/// Each is an aggregate, a key and an id.
pub type OpenCommands = Arc<Mutex<HashSet<[String; 3]>>>;

/// A `sqlx::PgPool` or `sqlx::SqlitePool`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pool that the store can use",
    note = "the event store runs on PostgreSQL and SQLite only, since MySQL cannot number events in commit order",
    note = "if this is a sqlx pool for one of those two, turn on outbox-store's feature `sqlx09-postgres` or `sqlx09-sqlite`"
)]
pub trait Pool: Clone + Send + Sync + 'static {
    /// What a projection writes through.
    type Connection: Connection + 'static;

    #[doc(hidden)]
    fn __acquire(&self) -> Pending<'_, PooledConnection<Self::Connection>>;

    /// Begins a transaction that will write.
    #[doc(hidden)]
    fn __begin(&self) -> Pending<'_, PooledConnection<Self::Connection>>;

    /// The commands that the connection's open transaction has recorded, on a database that cannot tell by itself.
    #[doc(hidden)]
    fn __open_commands(_: &mut Self::Connection) -> Pending<'_, OpenCommands> {
        Box::pin(async { Ok(OpenCommands::default()) })
    }
}

/// A connection out of a pool, perhaps in a transaction, which rolls back when this is dropped. Other crates cannot name
/// it, which seals [`Pool`].
pub struct PooledConnection<C>(Box<dyn Guard<C>>);

/// The driver's own type for that.
trait Guard<C>: Send {
    fn connection(&mut self) -> &mut C;
    fn commit(self: Box<Self>) -> Pending<'static, ()>;
}

impl<C: Connection> PooledConnection<C> {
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
mod sqlx09 {
    use outbox_runtime::__private::{Pending, wrap};
    use sqlx::pool::PoolConnection;
    use sqlx::{Database, Transaction};

    use super::{Guard, PooledConnection};

    impl<C: sqlx::Connection> PooledConnection<C> {
        pub(crate) fn from_connection<D: Database<Connection = C>>(
            connection: PoolConnection<D>,
        ) -> Self {
            Self(Box::new(connection))
        }

        pub(crate) fn from_transaction<D: Database<Connection = C>>(
            tx: Transaction<'static, D>,
        ) -> Self {
            Self(Box::new(tx))
        }
    }

    impl<D: Database> Guard<D::Connection> for Transaction<'static, D> {
        fn connection(&mut self) -> &mut D::Connection {
            self
        }

        fn commit(self: Box<Self>) -> Pending<'static, ()> {
            Box::pin(async { (*self).commit().await.map_err(wrap) })
        }
    }

    impl<D: Database> Guard<D::Connection> for PoolConnection<D> {
        fn connection(&mut self) -> &mut D::Connection {
            self
        }

        fn commit(self: Box<Self>) -> Pending<'static, ()> {
            Box::pin(async { Ok(()) })
        }
    }
}
