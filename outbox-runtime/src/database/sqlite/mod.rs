//! SQLite.

mod enqueue;
mod inbox;
pub(crate) mod migrations;
mod projections;
mod scheduled;
mod testing;

pub(crate) struct Sqlite;
