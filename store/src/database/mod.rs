//! What the store needs of a database, as typed operations. Each file here states a group of them, and the file of the
//! same name in each database's folder implements it. Only those folders hold SQL.
//!
//! An operation that is one statement, with the same parameters and columns everywhere, is written once: a database gives
//! only its SQL, in the group's `Statements`.

pub(crate) mod applied;
pub(crate) mod checkpoints;
pub(crate) mod commands;
pub(crate) mod events;
mod keys;
mod passed_over;
mod postgres;
pub(crate) mod snapshots;
mod sqlite;
mod statement;

use outbox_runtime::__private::{Driver, PerDialect};

use crate::error::Error;

pub(crate) trait Database:
    events::Events
    + snapshots::Snapshots
    + keys::Keys
    + checkpoints::Checkpoints
    + applied::Applied
    + commands::Commands
    + passed_over::PassedOver
{
}

impl Database for postgres::Postgres<'_> {}
impl Database for sqlite::Sqlite<'_> {}

/// The operations on a connection. A [`Pool`](crate::Pool) is always of a database that has them, but a connection that
/// the caller passes may be of any that the runtime knows: give such a dialect `None`.
pub(crate) fn on<'a>(driver: &'a mut dyn Driver) -> Result<Box<dyn Database + 'a>, Error> {
    type Open<'a> = fn(&'a mut dyn Driver) -> Box<dyn Database + 'a>;
    let all = PerDialect::<Option<Open<'a>>> {
        postgres: Some(|driver| Box::new(postgres::Postgres(driver))),
        sqlite: Some(|driver| Box::new(sqlite::Sqlite(driver))),
        mysql: None,
    };
    let unsupported = || {
        outbox_runtime::DatabaseError::new(
            None,
            "it needs PostgreSQL or SQLite: pass a connection to one of those",
        )
    };
    Ok(all.choose(driver.dialect()).ok_or_else(unsupported)?(
        driver,
    ))
}
