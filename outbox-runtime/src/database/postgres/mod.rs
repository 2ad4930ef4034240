//! PostgreSQL.

mod enqueue;
mod inbox;
mod migrations;
mod projections;
mod testing;

pub(crate) struct Postgres;
