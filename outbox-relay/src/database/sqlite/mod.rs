//! SQLite.

mod cdc;
mod connection;
mod dead;
mod history;
mod inbox;
mod leases;
mod queue;
mod schema;
mod status;
mod upkeep;

pub(crate) use connection::Sqlite;

impl super::Database for Sqlite {}
