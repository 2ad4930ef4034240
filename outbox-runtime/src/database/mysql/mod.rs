//! MySQL and MariaDB.

mod enqueue;
mod inbox;
mod migrations;
mod projections;
mod testing;

pub(crate) struct MySql;
