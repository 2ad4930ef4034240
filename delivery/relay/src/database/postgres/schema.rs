//! The tables themselves.

use async_trait::async_trait;
use outbox_runtime::{Dialect, Migration};

use super::connection::Postgres;
use crate::database::schema::Schema;
use crate::database::script::{Job, Runner};
use crate::database::sql;
use crate::error::Error;

#[async_trait]
impl Schema for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    async fn migrate(&self) -> Result<Vec<Migration>, Error> {
        let mut connection = self.open().await?;
        if let Some(entry) = self.entry() {
            // The migration goes on in this transaction, so that no pooler comes between the two.
            connection
                .run([sql::postgres::BEGIN_MIGRATION, &entry].concat())
                .await?;
        }
        connection.migrate().await
    }

    async fn version(&self) -> Result<u32, Error> {
        if !self.any(Job::Read, sql::postgres::HAS_HISTORY).await? {
            return Ok(0);
        }
        self.table
            .learn(&self.one(Job::Read, sql::postgres::VERSION).await?)
    }

    async fn check_settings(&self) -> Result<(), Error> {
        self.check_policies().await.map(drop)
    }

    async fn missing_grants(&self) -> Result<Vec<String>, Error> {
        self.all(Job::Read, sql::postgres::MISSING_GRANTS, |row| row.parse(0))
            .await
    }

    async fn later_schema(&self) -> Result<Option<String>, Error> {
        Ok(self
            .one(Job::Read, sql::postgres::LATER_SCHEMA)
            .await?
            .optional(0))
    }
}
