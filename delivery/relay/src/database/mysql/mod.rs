//! MySQL and MariaDB.

mod adoption;
mod authority;
mod connection;
mod queue;
mod schema;
mod url;

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::script::{Job, Runner};
use crate::database::sql;
use crate::error::Error;

pub(crate) use connection::MySql;

impl super::Database for MySql {
    fn schemas(&self) -> BoxFuture<'_, Result<Vec<(String, bool)>, Error>> {
        Box::pin(self.all(Job::Read, sql::mysql::SCHEMAS, |row| {
            Ok((row.parse(0)?, row.flag(1)))
        }))
    }

    fn in_schema(&self, name: &str) -> Arc<dyn super::Database> {
        Arc::new(self.tenant(name))
    }
}

impl super::cdc::Cdc for MySql {
    fn instead_of_cdc(&self) -> &'static str {
        "needs PostgreSQL: use poll mode, or read the binlog with Debezium"
    }
}
