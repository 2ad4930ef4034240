//! A connection that runs scripts: the relay's own, or one out of the application's pool.

use futures_util::TryStreamExt;
use outbox_runtime::__private::{Pending, Scripts, upgrade, upgrade_postgres, wrap};
use outbox_runtime::Migration;
use sqlx::postgres::{PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Row};

use super::wire::{Connection, Fault};
use crate::database::record::{Cells, Record};
use crate::error::Error;

pub(in crate::database::postgres) enum Link {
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
            Self::Own(connection) => Ok(upgrade_postgres(connection).await?),
            Self::Pooled(connection) => Ok(upgrade(connection).await?),
        }
    }
}

impl Scripts for Connection {
    fn rows(&mut self, sql: &'static str) -> Pending<'_, Vec<Vec<String>>> {
        Box::pin(async move {
            let rows = self.query(sql).await.map_err(Fault::into_database_error)?;
            Ok(rows
                .iter()
                .map(|row| (0..).map_while(|column| row.optional(column)).collect())
                .collect())
        })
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
