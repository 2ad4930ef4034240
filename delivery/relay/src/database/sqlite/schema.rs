//! The tables themselves.

use async_trait::async_trait;
use outbox_runtime::__private::{upgrade, wrap};
use outbox_runtime::{Dialect, MigrateError, Migration};

use super::connection::Sqlite;
use crate::database::schema::Schema;
use crate::database::script::{Job, Runner};
use crate::database::sql;
use crate::error::Error;

#[async_trait]
impl Schema for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn migrate(&self) -> Result<Vec<Migration>, Error> {
        let mut connection = self
            .pool
            .acquire()
            .await
            .map_err(|error| MigrateError::from(wrap(error)))?;
        Ok(upgrade(&mut *connection).await?)
    }

    async fn version(&self) -> Result<u32, Error> {
        if !self.any(Job::Read, sql::sqlite::HAS_HISTORY).await? {
            return Ok(0);
        }
        self.table
            .learn(&self.one(Job::Read, sql::sqlite::VERSION).await?)
    }

    async fn missing_grants(&self) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    async fn later_schema(&self) -> Result<Option<String>, Error> {
        Ok(None)
    }
}
