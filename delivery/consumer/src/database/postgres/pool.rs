//! sqlx's pool.

use outbox_runtime::__private::{Pending, wrap};
use sqlx::{Connection, Executor, PgConnection, PgPool, Postgres, Transaction};

use crate::database::pool::sqlx09::{Guard, writers};
use crate::database::pool::{Committed, OpenTransaction, Pool, PooledConnection};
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
            let tx = self
                .connection
                .begin_with(sql!("begin"))
                .await
                .map_err(wrap)?;
            Ok(Box::new(Open(tx)) as _)
        })
    }

    fn release(mut self: Box<Self>) {
        self.is_sound = true;
    }
}

/// What the commit's check gives in a transaction that has failed, and in one that has not claimed.
const LOST: [&str; 2] = ["25P02", "22P02"];

struct Open<'c>(Transaction<'c, Postgres>);

impl<'c> OpenTransaction<'c, PgConnection> for Open<'c> {
    fn connection(&mut self) -> &mut PgConnection {
        &mut self.0
    }

    fn commit(self: Box<Self>) -> Pending<'c, ()> {
        Box::pin(async { self.0.commit().await.map_err(wrap) })
    }

    /// If nobody wants the next transaction, sqlx rolls it back on the connection's way to the pool.
    fn commit_claims(mut self: Box<Self>) -> Pending<'c, Committed<'c, PgConnection>> {
        Box::pin(async {
            let script = concat!(sql!("commit"), sql!("begin"));
            match Executor::execute(&mut *self.0, script).await.map_err(wrap) {
                Ok(_) => Ok(Committed::AndBegun(self)),
                Err(error) if error.code().is_some_and(|code| LOST.contains(&code)) => {
                    Ok(Committed::Lost)
                }
                Err(error) => Err(error),
            }
        })
    }

    fn rollback(self: Box<Self>) -> Pending<'c, ()> {
        Box::pin(async { self.0.rollback().await.map_err(wrap) })
    }
}
