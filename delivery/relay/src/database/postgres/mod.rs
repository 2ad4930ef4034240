//! PostgreSQL.

mod adoption;
mod cdc;
mod connection;
mod link;
mod queue;
#[cfg(feature = "cdc")]
mod replication;
mod schema;

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::script::{Job, Runner};
use crate::database::sql;
use crate::error::Error;

pub(crate) use connection::Postgres;

impl super::Database for Postgres {
    fn schemas(&self) -> BoxFuture<'_, Result<Vec<(String, bool)>, Error>> {
        Box::pin(self.all(Job::Read, sql::postgres::SCHEMAS, |row| {
            Ok((row.parse(0)?, row.flag(1)))
        }))
    }

    fn in_schema(&self, name: &str) -> Arc<dyn super::Database> {
        Arc::new(self.tenant(name))
    }
}
