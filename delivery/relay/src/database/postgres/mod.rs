//! PostgreSQL.

mod adoption;
mod cdc;
mod client;
mod connection;
mod queue;
mod schema;
mod statements;

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::script::{Job, Runner, sql};
use crate::error::Error;

pub(crate) use connection::Postgres;

impl super::Database for Postgres {
    fn schemas(&self) -> BoxFuture<'_, Result<Vec<(String, bool)>, Error>> {
        Box::pin(self.all(Job::Read, sql!("schemas"), |row| {
            Ok((row.parse(0)?, row.flag(1)))
        }))
    }

    fn in_schema(&self, name: &str) -> Arc<dyn super::Database> {
        Arc::new(self.tenant(name))
    }
}
