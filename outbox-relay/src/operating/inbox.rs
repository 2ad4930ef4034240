//! What an operator can do with the events that a consumer has parked.

use std::collections::HashSet;

use outbox_broker::error::printable;
use outbox_runtime::EventId;

use crate::database::dead::Selection;
use crate::database::inbox::{ConsumerBacklog, InboxContent, InboxEvent};
use crate::database::schema::Presence;
use crate::error::Error;
use crate::outbox::Outbox;

/// One consumer's parked events. An id that is not among them is an error, and nothing is changed.
#[doc(hidden)]
pub struct ConsumerInbox<'a> {
    outbox: &'a Outbox,
    consumer: &'a str,
}

impl Outbox {
    /// A name that has left no trace in this database is an error.
    #[doc(hidden)]
    pub async fn inbox<'a>(&'a self, consumer: &'a str) -> Result<ConsumerInbox<'a>, Error> {
        self.check_version().await?;
        if self.database.inbox_tables().await? == Presence::Missing {
            return Err(Error::setting(
                "the consumers' tables",
                "are not in this database: as the owner of the outbox's tables, run `outbox migrate`",
            ));
        }
        if !self.database.has_consumer(consumer).await? {
            return Err(Error::setting(
                format!("the consumer `{}`", printable(consumer)),
                "has taken no event in this database: check its name and the database's URL; `outbox status` names \
                 those that have parked events",
            ));
        }
        Ok(ConsumerInbox {
            outbox: self,
            consumer,
        })
    }

    /// `None` if this role may not see them.
    pub(super) async fn consumers(&self) -> Result<Option<Vec<ConsumerBacklog>>, Error> {
        Ok(match self.database.inbox_tables().await? {
            Presence::Missing => Some(Vec::new()),
            Presence::Unreadable => None,
            Presence::Readable => Some(self.database.consumers().await?),
        })
    }
}

impl ConsumerInbox<'_> {
    /// Oldest first.
    pub async fn events(
        &self,
        selection: &Selection,
        limit: u32,
    ) -> Result<Vec<InboxEvent>, Error> {
        self.outbox
            .database
            .inbox_events(self.consumer, selection, limit)
            .await
    }

    pub async fn count(&self, selection: &Selection) -> Result<u64, Error> {
        let parked = self
            .outbox
            .database
            .inbox_ids(self.consumer, selection)
            .await?;
        let parked: HashSet<_> = parked.into_iter().collect();
        if let Selection::Ids(ids) = selection
            && let Some(&id) = ids.iter().find(|id| !parked.contains(id))
        {
            return Err(self.not_parked(id));
        }
        Ok(parked.len() as u64)
    }

    pub async fn show(&self, id: EventId) -> Result<(InboxEvent, InboxContent), Error> {
        let event = self.events(&Selection::Ids(vec![id]), 1).await?.pop();
        let content = self
            .outbox
            .database
            .inbox_content(self.consumer, id)
            .await?;
        event.zip(content).ok_or_else(|| self.not_parked(id))
    }

    /// It waits for a handler that is at work on one of them, and gives how many were still parked then.
    pub async fn retry(&self, selection: &Selection) -> Result<u64, Error> {
        self.count(selection).await?;
        self.outbox
            .database
            .inbox_retry(self.consumer, selection)
            .await
    }

    /// It waits and counts as [`retry`](Self::retry) does.
    pub async fn discard(&self, selection: &Selection, reason: &str) -> Result<u64, Error> {
        self.count(selection).await?;
        self.outbox
            .database
            .inbox_discard(self.consumer, selection, &printable(reason))
            .await
    }

    fn not_parked(&self, id: EventId) -> Error {
        let consumer = printable(self.consumer);
        Error::setting(
            format!("the consumer `{consumer}`"),
            format!(
                "has no parked event with the id {id}: see `outbox inbox list --consumer {consumer}`"
            ),
        )
    }
}
