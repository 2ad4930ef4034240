//! Reading every event of a table, a few megabytes at a time.

use std::sync::Arc;

use async_trait::async_trait;
use outbox_runtime::EventId;

use super::queue::message;
use super::script::{Job, Runner, fill};
use crate::database::sql;
use crate::error::Error;
use crate::message::{Load, Message, Naming, Receipt};
use crate::record::Record;

/// A page ends with the event that takes its payloads and headers to this size.
const PAGE: Load = Load {
    events: 500,
    bytes: 4 << 20,
};

#[async_trait]
pub(crate) trait History {
    /// The next page of a walk, in the order of its table's key. It leaves out the event store's own notices.
    async fn page(&self, walk: &Walk) -> Result<Vec<Record>, Error>;

    /// The highest position in `outbox_retained`, or 0.
    async fn last_retained(&self) -> Result<i64, Error>;

    async fn count_retained(&self, filter: &[Condition]) -> Result<u64, Error>;

    /// Each type and version that a relay has delivered.
    async fn published(&self) -> Result<Vec<Published>, Error>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Table {
    Outbox,
    Scheduled,
    Retained,
    /// The event store.
    Events,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// It occurred at or after this time, in RFC 3339.
    Since(String),
    Before(String),
    Id(EventId),
    Type(String),
    Aggregate(String),
    Key(String),
    /// For retained events.
    DeliveredSince(String),
    /// For retained events.
    PositionAtMost(i64),
}

pub(crate) struct Published {
    pub event_type: String,
    pub version: u32,
    /// As RFC 3339.
    pub at: String,
}

/// Where the reading of a table has come to.
pub(crate) struct Walk {
    pub(super) table: Table,
    pub(super) filter: Vec<Condition>,
    /// The last event read.
    pub(super) after: Option<Message>,
    /// Measuring an event reads it, so the number that a page is chosen from follows the last page.
    pub(super) limit: Load,
}

impl Walk {
    pub fn new(table: Table, filter: Vec<Condition>) -> Self {
        Self {
            table,
            filter,
            after: None,
            limit: Load { events: 8, ..PAGE },
        }
    }

    /// An event's position is its `seq`, its position or its stream's version, depending on the table. Its `seq` is the
    /// one given.
    pub async fn next(
        &mut self,
        database: &(impl History + ?Sized),
        seq: i64,
        naming: &Arc<Naming>,
    ) -> Result<Option<Vec<Message>>, Error> {
        let read = |row: &Record| {
            message(
                Receipt {
                    position: row.parse(0)?,
                    seq,
                    partition: 0,
                    id: None,
                    xid: None,
                    scan: None,
                },
                row,
                1,
                naming,
            )
        };
        let messages = database
            .page(self)
            .await?
            .into_iter()
            .map(|row| read(&row))
            .collect::<Result<Vec<_>, _>>()?;
        let Some(last) = messages.last() else {
            return Ok(None);
        };
        self.after = Some(last.clone());
        let bytes: usize = messages.iter().map(Message::weight).sum();
        let most = PAGE.events.min(2 * self.limit.events);
        self.limit.events = (messages.len() * PAGE.bytes / bytes).clamp(1, most);
        Ok(Some(messages))
    }
}

impl Published {
    fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            event_type: row.parse(0)?,
            version: row.parse(1)?,
            at: row.time(2),
        })
    }
}

#[async_trait]
impl<D: Runner> History for D {
    async fn page(&self, walk: &Walk) -> Result<Vec<Record>, Error> {
        let (table, number) = match walk.table {
            Table::Outbox => ("outbox", "seq"),
            Table::Scheduled => ("outbox_scheduled", "seq"),
            Table::Retained => ("outbox_retained", "position"),
            Table::Events if !D::HAS_STORE => return Ok(Vec::new()),
            Table::Events => ("outbox_events", "stream_version"),
        };
        let by_stream = walk.table == Table::Events;
        let key = if by_stream {
            "aggregatetype, aggregateid, stream_version"
        } else {
            number
        };
        let after = walk.after.iter().map(|last| match last.position() {
            version if by_stream => format!(
                "({key}) > ({}, {}, {version})",
                D::text(last.aggregate()),
                D::text(last.key())
            ),
            position => format!("{key} > {position}"),
        });
        let page = fill!(
            D::sql(sql::PAGE),
            table,
            key,
            number,
            columns = D::event_columns(),
            condition = all_of(after.chain(walk.filter.iter().map(condition::<D>))),
            events = walk.limit.events,
            bytes = walk.limit.bytes,
        );
        self.run(Job::Walk, &page).await
    }

    async fn last_retained(&self) -> Result<i64, Error> {
        self.one(Job::Read, D::sql(sql::LAST_RETAINED))
            .await?
            .parse(0)
    }

    async fn count_retained(&self, filter: &[Condition]) -> Result<u64, Error> {
        self.one(
            Job::Bulk,
            &fill!(
                D::sql(sql::COUNT_RETAINED),
                condition = all_of(filter.iter().map(condition::<D>))
            ),
        )
        .await?
        .parse(0)
    }

    async fn published(&self) -> Result<Vec<Published>, Error> {
        self.all(Job::Survey, D::sql(sql::PUBLISHED), Published::read)
            .await
    }
}

pub(super) fn all_of(conditions: impl Iterator<Item = String>) -> String {
    conditions.fold("aggregatetype <> '$shredded'".to_owned(), |all, one| {
        format!("{all} AND {one}")
    })
}

pub(super) fn condition<D: Runner>(condition: &Condition) -> String {
    match condition {
        Condition::Since(time) => fill!(D::sql(sql::OCCURRED_SINCE), time),
        Condition::DeliveredSince(time) => fill!(D::sql(sql::OCCURRED_SINCE), time)
            .replace("occurred_at", "coalesce(delivered_at, occurred_at)"),
        Condition::Before(time) => fill!(D::sql(sql::OCCURRED_BEFORE), time),
        Condition::Id(id) => fill!(D::sql(sql::HAS_ID), column = "id", id),
        Condition::Type(name) => format!("type = {}", D::text(name)),
        Condition::Aggregate(name) => format!("aggregatetype = {}", D::text(name)),
        Condition::Key(key) => format!("aggregateid = {}", D::text(key)),
        Condition::PositionAtMost(last) => format!("position <= {last}"),
    }
}
