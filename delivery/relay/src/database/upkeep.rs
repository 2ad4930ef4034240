//! The work that reads whole tables.

use std::time::Duration;

use async_trait::async_trait;

use super::script::{Job, Runner, fill};
use crate::database::sql;
use crate::error::Error;
use crate::record::Record;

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

#[async_trait]
impl<D: Runner> Upkeep for D {
    async fn backlog(&self) -> Result<Backlog, Error> {
        Backlog::read(&self.one(Job::Survey, D::sql(sql::BACKLOG)).await?)
    }

    async fn release_vanished(&self) -> Result<bool, Error> {
        let found = self.any(Job::Read, D::sql(sql::HAS_VANISHED)).await?;
        if found {
            self.run(
                Job::Bulk,
                &[
                    D::sql(sql::LOCK_PARKED),
                    D::sql(sql::FORGET_VANISHED),
                    D::sql(sql::RELEASE),
                ]
                .concat(),
            )
            .await?;
        }
        Ok(found)
    }

    async fn prune_retained(&self, limit: usize) -> Result<bool, Error> {
        let found = self.any(Job::Read, D::sql(sql::HAS_EXPIRED)).await?;
        if found {
            self.run(Job::Write, &fill!(D::sql(sql::DELETE_EXPIRED), limit))
                .await?;
        }
        Ok(found)
    }
}
