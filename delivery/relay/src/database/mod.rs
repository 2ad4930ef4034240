//! What the relay needs of a database, as typed operations. The SQL is in `queries/`, and each database's folder holds
//! only the steps that differ there.
//!
//! Each operation is one script, sent at once and run as one transaction. So a frozen relay holds no lock, and nothing
//! outlives the transaction behind PgBouncer. A script takes no parameters: numbers are formatted, and text is written
//! in hex.

pub(crate) mod adoption;
pub(crate) mod cdc;
pub(crate) mod confirmed;
mod connections;
pub(crate) mod dead;
pub(crate) mod find;
pub(crate) mod history;
pub(crate) mod inbox;
pub(crate) mod leases;
#[cfg(feature = "sqlx09-mysql")]
pub(crate) mod mysql;
#[cfg(feature = "sqlx09-postgres")]
pub(crate) mod postgres;
pub(crate) mod queue;
pub(crate) mod scheduled;
pub(crate) mod schema;
mod script;
#[cfg(feature = "sqlx09-sqlite")]
pub(crate) mod sqlite;
pub(crate) mod status;
pub(crate) mod tenants;
pub(crate) mod topics;
pub(crate) mod upkeep;
pub(crate) mod watch;

/// The statements in `queries/`.
#[allow(dead_code, reason = "each is there both for one dialect and for all")]
pub(crate) mod sql {
    outbox_runtime::__private::queries!("src/database/queries");
}

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::error::Error;

/// A database with an outbox in it.
pub(crate) trait Database:
    schema::Schema
    + queue::Queue
    + leases::Leases
    + confirmed::Confirmed
    + dead::Dead
    + inbox::Inboxes
    + upkeep::Upkeep
    + watch::Watch
    + status::Survey
    + history::History
    + scheduled::Scheduled
    + find::Find
    + topics::Topics
    + adoption::Adoption
    + cdc::Cdc
    + Send
    + Sync
{
    /// The schemas beside this one, each with whether it has an outbox.
    fn schemas(&self) -> BoxFuture<'_, Result<Vec<(String, bool)>, Error>>;

    /// The outbox in one of those. All that come from one database share its connections.
    fn in_schema(&self, name: &str) -> Arc<dyn Database>;
}
