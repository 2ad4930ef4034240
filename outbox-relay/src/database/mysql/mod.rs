//! MySQL and MariaDB.

mod connection;
mod queue;
mod schema;
mod statements;
mod url;

pub(crate) use connection::MySql;

impl super::Database for MySql {}

impl super::cdc::Cdc for MySql {
    fn instead_of_cdc(&self) -> &'static str {
        "needs PostgreSQL: use poll mode, or read the binlog with Debezium for commit order"
    }
}
