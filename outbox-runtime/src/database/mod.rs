//! What this crate needs of a database, as typed operations. The SQL is in `queries/`, and each database's folder holds
//! only the steps that differ there.

pub(crate) mod enqueue;
pub(crate) mod inbox;
pub(crate) mod migrations;
mod mysql;
mod postgres;
pub(crate) mod scheduled;
pub(crate) mod sqlite;
mod statement;
pub(crate) mod testing;

/// The statements in `queries/`.
#[allow(dead_code, reason = "each is there both for one dialect and for all")]
pub(crate) mod sql {
    outbox_derive::queries!("src/database/queries");
}

/// Every statement on the `outbox_inbox…` tables, also the consumer's and the operator's.
#[allow(missing_docs, reason = "each is described in its file")]
pub mod inbox_sql {
    outbox_derive::queries!("src/database/queries/inbox");
}

use crate::dialect::Dialect;

pub(crate) trait Operations:
    enqueue::Enqueue
    + inbox::Claims
    + migrations::Migrations
    + scheduled::Scheduled
    + testing::Enqueued
    + Sync
{
}

impl Operations for mysql::MySql {}
impl Operations for postgres::Postgres {}
impl Operations for sqlite::Sqlite {}

pub(crate) fn of(dialect: Dialect) -> &'static dyn Operations {
    match dialect {
        Dialect::Postgres => &postgres::Postgres,
        Dialect::Sqlite => &sqlite::Sqlite,
        Dialect::MySql => &mysql::MySql,
    }
}
