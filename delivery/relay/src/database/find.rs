//! Where an event is, in any table.

use async_trait::async_trait;
use outbox_runtime::EventId;
use serde::Serialize;

use outbox_runtime::__private::inbox_sql;

use super::history::{Condition, all_of, condition};
use super::script::{Job, Runner, fill, quoted};
use crate::database::sql;
use crate::error::Error;
use crate::record::Record;

/// Which events to [find](crate::Outbox::find).
#[derive(Clone, Debug)]
#[must_use]
pub struct Search {
    pub(crate) subject: Subject,
    pub(crate) with_payloads: bool,
    pub(crate) limit: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Id(EventId),
    Key {
        key: String,
        aggregate: Option<String>,
    },
}

/// One place where an event is. An event that was delivered may be in several.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FoundEvent {
    /// Its id.
    pub id: EventId,
    /// Where it is.
    pub state: EventState,
    /// Since when, as RFC 3339. For a retained event that is its time of delivery, unless it was kept before migration 5.
    pub since: Option<String>,
    /// When a scheduled event is due, or a retained one expires.
    pub until: Option<String>,
    /// Its name. A claim has only the id.
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    /// Its version.
    pub version: Option<u32>,
    /// Its aggregate.
    pub aggregate: Option<String>,
    /// Its partition key.
    pub key: Option<String>,
    /// The consumer that has it.
    pub consumer: Option<String>,
    /// How many events of its key come first.
    pub ahead: u64,
    /// The first of those.
    pub behind: Option<EventId>,
    /// Whether that one waits for an operator, or for a newer consumer.
    pub is_behind_parked: bool,
    /// Why it was parked or discarded.
    pub reason: Option<String>,
    /// Of an undelivered event, the destinations that are known to have it while another has rejected it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confirmed_by: Vec<String>,
    /// The JSON, if the search asks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<String>,
}

/// Where an event is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventState {
    /// It waits for its time.
    Scheduled,
    /// It waits for a relay, or for earlier events of its key.
    Pending,
    /// The destination has rejected it.
    Parked,
    /// An operator has given up on delivering it.
    Discarded,
    /// It was delivered, and a copy is kept.
    Retained,
    /// A consumer has handled it.
    Claimed,
    /// A consumer has stored it, and tries it when its turn comes.
    ConsumerWaiting,
    /// A consumer has failed on it too often.
    ConsumerParked,
    /// A consumer has stored it for a build that knows its version.
    ConsumerNewer,
    /// An operator has given up on a consumer's handling it.
    ConsumerDiscarded,
}

impl Search {
    /// The event with this id.
    pub fn id(id: EventId) -> Self {
        Self::new(Subject::Id(id))
    }

    /// The events with this partition key, of one aggregate or of any.
    pub fn key(key: impl Into<String>, aggregate: Option<&str>) -> Self {
        Self::new(Subject::Key {
            key: key.into(),
            aggregate: aggregate.map(Into::into),
        })
    }

    /// Gives the payloads too.
    pub fn with_payloads(mut self) -> Self {
        self.with_payloads = true;
        self
    }

    /// The most events from each table: the first that wait, and the last that are over. The default is 50.
    pub fn limit(mut self, events: u32) -> Self {
        self.limit = events;
        self
    }

    fn new(subject: Subject) -> Self {
        Self {
            subject,
            with_payloads: false,
            limit: 50,
        }
    }
}

#[async_trait]
pub(crate) trait Find {
    /// Reads the tables in the order in which an event passes through them, so that one which moves on is not missed.
    async fn find(&self, search: &Search) -> Result<Vec<FoundEvent>, Error>;

    async fn claims(&self, ids: &[EventId]) -> Result<Vec<FoundEvent>, Error>;
}

/// Every row has the state, id, name, version, aggregate, key, since, until, consumer, the number ahead, the first of
/// those and whether it is parked, the reason and the payload. The key and the last two are in hex.
#[async_trait]
impl<D: Runner> Find for D {
    async fn find(&self, search: &Search) -> Result<Vec<FoundEvent>, Error> {
        let [ours, consumers] = match &search.subject {
            Subject::Id(id) => {
                ["id", "event_id"].map(|column| fill!(D::sql(sql::HAS_ID), column, id))
            }
            Subject::Key { key, aggregate } => {
                let aggregate = aggregate
                    .iter()
                    .map(|name| Condition::Aggregate(name.clone()));
                let keys = [
                    condition::<D>(&Condition::Key(key.clone())),
                    fill!(D::sql(sql::HAS_KEY_BYTES), key = hex::encode(key)),
                ];
                keys.map(|key| {
                    all_of(
                        aggregate
                            .clone()
                            .map(|one| condition::<D>(&one))
                            .chain([key]),
                    )
                })
            }
        };
        let limit = search.limit;
        let script = fill!(
            D::sql(sql::FIND),
            ours,
            consumers,
            limit,
            payloads = search.with_payloads
        );
        self.all(Job::Survey, &with_times::<D>(&script), read).await
    }

    async fn claims(&self, ids: &[EventId]) -> Result<Vec<FoundEvent>, Error> {
        let script = fill!(D::sql(inbox_sql::FIND_CLAIMS), ids = quoted(ids));
        self.all(Job::Survey, &with_times::<D>(&script), read).await
    }
}

/// Fills each placeholder that is named like a column of times.
fn with_times<D: Runner>(script: &str) -> String {
    let columns = [
        "claimed_at",
        "delivered_at",
        "discarded_at",
        "due_at",
        "expires_at",
        "parked_at",
        "scheduled_at",
        "since",
    ];
    super::script::substitute(script, &columns.map(|column| (column, D::time(column))))
}

fn read(row: &Record) -> Result<FoundEvent, Error> {
    let time = |column| (!row.is_null(column)).then(|| row.time(column));
    let bytes = |column| {
        let bytes = hex::decode(row.optional(column)?).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let ahead = row.parse(9)?;
    Ok(FoundEvent {
        state: serde_json::from_value(row.text(0).into()).map_err(Error::database)?,
        id: row.parse(1)?,
        event_type: row.optional(2),
        version: row.parse(3).ok(),
        aggregate: row.optional(4),
        key: bytes(5),
        since: time(6),
        until: time(7),
        consumer: row.optional(8),
        ahead,
        behind: row.parse(10).ok().filter(|_| ahead > 0),
        is_behind_parked: ahead > 0 && row.flag(11),
        reason: bytes(12).filter(|reason| !reason.is_empty()),
        confirmed_by: Vec::new(),
        payload: bytes(13),
    })
}
