//! What waits in an outbox, and why.

use outbox_runtime::__private::PROJECTION_STATUSES;
use outbox_runtime::{Dialect, EventId};
use serde::Serialize;

use crate::database::{Job, Record};
use crate::{DeadEvent, Error, Outbox, Selection, Slot};

/// The state of an outbox. As JSON, it is what `outbox status --format json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Undelivered events, without the dead ones.
    pub pending: u64,
    /// Rejected events that wait for an operator.
    pub dead: u64,
    /// How long the oldest undelivered event, dead or not, has been in the outbox; 0 if there is none.
    pub oldest_age_seconds: f64,
    /// The oldest 20 dead events.
    pub parked: Vec<DeadEvent>,
    /// The next event of each of up to 10 keys, from the front of the queue. An event that is stuck ends up here.
    pub next: Vec<PendingEvent>,
    /// The undelivered events, dead or not, by type and version.
    pub types: Vec<PendingType>,
    /// The relays whose lease has not run out.
    pub relays: Vec<LiveRelay>,
    /// The replication slot of CDC mode, if there is one.
    pub slot: Option<Slot>,
    /// The event store's projections.
    pub projections: Vec<ProjectionLag>,
}

/// An event that is neither delivered nor parked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PendingEvent {
    /// What [`Outbox::discard`] takes.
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

/// One version of a projection of the event store.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProjectionLag {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: u32,
    /// Whether it is still taking in history.
    pub building: bool,
    /// About how many events it has yet to look at.
    pub lag: u64,
    /// Why it is stuck, if it is.
    pub error: Option<String>,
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
    /// How long ago it renewed its lease.
    pub seen_seconds_ago: f64,
    /// Why its destination is failing, if it is.
    pub error: Option<String>,
}

impl Outbox {
    pub(crate) async fn projections(&self) -> Result<Vec<ProjectionLag>, Error> {
        let read = |row: &Record| {
            Ok(ProjectionLag {
                name: row.parse(0)?,
                version: row.parse(1)?,
                building: row.flag(2),
                lag: row.parse(3)?,
                error: row.optional(4).filter(|error| !error.is_empty()),
            })
        };
        self.run(Job::Survey, PROJECTION_STATUSES).await?.iter().map(read).collect()
    }

    async fn next_of_each_key(&self) -> Result<Vec<PendingEvent>, Error> {
        let sql = format!(
            "SELECT id, {age}, type, aggregatetype, aggregateid FROM ( \
                 SELECT id, enqueued_at, type, aggregatetype, aggregateid, position, \
                 row_number() OVER (PARTITION BY aggregatetype, aggregateid ORDER BY position) AS place \
                 FROM (SELECT position, seq FROM {queue} AS q \
                       WHERE (SELECT 1 FROM outbox_parked p WHERE p.seq = q.seq) IS NULL \
                       ORDER BY position LIMIT 10000) AS front JOIN outbox USING (seq)) AS placed \
             WHERE place = 1 ORDER BY position LIMIT 10",
            age = self.0.age("enqueued_at"),
            queue = self.0.queue(),
        );
        let read = |row: &Record| {
            let (event_type, aggregate, key) = (row.parse(2)?, row.parse(3)?, row.parse(4)?);
            Ok(PendingEvent { id: row.parse(0)?, age_seconds: row.parse(1)?, event_type, aggregate, key })
        };
        self.run(Job::Survey, sql).await?.iter().map(read).collect()
    }

    /// The outbox's schema, if it is not the first on the search path.
    #[doc(hidden)]
    pub async fn later_schema(&self) -> Result<Option<String>, Error> {
        if self.dialect() != Dialect::Postgres {
            return Ok(None);
        }
        let sql = "SELECT nullif(nspname, current_schema()) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace \
                   WHERE c.oid = 'outbox_migrations'::regclass";
        Ok(self.one(Job::Read, sql).await?.optional(0))
    }

    /// Reads the whole outbox, so it takes longer with a large backlog.
    pub async fn status(&self) -> Result<Status, Error> {
        let parked = self.dead(&Selection::All, 20).await?;
        let backlog = self.backlog().await?;
        let types =
            self.run(Job::Survey, "SELECT type, version, count(*) FROM outbox GROUP BY 1, 2 ORDER BY 1, 2").await?;
        let types = types
            .iter()
            .map(|row| Ok(PendingType { event_type: row.parse(0)?, version: row.parse(1)?, count: row.parse(2)? }));
        let age = self.0.age("renewed_at");
        let relays = format!(
            "SELECT name, partitions, {age}, trouble FROM outbox_relays WHERE abs({age}) * 1000 <= lease_ms ORDER BY id"
        );
        let relays = self.run(Job::Read, relays).await?;
        let relays = relays.iter().map(|row| {
            Ok(LiveRelay {
                name: row.parse(0)?,
                partitions: row.parse::<i64>(1)?.count_ones(),
                seen_seconds_ago: row.parse(2)?,
                error: row.optional(3),
            })
        });
        Ok(Status {
            pending: backlog.pending,
            dead: backlog.dead,
            oldest_age_seconds: backlog.oldest_age.as_secs_f64(),
            parked,
            next: self.next_of_each_key().await?,
            projections: self.projections().await?,
            slot: self.slot().await?,
            types: types.collect::<Result<_, Error>>()?,
            relays: relays.collect::<Result<_, Error>>()?,
        })
    }
}
