//! sqlx's pool.

use outbox_runtime::__private::{Pending, wrap};
use sqlx::pool::PoolConnection;
use sqlx::{Connection, PgConnection, PgPool, Postgres};

use crate::database::pool::{OpenTransaction, Pool, PooledConnection};
use crate::database::statement::sql;

impl Pool for PgPool {
    type Connection = PgConnection;

    fn __acquire(&self) -> Pending<'_, Box<dyn PooledConnection<PgConnection>>> {
        Box::pin(async {
            let connection = self.acquire().await.map_err(wrap)?;
            Ok(Box::new(Guard {
                connection,
                is_sound: false,
            }) as _)
        })
    }

    /// One connection is left for the lease, and for the rest of the application.
    fn __writers(&self) -> usize {
        (self.options().get_max_connections() as usize)
            .saturating_sub(1)
            .clamp(1, 32)
    }
}

struct Guard {
    connection: PoolConnection<Postgres>,
    is_sound: bool,
}

impl PooledConnection<PgConnection> for Guard {
    fn connection(&mut self) -> &mut PgConnection {
        &mut self.connection
    }

    fn begin(&mut self) -> Pending<'_, Box<dyn OpenTransaction<'_, PgConnection> + '_>> {
        Box::pin(async {
            Ok(Box::new(
                self.connection
                    .begin_with(sql!("begin"))
                    .await
                    .map_err(wrap)?,
            ) as _)
        })
    }

    fn release(mut self: Box<Self>) {
        self.is_sound = true;
    }
}

/// The pool pings a connection that comes back, and would wait for ever on a silent one.
impl Drop for Guard {
    fn drop(&mut self) {
        if !self.is_sound {
            self.connection.close_on_drop();
        }
    }
}
