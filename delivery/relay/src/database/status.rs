//! The parts of an outbox's status.

use async_trait::async_trait;
use outbox_runtime::__private::ProjectionStatus;
use outbox_runtime::EventId;
use serde::Serialize;

use super::leases::AT_REST;
use super::leases::Leases;
use super::script::{Job, Runner, fill};
use crate::database::sql;
use crate::error::Error;
use crate::identity::Identity;
use crate::record::Record;

/// An event that is neither delivered nor parked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PendingEvent {
    /// What [`Outbox::discard`](crate::Outbox::discard) takes.
    pub id: EventId,
    /// How long it has been in the outbox.
    pub age_seconds: f64,
    /// Its name.
    #[serde(rename = "type")]
    pub event_type: String,
    /// Its aggregate.
    pub aggregate: String,
    /// Its partition key.
    pub key: String,
}

/// The undelivered events of one type and version.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PendingType {
    /// The event's name.
    #[serde(rename = "type")]
    pub event_type: String,
    /// Its version.
    pub version: u32,
    /// How many there are.
    pub count: u64,
}

/// A relay that is running.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LiveRelay {
    /// Its [name](crate::Relay::name).
    pub name: String,
    /// How many of the 64 partitions it holds.
    pub partitions: u32,
    /// Whether it holds none because this tenant's outbox is empty. It takes them again for the next event.
    pub is_resting: bool,
    /// How long ago it renewed its lease.
    pub seen_seconds_ago: f64,
    /// Why its destination is failing, if it is.
    pub error: Option<String>,
    /// Where it delivers. It is empty for a relay that waits, or that is from an earlier release.
    pub destinations: Vec<String>,
}

#[async_trait]
pub(crate) trait Survey {
    async fn pending_types(&self) -> Result<Vec<PendingType>, Error>;

    /// The next event of each of up to 10 keys, from the front of the queue.
    async fn next_events(&self) -> Result<Vec<PendingEvent>, Error>;

    async fn live_relays(&self) -> Result<Vec<LiveRelay>, Error>;

    async fn projections(&self) -> Result<Vec<ProjectionStatus>, Error>;
}

impl PendingEvent {
    fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            id: row.parse(0)?,
            age_seconds: row.parse(1)?,
            event_type: row.parse(2)?,
            aggregate: row.parse(3)?,
            key: row.parse(4)?,
        })
    }
}

impl PendingType {
    fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            event_type: row.parse(0)?,
            version: row.parse(1)?,
            count: row.parse(2)?,
        })
    }
}

impl LiveRelay {
    fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            name: row.parse(0)?,
            partitions: row.parse::<i64>(1)?.count_ones(),
            is_resting: row.flag(5),
            seen_seconds_ago: row.parse(2)?,
            error: row.optional(3),
            destinations: serde_json::from_slice::<Vec<Identity>>(row.bytes(4))
                .into_iter()
                .flatten()
                .map(|one| one.name)
                .collect(),
        })
    }
}

fn projection(row: &Record) -> Result<ProjectionStatus, Error> {
    ProjectionStatus::__from_row(std::array::from_fn(|column| row.text(column).into_owned()))
        .ok_or_else(|| Error::database("a projection's status has an unexpected form"))
}

#[async_trait]
impl<D: Runner> Survey for D {
    async fn pending_types(&self) -> Result<Vec<PendingType>, Error> {
        self.all(Job::Survey, D::sql(sql::PENDING_TYPES), PendingType::read)
            .await
    }

    async fn next_events(&self) -> Result<Vec<PendingEvent>, Error> {
        self.all(Job::Survey, D::sql(sql::NEXT_EVENTS), PendingEvent::read)
            .await
    }

    async fn live_relays(&self) -> Result<Vec<LiveRelay>, Error> {
        let destination = if self.lacks_destinations().await {
            "NULL"
        } else {
            "destination"
        };
        self.all(
            Job::Read,
            &fill!(
                D::sql(sql::LIVE_RELAYS),
                destination,
                at_rest = AT_REST.as_millis()
            ),
            LiveRelay::read,
        )
        .await
    }

    async fn projections(&self) -> Result<Vec<ProjectionStatus>, Error> {
        self.all(
            Job::Survey,
            ProjectionStatus::__query(D::DIALECT),
            projection,
        )
        .await
    }
}
