//! A connection that runs scripts: the relay's own, or one out of the application's pool.

use futures_util::TryStreamExt;
use outbox_runtime::__private::{upgrade, upgrade_executor, wrap};
use outbox_runtime::{DatabaseError, Dialect, Executor, Migration};
use sqlx::postgres::{PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Row};

use crate::error::Error;
use crate::postgres_client::wire::{Connection, Fault};
use crate::record::{Cells, Record};

pub(super) enum Link {
    Own(Connection),
    Pooled(PgConnection),
}

impl Link {
    pub async fn run(&mut self, script: String) -> Result<Vec<Record>, Error> {
        let rows = match self {
            Self::Own(connection) => connection
                .query(&script)
                .await
                .map_err(Fault::into_database_error),
            Self::Pooled(connection) => {
                let rows = sqlx::raw_sql(AssertSqlSafe(script))
                    .fetch(connection)
                    .map_ok(|row| Record(Box::new(row)));
                rows.try_collect().await.map_err(wrap)
            }
        };
        rows.map_err(Error::driver)
    }

    pub async fn migrate(&mut self) -> Result<Vec<Migration>, Error> {
        match self {
            Self::Own(connection) => Ok(upgrade_executor(Migrating(connection)).await?),
            Self::Pooled(connection) => Ok(upgrade(connection).await?),
        }
    }
}

/// A migration's statements take no parameters.
struct Migrating<'c>(&'c mut Connection);

impl Executor for Migrating<'_> {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn in_transaction(&self) -> bool {
        false
    }

    async fn execute(&mut self, _: &'static str, _: &[String]) -> Result<u64, DatabaseError> {
        Err(DatabaseError::new(
            None,
            "this connection runs only scripts",
        ))
    }

    async fn query(
        &mut self,
        sql: &'static str,
        _: &[String],
    ) -> Result<Vec<Vec<String>>, DatabaseError> {
        let rows = self
            .0
            .query(sql)
            .await
            .map_err(Fault::into_database_error)?;
        Ok(rows
            .iter()
            .map(|row| (0..).map_while(|column| row.optional(column)).collect())
            .collect())
    }

    async fn script(&mut self, sql: &'static str) -> Result<(), DatabaseError> {
        self.query(sql, &[]).await.map(drop)
    }
}

impl Cells for PgRow {
    fn cell(&self, column: usize) -> Option<&[u8]> {
        let value = self.try_get_raw(column).ok()?;
        if sqlx::ValueRef::is_null(&value) {
            None
        } else {
            value.as_bytes().ok()
        }
    }
}
