//! Events that the destination has rejected, or that are stuck.

use async_trait::async_trait;
use outbox_runtime::__private::EVENT_COLUMNS;
use outbox_runtime::EventId;
use serde::Serialize;

use super::script::{Job, Runner, fill, list, quoted};
use crate::database::sql;
use crate::error::Error;
use crate::record::Record;

/// A parked event.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeadEvent {
    /// The event's id.
    pub id: EventId,
    /// Its aggregate.
    pub aggregate: String,
    /// Its partition key.
    pub key: String,
    /// Its name.
    #[serde(rename = "type")]
    pub event_type: String,
    /// Its version.
    pub version: u32,
    /// The broker's answer.
    pub error: String,
    /// When it was parked, as RFC 3339.
    pub parked_at: String,
    /// How many events of its key have been set aside behind it.
    pub waiting: u64,
}

/// Which events a call applies to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Selection {
    /// Every parked one.
    All,
    /// These. An id that is not parked is an error, and nothing is changed. A discard takes pending events too.
    Ids(Vec<EventId>),
}

#[async_trait]
pub(crate) trait Dead {
    /// Oldest first.
    async fn dead(&self, selection: &Selection, limit: u32) -> Result<Vec<DeadEvent>, Error>;

    async fn count_dead(&self, selection: &Selection) -> Result<u64, Error>;

    async fn dead_ids(&self, selection: &Selection) -> Result<Vec<EventId>, Error>;

    async fn dead_payload(&self, id: EventId) -> Result<Option<String>, Error>;

    /// Queues them and those that wait behind them, in their old places. Gives how many were parked.
    async fn retry(&self, selection: &Selection) -> Result<u64, Error>;

    /// Every event in the outbox that has one of these ids.
    async fn undelivered(&self, ids: &[EventId]) -> Result<Vec<Undelivered>, Error>;

    /// Moves these events, or else every parked one, to `outbox_discarded`, and lets their keys go on. Gives their
    /// number.
    async fn discard(&self, events: Option<&[Undelivered]>, reason: &str) -> Result<u64, Error>;
}

#[derive(Clone, Copy)]
pub(crate) struct Undelivered {
    pub id: EventId,
    pub seq: i64,
    pub is_parked: bool,
}

impl DeadEvent {
    fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            id: row.parse(0)?,
            aggregate: row.parse(1)?,
            key: row.parse(2)?,
            event_type: row.parse(3)?,
            version: row.parse(4)?,
            error: row.parse(5)?,
            parked_at: row.time(6),
            waiting: row.parse(7)?,
        })
    }
}

impl Undelivered {
    fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            id: row.parse(0)?,
            seq: row.parse(1)?,
            is_parked: row.flag(2),
        })
    }
}

#[async_trait]
impl<D: Runner> Dead for D {
    async fn dead(&self, selection: &Selection, limit: u32) -> Result<Vec<DeadEvent>, Error> {
        let dead = fill!(
            D::sql(sql::DEAD),
            selected = selected::<D>(selection),
            limit,
            parked_at = D::time("p.parked_at")
        );
        self.all(Job::Survey, &dead, DeadEvent::read).await
    }

    async fn count_dead(&self, selection: &Selection) -> Result<u64, Error> {
        self.one(
            Job::Survey,
            &fill!(D::sql(sql::COUNT_DEAD), selected = selected::<D>(selection)),
        )
        .await?
        .parse(0)
    }

    async fn dead_ids(&self, selection: &Selection) -> Result<Vec<EventId>, Error> {
        self.all(
            Job::Survey,
            &fill!(D::sql(sql::DEAD_IDS), selected = selected::<D>(selection)),
            |row| row.parse(0),
        )
        .await
    }

    async fn dead_payload(&self, id: EventId) -> Result<Option<String>, Error> {
        let payload = fill!(
            D::sql(sql::DEAD_PAYLOAD),
            selected = selected::<D>(&Selection::Ids(vec![id]))
        );
        self.run(Job::Survey, &payload)
            .await?
            .first()
            .map(|row| row.parse(0))
            .transpose()
    }

    async fn retry(&self, selection: &Selection) -> Result<u64, Error> {
        let retry = fill!(D::sql(sql::RETRY), selected = selected::<D>(selection));
        self.one(
            Job::Bulk,
            &[D::sql(sql::LOCK_PARKED), &retry, D::sql(sql::RELEASE)].concat(),
        )
        .await?
        .parse(0)
    }

    async fn undelivered(&self, ids: &[EventId]) -> Result<Vec<Undelivered>, Error> {
        self.all(
            Job::Survey,
            &fill!(D::sql(sql::UNDELIVERED), ids = quoted(ids)),
            Undelivered::read,
        )
        .await
    }

    async fn discard(&self, events: Option<&[Undelivered]>, reason: &str) -> Result<u64, Error> {
        let selected = match events {
            // No event has 0, and a list must not be empty.
            Some(events) => fill!(
                D::sql(sql::IS_AMONG),
                seqs = list(events.iter().map(|event| event.seq).chain([0])),
                ids = quoted(events.iter().map(|event| event.id)),
            ),
            None => D::sql(sql::IS_PARKED).to_owned(),
        };
        let discard = fill!(
            D::sql(sql::DISCARD),
            selected,
            reason = D::text(reason),
            EVENT_COLUMNS
        );
        self.one(
            Job::Bulk,
            &[D::sql(sql::LOCK_PARKED), &discard, D::sql(sql::RELEASE)].concat(),
        )
        .await?
        .parse(0)
    }
}

/// A condition on `outbox_parked`.
fn selected<D: Runner>(selection: &Selection) -> String {
    match selection {
        Selection::All => D::sql(sql::IS_DEAD).to_owned(),
        Selection::Ids(ids) => fill!(D::sql(sql::IS_DEAD_WITH_ID), ids = quoted(ids)),
    }
}
