//! sqlx's pool.

use outbox_runtime::__private::{Pending, wrap};
use sqlx::{Connection, PgConnection, PgPool, Postgres};

use crate::database::pool::sqlx09::{Guard, writers};
use crate::database::pool::{OpenTransaction, Pool, PooledConnection};
use crate::database::statement::sql;

impl Pool for PgPool {
    type Connection = PgConnection;

    fn __acquire(&self) -> Pending<'_, Box<dyn PooledConnection<PgConnection>>> {
        Box::pin(async { Ok(Box::new(Guard::acquire(self).await?) as _) })
    }

    fn __writers(&self) -> usize {
        writers(self)
    }
}

impl PooledConnection<PgConnection> for Guard<Postgres> {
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
