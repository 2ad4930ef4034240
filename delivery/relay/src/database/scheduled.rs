//! The events that wait for their time.

use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::__private::EVENT_COLUMNS;
use serde::Serialize;

use super::schema::Presence;
use super::script::{Job, Runner, fill};
use super::watch::times;
use crate::database::sql;
use crate::error::Error;

/// The events that wait for their time.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ScheduledEvents {
    /// How many there are.
    pub count: u64,
    /// How many of them are due. A relay moves those within a second.
    pub due: u64,
    /// When the first is due, as RFC 3339.
    pub next_due_at: Option<String>,
    /// For how long it has been due; 0 if it is not.
    pub overdue_seconds: f64,
}

#[async_trait]
pub(crate) trait Scheduled {
    async fn scheduled_table(&self) -> Result<Presence, Error>;

    /// `None` if no event waits.
    async fn time_until_due(&self) -> Result<Option<Duration>, Error>;

    /// Moves up to `limit` that are due into the outbox, in one transaction, and gives their number.
    async fn enqueue_due(&self, limit: u64) -> Result<u64, Error>;

    async fn scheduled(&self) -> Result<ScheduledEvents, Error>;
}

#[async_trait]
impl<D: Runner> Scheduled for D {
    async fn scheduled_table(&self) -> Result<Presence, Error> {
        Ok(Presence::read(
            &self.run(Job::Read, D::sql(sql::SCHEDULED_TABLE)).await?,
        ))
    }

    async fn time_until_due(&self) -> Result<Option<Duration>, Error> {
        Ok(times(&self.run(Job::Read, D::sql(sql::UNTIL_DUE)).await?)?
            .pop()
            .flatten())
    }

    async fn enqueue_due(&self, limit: u64) -> Result<u64, Error> {
        let script = fill!(D::sql(sql::ENQUEUE_DUE), limit, EVENT_COLUMNS);
        self.one(Job::Write, &script).await?.parse(0)
    }

    async fn scheduled(&self) -> Result<ScheduledEvents, Error> {
        let script = fill!(D::sql(sql::COUNT_SCHEDULED), first = D::time("earliest"));
        let row = self.one(Job::Survey, &script).await?;
        Ok(ScheduledEvents {
            count: row.parse(0)?,
            due: row.parse(1)?,
            next_due_at: (!row.is_null(2)).then(|| row.time(2)),
            overdue_seconds: row.parse::<f64>(3)?.max(0.0),
        })
    }
}
