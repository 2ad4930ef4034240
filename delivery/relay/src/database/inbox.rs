//! What the consumers on this database have taken from their brokers, and not handled.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::EventId;
use serde::Serialize;

use outbox_runtime::__private::inbox_sql;

use super::dead::Selection;
use super::schema::Presence;
use super::script::{Job, Runner, fill, list, quoted};
use crate::database::sql;
use crate::error::Error;
use crate::record::Record;

/// What one consumer has stored and not handled.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ConsumerBacklog {
    /// Its handler's `NAME`.
    pub name: String,
    /// Events that hold their key: for a retry, an operator or a newer build.
    pub parked: u64,
    /// Events that are stored behind those, or are about to be handled.
    pub waiting: u64,
    /// How long the oldest of all these has been stored.
    pub oldest_age_seconds: f64,
    /// The types outside its set that it has met.
    pub skipped: Vec<ConsumerType>,
    /// Why it has stopped, until `outbox inbox accept-gap`.
    pub gaps: Vec<String>,
}

/// A type of event that a consumer reads, or has skipped.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ConsumerType {
    #[serde(skip)]
    pub(crate) consumer: String,
    /// The event's aggregate.
    pub aggregate: String,
    /// The event's name.
    #[serde(rename = "type")]
    pub event_type: String,
    /// How many were skipped.
    pub count: u64,
    /// How long its claims are kept, if it is read.
    #[serde(skip)]
    pub(crate) kept_for: Option<Duration>,
}

/// An event that a consumer has stored, for `verify`.
pub(crate) struct StoredEvent {
    pub seq: i64,
    pub id: EventId,
    pub event_type: String,
    pub version: u32,
    pub payload: Vec<u8>,
}

/// An event that holds its key. A message that is no event has an empty type, aggregate and key.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize)]
pub struct InboxEvent {
    pub consumer: String,
    pub id: EventId,
    pub aggregate: String,
    pub key: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub version: u64,
    pub state: String,
    pub attempts: u32,
    pub error: String,
    pub parked_at: String,
    pub age_seconds: f64,
    pub waiting: u64,
}

/// A stored message as it has arrived.
#[doc(hidden)]
pub struct InboxContent {
    pub headers: Vec<(String, String)>,
    pub payload: Vec<u8>,
}

/// A selection takes only events that hold their key.
#[async_trait]
pub(crate) trait Inboxes {
    async fn inbox_tables(&self) -> Result<Presence, Error>;

    /// Those that have anything stored.
    async fn consumers(&self) -> Result<Vec<ConsumerBacklog>, Error>;

    async fn consumer_types(&self) -> Result<Vec<ConsumerType>, Error>;

    /// Each with its consumer.
    async fn gaps(&self) -> Result<Vec<(String, String)>, Error>;

    /// Has the consumer read on from the oldest message, wherever it has stopped.
    async fn accept_gaps(&self, consumer: &str) -> Result<(), Error>;

    /// Those of the events that it has claimed.
    async fn claimed(&self, consumer: &str, ids: &[EventId]) -> Result<HashSet<EventId>, Error>;

    /// A few of all consumers' stored events, in order.
    async fn stored_events(&self, after: i64) -> Result<Vec<StoredEvent>, Error>;

    /// Whether any table has a trace of it.
    async fn has_consumer(&self, consumer: &str) -> Result<bool, Error>;

    /// Oldest first.
    async fn inbox_events(
        &self,
        consumer: &str,
        selection: &Selection,
        limit: u32,
    ) -> Result<Vec<InboxEvent>, Error>;

    async fn inbox_ids(&self, consumer: &str, selection: &Selection)
    -> Result<Vec<EventId>, Error>;

    async fn inbox_content(
        &self,
        consumer: &str,
        id: EventId,
    ) -> Result<Option<InboxContent>, Error>;

    /// Makes them due, with all their attempts. Gives their number.
    async fn inbox_retry(&self, consumer: &str, selection: &Selection) -> Result<u64, Error>;

    /// Renews their claims, and moves them to `outbox_inbox_discarded`. Gives their number, without any that a handler
    /// has finished meanwhile.
    async fn inbox_discard(
        &self,
        consumer: &str,
        selection: &Selection,
        reason: &str,
    ) -> Result<u64, Error>;
}

impl ConsumerBacklog {
    pub(crate) fn empty(name: String) -> Self {
        Self {
            name,
            parked: 0,
            waiting: 0,
            oldest_age_seconds: 0.0,
            skipped: Vec::new(),
            gaps: Vec::new(),
        }
    }

    fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            parked: row.parse(1)?,
            waiting: row.parse(2)?,
            oldest_age_seconds: row.parse::<f64>(3)?.max(0.0),
            ..Self::empty(row.parse(0)?)
        })
    }
}

impl InboxEvent {
    fn read(consumer: &str, row: &Record) -> Result<Self, Error> {
        let text = |column| unhex(row, column).map(|bytes| String::from_utf8_lossy(&bytes).into());
        Ok(Self {
            consumer: consumer.to_owned(),
            id: row.parse(0)?,
            aggregate: row.parse(1)?,
            key: text(2)?,
            event_type: row.parse(3)?,
            version: row.parse(4)?,
            state: row.parse(5)?,
            attempts: row.parse(6)?,
            error: text(7)?,
            parked_at: row.time(8),
            age_seconds: row.parse::<f64>(9)?.max(0.0),
            waiting: row.parse(10)?,
        })
    }
}

impl InboxContent {
    fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            headers: serde_json::from_slice(&unhex(row, 0)?).map_err(|_| {
                Error::database("an event's stored headers have an unexpected form")
            })?,
            payload: unhex(row, 1)?,
        })
    }
}

