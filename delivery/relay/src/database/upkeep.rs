//! The work that reads whole tables.

use std::time::Duration;

use async_trait::async_trait;

use super::record::Record;
use super::script::{Job, Speaks, fill};
use crate::error::Error;

#[async_trait]
pub(crate) trait Upkeep {
    async fn backlog(&self) -> Result<Backlog, Error>;

    /// Frees the keys of parked events that somebody has deleted. Says whether there were any.
    async fn release_vanished(&self) -> Result<bool, Error>;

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
    fn read(row: &Record) -> Result<Self, Error> {
        let (all, dead): (u64, u64) = (row.parse(0)?, row.parse(1)?);
        let oldest_age = Duration::try_from_secs_f64(row.parse(2)?).unwrap_or_default();
        Ok(Self {
            pending: all.saturating_sub(dead),
            dead,
            oldest_age,
        })
    }
}

pub(super) struct Statements {
    pub backlog: &'static str,
    pub delete_expired: &'static str,
    pub forget_vanished: &'static str,
    pub has_expired: &'static str,
    pub has_vanished: &'static str,
    pub lock_parked: &'static str,
    pub release: &'static str,
}

#[async_trait]
impl<D: Speaks<Statements>> Upkeep for D {
    async fn backlog(&self) -> Result<Backlog, Error> {
        Backlog::read(&self.one(Job::Survey, D::SQL.backlog).await?)
    }

    async fn release_vanished(&self) -> Result<bool, Error> {
        let found = self.any(Job::Read, D::SQL.has_vanished).await?;
        if found {
            self.run(
                Job::Bulk,
                &[D::SQL.lock_parked, D::SQL.forget_vanished, D::SQL.release].concat(),
            )
            .await?;
        }
        Ok(found)
    }

    async fn prune_retained(&self, limit: usize) -> Result<bool, Error> {
        let found = self.any(Job::Read, D::SQL.has_expired).await?;
        if found {
            self.run(Job::Write, &fill!(D::SQL.delete_expired, limit))
                .await?;
        }
        Ok(found)
    }
}
