//! sqlx's pool.

use outbox_runtime::__private::{Pending, wrap};
use sqlx::{Connection, Executor, MySql, MySqlConnection, MySqlPool, Transaction};

use crate::database::pool::sqlx09::{Guard, writers};
use crate::database::pool::{OpenTransaction, Pool, PooledConnection};
use crate::database::statement::sql;

impl Pool for MySqlPool {
    type Connection = MySqlConnection;

    fn __acquire(&self) -> Pending<'_, Box<dyn PooledConnection<MySqlConnection>>> {
        Box::pin(async {
            let guard = Guard::acquire(self).await?;
            Ok(Box::new(Borrowed {
                guard,
                is_changed: false,
            }) as _)
        })
    }

    fn __writers(&self) -> usize {
        writers(self)
    }
}

/// Settings last for the session, so a connection goes back to the pool only once they are restored.
struct Borrowed {
    guard: Guard<MySql>,
    is_changed: bool,
}

impl PooledConnection<MySqlConnection> for Borrowed {
    fn connection(&mut self) -> &mut MySqlConnection {
        &mut self.guard.connection
    }

    fn begin(&mut self) -> Pending<'_, Box<dyn OpenTransaction<'_, MySqlConnection> + '_>> {
        self.is_changed = true;
        let is_changed = &mut self.is_changed;
        let beginning = self.guard.connection.begin_with(sql!("begin"));
        Box::pin(async move {
            let tx = beginning.await.map_err(wrap)?;
            Ok(Box::new(Open { tx, is_changed }) as _)
        })
    }

    fn release(mut self: Box<Self>) {
        self.guard.is_sound = !self.is_changed;
    }
}

struct Open<'c> {
    tx: Transaction<'c, MySql>,
    is_changed: &'c mut bool,
}

impl<'c> Open<'c> {
    fn end(mut self, script: &'static str) -> Pending<'c, ()> {
        Box::pin(async move {
            Executor::execute(&mut *self.tx, script)
                .await
                .map_err(wrap)?;
            *self.is_changed = false;
            // sqlx now queues a rollback, which finds no transaction.
            drop(self.tx);
            Ok(())
        })
    }
}

impl<'c> OpenTransaction<'c, MySqlConnection> for Open<'c> {
    fn connection(&mut self) -> &mut MySqlConnection {
        &mut self.tx
    }

    fn commit(self: Box<Self>) -> Pending<'c, ()> {
        self.end(concat!(sql!("commit"), sql!("restore")))
    }

    fn rollback(self: Box<Self>) -> Pending<'c, ()> {
        self.end(concat!(sql!("roll_back"), sql!("restore")))
    }
}