fn unhex(row: &Record, column: usize) -> Result<Vec<u8>, Error> {
    hex::decode(row.bytes(column)).map_err(Error::database)
}

#[async_trait]
impl<D: Runner> Inboxes for D {
    async fn inbox_tables(&self) -> Result<Presence, Error> {
        Ok(Presence::read(
            &self.run(Job::Read, D::sql(sql::INBOX_TABLES)).await?,
        ))
    }

    async fn consumers(&self) -> Result<Vec<ConsumerBacklog>, Error> {
        self.all(
            Job::Survey,
            D::sql(inbox_sql::CONSUMERS),
            ConsumerBacklog::read,
        )
        .await
    }

    async fn consumer_types(&self) -> Result<Vec<ConsumerType>, Error> {
        let read = |row: &Record| {
            Ok(ConsumerType {
                consumer: row.parse(0)?,
                aggregate: row.parse(1)?,
                event_type: row.parse(2)?,
                count: row.parse(3)?,
                kept_for: (row.bytes(4) == b"read").then_some(Duration::from_secs(row.parse(5)?)),
            })
        };
        let types = D::sql(inbox_sql::CONSUMER_TYPES);
        self.all(Job::Survey, types, read).await
    }

    async fn gaps(&self) -> Result<Vec<(String, String)>, Error> {
        let gaps = D::sql(inbox_sql::GAPS);
        self.all(Job::Survey, gaps, |row| Ok((row.parse(0)?, row.parse(1)?)))
            .await
    }

    async fn accept_gaps(&self, consumer: &str) -> Result<(), Error> {
        let accept = D::sql(inbox_sql::ACCEPT_GAPS);
        self.run(Job::Bulk, &fill!(accept, consumer = D::text(consumer)))
            .await
            .map(drop)
    }

    async fn claimed(&self, consumer: &str, ids: &[EventId]) -> Result<HashSet<EventId>, Error> {
        let ids = list(ids.iter().map(|id| format!("'{id}'")));
        let claimed = fill!(
            D::sql(inbox_sql::CLAIMED),
            consumer = D::text(consumer),
            ids
        );
        Ok(self
            .all(Job::Walk, &claimed, |row| row.parse(0))
            .await?
            .into_iter()
            .collect())
    }

    async fn stored_events(&self, after: i64) -> Result<Vec<StoredEvent>, Error> {
        let read = |row: &Record| {
            Ok(StoredEvent {
                seq: row.parse(0)?,
                id: row.parse(1)?,
                event_type: row.parse(2)?,
                version: row.parse(3)?,
                payload: unhex(row, 4)?,
            })
        };
        self.all(
            Job::Survey,
            &fill!(D::sql(inbox_sql::STORED_EVENTS), after),
            read,
        )
        .await
    }

    async fn has_consumer(&self, consumer: &str) -> Result<bool, Error> {
        self.any(
            Job::Walk,
            &fill!(
                D::sql(inbox_sql::HAS_CONSUMER),
                consumer = D::text(consumer)
            ),
        )
        .await
    }

    async fn inbox_events(
        &self,
        consumer: &str,
        selection: &Selection,
        limit: u32,
    ) -> Result<Vec<InboxEvent>, Error> {
        let events = fill!(
            D::sql(inbox_sql::INBOX_EVENTS),
            selected = selected::<D>(consumer, selection),
            limit
        );
        let rows = self.run(Job::Survey, &events).await?;
        rows.iter()
            .map(|row| InboxEvent::read(consumer, row))
            .collect()
    }

    async fn inbox_ids(
        &self,
        consumer: &str,
        selection: &Selection,
    ) -> Result<Vec<EventId>, Error> {
        let ids = fill!(
            D::sql(inbox_sql::INBOX_IDS),
            selected = selected::<D>(consumer, selection)
        );
        self.all(Job::Survey, &ids, |row| row.parse(0)).await
    }

    async fn inbox_content(
        &self,
        consumer: &str,
        id: EventId,
    ) -> Result<Option<InboxContent>, Error> {
        let content = fill!(
            D::sql(inbox_sql::INBOX_CONTENT),
            selected = selected::<D>(consumer, &Selection::Ids(vec![id]))
        );
        Ok(self
            .all(Job::Survey, &content, InboxContent::read)
            .await?
            .pop())
    }

    async fn inbox_retry(&self, consumer: &str, selection: &Selection) -> Result<u64, Error> {
        let retry = fill!(
            D::sql(inbox_sql::INBOX_RETRY),
            selected = selected::<D>(consumer, selection)
        );
        self.one(Job::Bulk, &retry).await?.parse(0)
    }

    async fn inbox_discard(
        &self,
        consumer: &str,
        selection: &Selection,
        reason: &str,
    ) -> Result<u64, Error> {
        let discard = fill!(
            D::sql(inbox_sql::INBOX_DISCARD),
            selected = selected::<D>(consumer, selection),
            reason = D::text(reason)
        );
        self.one(Job::Bulk, &discard).await?.parse(0)
    }
}

/// A condition on `outbox_inbox_parked`.
fn selected<D: Runner>(consumer: &str, selection: &Selection) -> String {
    let holds_key = fill!(D::sql(inbox_sql::HOLDS_KEY), consumer = D::text(consumer));
    match selection {
        Selection::All => holds_key,
        Selection::Ids(ids) => fill!(
            D::sql(inbox_sql::HOLDS_KEY_WITH_ID),
            holds_key,
            ids = quoted(ids)
        ),
    }
}
