//! The replication slot and the publication of CDC mode.

use async_trait::async_trait;
use serde::Serialize;

use crate::error::Error;

/// The replication slot of CDC mode.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Slot {
    /// Its name in `pg_replication_slots`.
    pub name: String,
    /// Whether a relay reads it. Only an earlier release leaves a slot that none reads.
    pub active: bool,
    /// How much WAL the server keeps for it.
    pub retained_wal_bytes: u64,
}

pub(crate) trait Cdc {
    /// `None` for a database whose log a relay cannot read.
    fn replication(&self) -> Option<&dyn Replication> {
        None
    }

    /// What to tell someone who asks for CDC mode without that.
    fn instead_of_cdc(&self) -> &'static str {
        "needs PostgreSQL: use poll mode"
    }
}

#[async_trait]
pub(crate) trait Replication: Sync {
    async fn setup(&self) -> Result<Setup, Error>;

    /// Fails with the statement to run if the role may not.
    async fn create_publication(&self, setup: &Setup) -> Result<(), Error>;

    async fn drop_publication(&self, setup: &Setup) -> Result<(), Error>;

    async fn drop_slot(&self, setup: &Setup) -> Result<(), Error>;

    /// Makes the publication that all tenants share. Fails with the statement to run if the role may not.
    async fn create_shared_publication(&self) -> Result<(), Error>;

    /// Adds this outbox's queue to it.
    async fn join_shared_publication(&self) -> Result<(), Error>;

    /// The server ends the connection if it hears nothing for the time of `patience`.
    #[cfg(feature = "cdc")]
    async fn connect(&self, patience: std::time::Duration)
    -> Result<Box<dyn WalConnection>, Error>;
}

/// A replication connection.
#[cfg(feature = "cdc")]
#[async_trait]
pub(crate) trait WalConnection: Send {
    /// Streams through a slot that ends with the connection. Making that waits for open transactions. Returns false if
    /// another relay was quicker to take its name.
    async fn start(&mut self, setup: &Setup) -> Result<bool, Error>;

    /// Streams the tenants' shared publication, through a slot that ends with the connection.
    async fn start_shared(&mut self) -> Result<(), Error>;

    /// Gives `None` when the server has ended the stream. A call that is dropped loses nothing.
    async fn receive(&mut self) -> Result<Option<WalMessage>, Error>;

    /// Lets the server recycle the WAL before `position`.
    async fn confirm(&mut self, position: u64, wants_reply: bool) -> Result<(), Error>;
}

#[cfg(feature = "cdc")]
pub(crate) enum WalMessage {
    /// A message of pgoutput.
    Data(bytes::Bytes),
    Keepalive {
        wal_end: u64,
        wants_reply: bool,
    },
}

/// What the server has, and lacks, for CDC.
pub(crate) struct Setup {
    pub slot: String,
    pub publication: String,
    pub tables: String,
    /// What keeps this role on this server from reading the WAL.
    pub obstacle: Option<Error>,
    pub is_published: bool,
    pub existing: Option<Slot>,
}

impl Setup {
    pub fn is_read(&self) -> bool {
        self.existing.as_ref().is_some_and(|slot| slot.active)
    }
}
