//! The work that reads whole tables.

use async_trait::async_trait;

use super::connection::Postgres;
use crate::database::script::{Job, Runner, sql};
use crate::database::upkeep::{Backlog, Upkeep};
use crate::error::Error;

#[async_trait]
impl Upkeep for Postgres {
    async fn backlog(&self) -> Result<Backlog, Error> {
        Backlog::read(&self.one(Job::Survey, sql!("backlog")).await?)
    }

    async fn release_vanished(&self) -> Result<bool, Error> {
        let found = self.any(Job::Read, sql!("has_vanished")).await?;
        if found {
            self.run(
                Job::Bulk,
                &[
                    sql!("lock_parked"),
                    sql!("forget_vanished"),
                    sql!("release"),
                ]
                .concat(),
            )
            .await?;
        }
        Ok(found)
    }

    async fn queue_unstamped(&self) -> Result<bool, Error> {
        let found = self.any(Job::Survey, sql!("has_unstamped")).await?;
        if found {
            self.run(Job::Bulk, &[sql!("lock_parked"), sql!("stamp")].concat())
                .await?;
        }
        Ok(found)
    }

    async fn prune_retained(&self, limit: usize) -> Result<bool, Error> {
        let found = self.any(Job::Read, sql!("has_expired")).await?;
        if found {
            self.run(Job::Write, &sql!("delete_expired", limit)).await?;
        }
        Ok(found)
    }
}
