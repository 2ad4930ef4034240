//! A connection that runs scripts: the relay's own, or one out of the application's pool.

use futures_util::TryStreamExt;
use outbox_runtime::__private::{Pending, Scripts, database_error, migrate_postgres};
use sqlx::postgres::{PgConnection, PgRow};
use sqlx::{AssertSqlSafe, Row};

use super::wire::Connection;
use crate::Error;
use crate::database::{Cells, Record};

pub(super) enum Link {
    Own(Connection),
    Pooled(PgConnection),
}

impl Link {
    pub async fn run(&mut self, script: String) -> Result<Vec<Record>, Error> {
        let rows = match self {
            Self::Own(connection) => {
                connection.query(&script).await.map_err(|fault| advise(fault.code(), &fault.to_string()))
            }
            Self::Pooled(connection) => {
                let rows = sqlx::raw_sql(AssertSqlSafe(script)).fetch(connection).map_ok(|row| Record(Box::new(row)));
                rows.try_collect().await.map_err(|error| describe(&error))
            }
        };
        rows.map_err(Error::database)
    }

    pub async fn migrate(&mut self) -> Result<(), Error> {
        match self {
            Self::Own(connection) => Ok(migrate_postgres(connection).await?),
            Self::Pooled(connection) => Ok(outbox_runtime::migrate(connection).await?),
        }
    }
}

pub(super) fn describe(error: &sqlx::Error) -> String {
    match error.as_database_error() {
        Some(error) => advise(error.code().as_deref(), error.message()),
        None => error.to_string(),
    }
}

fn advise(code: Option<&str>, message: &str) -> String {
    match code {
        Some("42501") => format!("{message}; grant this role the privilege, or connect as one that has it"),
        _ => message.to_owned(),
    }
}

impl Scripts for Connection {
    fn rows(&mut self, sql: &'static str) -> Pending<'_, Vec<Vec<String>>> {
        Box::pin(async move {
            let rows = self.query(sql).await.map_err(|fault| database_error(fault.code().map(str::to_owned), fault))?;
            Ok(rows.iter().map(|row| (0..).map_while(|column| row.optional(column)).collect()).collect())
        })
    }
}

impl Cells for PgRow {
    fn cell(&self, column: usize) -> Option<&[u8]> {
        let value = self.try_get_raw(column).ok()?;
        if sqlx::ValueRef::is_null(&value) { None } else { value.as_bytes().ok() }
    }
}
