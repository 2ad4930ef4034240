//! The tables themselves.

use async_trait::async_trait;
use outbox_runtime::Dialect;

use super::connection::Sqlite;
use crate::database::schema::Schema;
use crate::database::script::{Job, Runner, sql};
use crate::error::Error;

#[async_trait]
impl Schema for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn migrate(&self) -> Result<(), Error> {
        Ok(outbox_runtime::migrate(&self.pool).await?)
    }

    async fn version(&self) -> Result<u32, Error> {
        if !self.any(Job::Read, sql!("has_history")).await? {
            return Ok(0);
        }
        self.one(Job::Read, sql!("version")).await?.parse(0)
    }

    async fn missing_grants(&self) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    async fn later_schema(&self) -> Result<Option<String>, Error> {
        Ok(None)
    }
}
