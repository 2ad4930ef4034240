//! sqlx's pool.

use outbox_runtime::__private::{Pending, wrap};
use sqlx::pool::PoolConnection;
use sqlx::{Connection, Sqlite, SqliteConnection, SqlitePool};

use crate::database::pool::{OpenTransaction, Pool, PooledConnection};
use crate::database::statement::sql;

impl Pool for SqlitePool {
    type Connection = SqliteConnection;

    fn __acquire(&self) -> Pending<'_, Box<dyn PooledConnection<SqliteConnection>>> {
        Box::pin(async { Ok(Box::new(self.acquire().await.map_err(wrap)?) as _) })
    }

    fn __writers(&self) -> usize {
        1
    }
}

/// It always goes back to the pool: closing the last connection would lose a database that is in memory.
impl PooledConnection<SqliteConnection> for PoolConnection<Sqlite> {
    fn connection(&mut self) -> &mut SqliteConnection {
        self
    }

    fn begin(&mut self) -> Pending<'_, Box<dyn OpenTransaction<'_, SqliteConnection> + '_>> {
        Box::pin(async { Ok(Box::new(self.begin_with(sql!("begin")).await.map_err(wrap)?) as _) })
    }

    fn release(self: Box<Self>) {}
}
