//! PostgreSQL.

mod cdc;
mod client;
mod connection;
mod dead;
mod history;
mod inbox;
mod leases;
mod queue;
mod schema;
mod status;
mod upkeep;

pub(crate) use connection::Postgres;

impl super::Database for Postgres {}
