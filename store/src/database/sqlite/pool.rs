//! sqlx's pool as a [`Pool`].

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use outbox_runtime::__private::{Pending, wrap};

use crate::database::statement::sql;
use crate::pool::{OpenCommands, Pool, PooledConnection};

#[diagnostic::do_not_recommend]
impl Pool for sqlx::Pool<sqlx::Sqlite> {
    type Connection = sqlx::SqliteConnection;

    fn __acquire(&self) -> Pending<'_, PooledConnection<Self::Connection>> {
        Box::pin(async {
            self.acquire()
                .await
                .map(PooledConnection::from_connection)
                .map_err(wrap)
        })
    }

    fn __begin(&self) -> Pending<'_, PooledConnection<Self::Connection>> {
        Box::pin(async {
            self.begin_with(sql!(begin))
                .await
                .map(PooledConnection::from_transaction)
                .map_err(wrap)
        })
    }

    /// SQL cannot tell one transaction from the next here, so the connection's hooks empty the set, and own it.
    fn __open_commands(connection: &mut Self::Connection) -> Pending<'_, OpenCommands> {
        static SETS: Mutex<BTreeMap<usize, Weak<Mutex<HashSet<[String; 3]>>>>> =
            Mutex::new(BTreeMap::new());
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
