//! What this crate needs of a database, as typed operations. Each file here states a group of them, and the file of the
//! same name in each database's folder implements it. Only those folders hold SQL.

pub(crate) mod enqueue;
pub(crate) mod inbox;
pub(crate) mod migrations;
mod mysql;
pub(crate) mod postgres;
pub(crate) mod projections;
pub(crate) mod scheduled;
pub(crate) mod sqlite;
mod statement;
pub(crate) mod testing;

use crate::dialect::Dialect;

pub(crate) trait Operations:
    enqueue::Enqueue
    + inbox::Claims
    + migrations::Migrations
    + projections::Projections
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
