//! SQLite.

mod connection;
mod queue;
mod schema;
mod statements;

pub(crate) use connection::Sqlite;

impl super::Database for Sqlite {}

impl super::cdc::Cdc for Sqlite {}
