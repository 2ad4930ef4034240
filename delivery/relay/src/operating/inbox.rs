//! What an operator can do with the events that a consumer has parked.

use std::collections::{BTreeMap, HashSet};

use outbox_broker::error::printable;
use outbox_runtime::__private::is_credential;
use outbox_runtime::EventId;

use crate::database::dead::Selection;
use crate::database::inbox::{ConsumerBacklog, InboxContent, InboxEvent};
use crate::database::schema::Presence;
use crate::error::Error;
use crate::outbox::Outbox;

/// One consumer's parked events. An id that is not among them is an error, and nothing is changed.
#[doc(hidden)]
pub struct ConsumerInbox<'a> {
    pub(super) outbox: &'a Outbox,
    pub(super) consumer: &'a str,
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
                "has taken no event in this database: check its name and the database's URL; `outbox inbox list` names \
                 those that have parked events",
            ));
        }
        Ok(ConsumerInbox {
            outbox: self,
            consumer,
        })
    }

    /// Those that have stored, skipped or missed anything. `None` if this role may not see them.
    #[doc(hidden)]
    pub async fn consumers(&self) -> Result<Option<Vec<ConsumerBacklog>>, Error> {
        let backlogs = match self.database.inbox_tables().await? {
            Presence::Missing => return Ok(Some(Vec::new())),
            Presence::Unreadable => return Ok(None),
            Presence::Readable => self.database.consumers().await?,
        };
        let mut all: BTreeMap<_, _> = backlogs
            .into_iter()
            .map(|one| (one.name.clone(), one))
            .collect();
        let empty = |name: &String| ConsumerBacklog::empty(name.clone());
        let (types, gaps) =
            match tokio::try_join!(self.database.consumer_types(), self.database.gaps()) {
                Err(error) if error.is_about_a_name() => return Ok(None),
                found => found?,
            };
        for skipped in types.into_iter().filter(|one| one.count > 0) {
            all.entry(skipped.consumer.clone())
                .or_insert_with_key(empty)
                .skipped
                .push(skipped);
        }
        for (consumer, gap) in gaps {
            all.entry(consumer).or_insert_with_key(empty).gaps.push(gap);
        }
        Ok(Some(all.into_values().collect()))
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
        let (event, mut content) = event.zip(content).ok_or_else(|| self.not_parked(id))?;
        // An earlier release stored all of a webhook's headers.
        content.headers.retain(|(name, _)| !is_credential(name));
        Ok((event, content))
    }

    /// Has the consumer go on from the oldest message, wherever it has stopped at a gap. It gives those gaps.
    pub async fn accept_gaps(&self) -> Result<Vec<String>, Error> {
        let gaps = self.outbox.database.gaps().await?.into_iter();
        let own: Vec<_> = gaps
            .filter(|(consumer, _)| consumer == self.consumer)
            .map(|(_, gap)| gap)
            .collect();
        if !own.is_empty() {
            self.outbox.database.accept_gaps(self.consumer).await?;
        }
        Ok(own)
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
