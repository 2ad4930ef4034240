//! The pools that a store works on.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use outbox_runtime::__private::{Pending, Pool as AnyPool};
use outbox_runtime::Connection;

/// Each is an aggregate, a key and an id.
pub type OpenCommands = Arc<Commands>;
type Commands = Mutex<HashSet<[String; 3]>>;

/// A `sqlx::PgPool` or `sqlx::SqlitePool`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pool that the store can use",
    note = "the event store runs on PostgreSQL and SQLite only, since MySQL cannot number events in commit order",
    note = "if this is a sqlx pool for one of those two, turn on outbox-store's feature `sqlx09-postgres` or `sqlx09-sqlite`"
)]
pub trait Pool: Clone + Send + Sync + 'static {
    /// What a projection writes through.
    type Connection: Connection + 'static;

    /// Itself, as the pool that the consumer takes too.
    #[doc(hidden)]
    fn __any(&self) -> &dyn AnyPool<Connection = Self::Connection>;

    /// The commands that the connection's open transaction has recorded, on a database that cannot tell by itself.
    #[doc(hidden)]
    fn __open_commands(_: &mut Self::Connection) -> Pending<'_, OpenCommands> {
        Box::pin(async { Ok(OpenCommands::default()) })
    }
}

#[cfg(feature = "sqlx09-postgres")]
#[diagnostic::do_not_recommend]
impl Pool for sqlx::Pool<sqlx::Postgres> {
    type Connection = sqlx::PgConnection;

    fn __any(&self) -> &dyn AnyPool<Connection = Self::Connection> {
        self
    }
}

#[cfg(feature = "sqlx09-sqlite")]
#[diagnostic::do_not_recommend]
impl Pool for sqlx::Pool<sqlx::Sqlite> {
    type Connection = sqlx::SqliteConnection;

    fn __any(&self) -> &dyn AnyPool<Connection = Self::Connection> {
        self
    }

    /// SQL cannot tell one transaction from the next here, so the connection's hooks empty the set, and own it.
    fn __open_commands(connection: &mut Self::Connection) -> Pending<'_, OpenCommands> {
        use std::collections::BTreeMap;
        use std::sync::{PoisonError, Weak};

        use outbox_runtime::__private::wrap;

        static SETS: Mutex<BTreeMap<usize, Weak<Commands>>> = Mutex::new(BTreeMap::new());
        Box::pin(async {
            let mut handle = connection.lock_handle().await.map_err(wrap)?;
            let (address, mut sets) = (
                handle.as_raw_handle().addr().get(),
                SETS.lock().unwrap_or_else(PoisonError::into_inner),
            );
            if let Some(open) = sets.get(&address).and_then(Weak::upgrade) {
                return Ok(open);
            }
            let open = OpenCommands::default();
            sets.retain(|_, set| set.strong_count() > 0);
            sets.insert(address, Arc::downgrade(&open));
            let hooked = Arc::clone(&open);
            let clear = move || {
                hooked
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clear()
            };
            handle.set_rollback_hook(clear.clone());
            handle.set_commit_hook(move || {
                clear();
                true
            });
            Ok(open)
        })
    }
}
