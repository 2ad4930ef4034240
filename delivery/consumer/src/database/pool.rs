//! A connection that a consumer has taken from its pool, and the transaction that a handler runs in.

use std::error::Error;
use std::sync::LazyLock;

use outbox_runtime::__private::{Open, Pool, Pooled, error_code};
use outbox_runtime::{Connection, DatabaseError, Dialect, EnqueueError};

use super::sql::{self, mysql, postgres};

/// What PostgreSQL's commit gives in a transaction that has failed, and in one that has not claimed.
const LOST: [&str; 2] = ["25P02", "22P02"];

/// Dropping it closes a connection to a server, which may be in the middle of a statement. The pool would ping it, and
/// wait for ever on a silent one. SQLite's always goes back, since closing the last would lose a database in memory.
pub(crate) struct PooledConnection<C: Connection> {
    pooled: Pooled<C>,
    is_released: bool,
    /// MySQL's settings last for the session, so a connection goes back to the pool only once they are restored.
    has_own_settings: bool,
}

pub(crate) struct OpenTransaction<'c, C> {
    tx: Open<'c, C>,
    has_own_settings: &'c mut bool,
}

pub(crate) enum Committed<'c, C> {
    Done,
    /// The same round trip has begun the next transaction. If nobody wants it, sqlx rolls it back.
    AndBegun(OpenTransaction<'c, C>),
    /// The transaction had failed or ended, and nothing was committed.
    Lost,
}

impl<C: Connection + 'static> PooledConnection<C> {
    pub async fn acquire(pool: &dyn Pool<Connection = C>) -> Result<Self, DatabaseError> {
        Ok(Self {
            pooled: pool.__acquire().await?,
            is_released: false,
            has_own_settings: false,
        })
    }

    pub fn connection(&mut self) -> &mut C {
        self.pooled.connection()
    }

    /// Begins a transaction that will write.
    pub async fn begin(&mut self) -> Result<OpenTransaction<'_, C>, DatabaseError> {
        self.has_own_settings = self.pooled.driver().dialect() == Dialect::MySql;
        Ok(OpenTransaction {
            tx: self.pooled.begin(sql::BEGIN).await?,
            has_own_settings: &mut self.has_own_settings,
        })
    }

    /// Returns it to the pool.
    pub fn release(mut self) {
        self.is_released = true;
    }
}

impl<C: Connection> Drop for PooledConnection<C> {
    fn drop(&mut self) {
        if (!self.is_released || self.has_own_settings)
            && self.pooled.driver().dialect() != Dialect::Sqlite
        {
            self.pooled.close_on_drop();
        }
    }
}

impl<'c, C: Connection> OpenTransaction<'c, C> {
    pub fn connection(&mut self) -> &mut C {
        self.tx.connection()
    }

    pub async fn commit(self) -> Result<(), DatabaseError> {
        static ON_MYSQL: LazyLock<String> =
            LazyLock::new(|| [mysql::COMMIT, mysql::RESTORE].concat());
        if *self.has_own_settings {
            self.end_and_restore(&ON_MYSQL).await
        } else {
            self.tx.commit().await
        }
    }

    pub async fn rollback(self) -> Result<(), DatabaseError> {
        static ON_MYSQL: LazyLock<String> =
            LazyLock::new(|| [mysql::ROLL_BACK, mysql::RESTORE].concat());
        if *self.has_own_settings {
            self.end_and_restore(&ON_MYSQL).await
        } else {
            self.tx.rollback().await
        }
    }

    /// Commits a transaction that has claimed events.
    pub async fn commit_claims(mut self) -> Result<Committed<'c, C>, DatabaseError> {
        static ON_POSTGRES: LazyLock<String> =
            LazyLock::new(|| [postgres::COMMIT, postgres::BEGIN].concat());
        if self.tx.driver().dialect() != Dialect::Postgres {
            return self.commit().await.map(|()| Committed::Done);
        }
        match self.tx.driver().script(&ON_POSTGRES).await {
            Ok(()) => Ok(Committed::AndBegun(self)),
            Err(error) if error.code().is_some_and(|code| LOST.contains(&code)) => {
                Ok(Committed::Lost)
            }
            Err(error) => Err(error),
        }
    }

    /// Afterwards sqlx queues a rollback, which finds no transaction.
    async fn end_and_restore(mut self, script: &'static str) -> Result<(), DatabaseError> {
        self.tx.driver().script(script).await?;
        *self.has_own_settings = false;
        Ok(())
    }
}

/// The database's code for an error of a handler, if it is one that has such a code.
pub(crate) fn code(error: &(dyn Error + 'static)) -> Option<String> {
    match error.downcast_ref() {
        Some(EnqueueError::Database(error)) => error_code(error),
        _ => error_code(error),
    }
}
