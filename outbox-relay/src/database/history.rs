//! Reading every event of a table, a few megabytes at a time.

use std::sync::Arc;

use async_trait::async_trait;

use super::queue::message;
use super::record::Record;
use crate::error::Error;
use crate::message::{Load, Message, Naming, Receipt};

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
    Retained,
    /// The event store.
    Events,
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// It occurred at or after this time, in RFC 3339.
    Since(String),
    Before(String),
    Type(String),
    Aggregate(String),
    Key(String),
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
    pub(super) fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            event_type: row.parse(0)?,
            version: row.parse(1)?,
            at: row.time(2),
        })
    }
}
