//! PostgreSQL.

mod enqueue;
mod inbox;
mod migrations;
mod projections;
mod scheduled;
mod testing;

pub(crate) struct Postgres;
