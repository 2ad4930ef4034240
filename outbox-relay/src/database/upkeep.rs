//! The work that reads whole tables.

use std::time::Duration;

use async_trait::async_trait;

use super::record::Record;
use crate::error::Error;

#[async_trait]
pub(crate) trait Upkeep {
    async fn backlog(&self) -> Result<Backlog, Error>;

    /// Frees the keys of parked events that somebody has deleted. Says whether there were any.
    async fn release_vanished(&self) -> Result<bool, Error>;

    /// Queues the events that got no position. Says whether there were any.
    async fn queue_unstamped(&self) -> Result<bool, Error>;

    /// Deletes up to `limit` expired copies. Says whether there were any.
    async fn prune_retained(&self, limit: usize) -> Result<bool, Error>;
}

pub(crate) struct Backlog {
    pub pending: u64,
    pub dead: u64,
    pub oldest_age: Duration,
}

impl Backlog {
    /// The row has the number of all events, that of the dead ones, and the oldest one's age in seconds.
    pub(super) fn read(row: &Record) -> Result<Self, Error> {
        let (all, dead): (u64, u64) = (row.parse(0)?, row.parse(1)?);
        let oldest_age = Duration::try_from_secs_f64(row.parse(2)?).unwrap_or_default();
        Ok(Self {
            pending: all.saturating_sub(dead),
            dead,
            oldest_age,
        })
    }
}
