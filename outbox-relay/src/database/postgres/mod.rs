//! PostgreSQL.

mod cdc;
mod client;
mod connection;
mod queue;
mod schema;
mod statements;

pub(crate) use connection::Postgres;

impl super::Database for Postgres {}
