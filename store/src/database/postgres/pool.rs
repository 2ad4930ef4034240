//! sqlx's pool as a [`Pool`].

use outbox_runtime::__private::{Pending, wrap};

use crate::database::statement::sql;
use crate::pool::{Pool, PooledConnection};

#[diagnostic::do_not_recommend]
impl Pool for sqlx::Pool<sqlx::Postgres> {
    type Connection = sqlx::PgConnection;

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
}
