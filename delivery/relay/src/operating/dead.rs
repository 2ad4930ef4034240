//! What an operator can do with events that the broker has rejected, or that are stuck.

use std::collections::{HashMap, HashSet};

use outbox_broker::error::printable;
use outbox_runtime::EventId;

use crate::database::dead::{DeadEvent, Selection, Undelivered};
use crate::error::Error;
use crate::outbox::Outbox;

impl Outbox {
    /// Up to `limit` parked events, oldest first.
    pub async fn dead(&self, selection: &Selection, limit: u32) -> Result<Vec<DeadEvent>, Error> {
        self.check_parked(selection).await?;
        self.database.dead(selection, limit).await
    }

    /// How many parked events there are in the selection, which is what [`retry`](Self::retry) would act on.
    pub async fn count_dead(&self, selection: &Selection) -> Result<u64, Error> {
        self.check_parked(selection).await?;
        self.database.count_dead(selection).await
    }

    /// The payload of a parked event.
    pub async fn dead_payload(&self, id: EventId) -> Result<String, Error> {
        self.check_version().await?;
        self.database
            .dead_payload(id)
            .await?
            .ok_or(Error::NotParked { id })
    }

    /// Puts parked events back in their places, with those that wait behind them. Gives how many were parked.
    pub async fn retry(&self, selection: &Selection) -> Result<u64, Error> {
        self.check_parked(selection).await?;
        self.database.retry(selection).await
    }

    /// How many events [`discard`](Self::discard) would act on.
    #[doc(hidden)]
    pub async fn count_discardable(&self, selection: &Selection) -> Result<u64, Error> {
        match self.discardable(selection).await? {
            Some(events) => Ok(events.len() as u64),
            None => self.database.count_dead(selection).await,
        }
    }

    /// Gives up on events, and lets their keys go on. A copy of each stays in `outbox_discarded`, with `reason`.
    ///
    /// An id may name a pending event. A relay that is stuck on its key drops it within seconds, but may deliver it
    /// first if the destination recovers meanwhile.
    pub async fn discard(&self, selection: &Selection, reason: &str) -> Result<u64, Error> {
        let events = self.discardable(selection).await?;
        self.database
            .discard(events.as_deref(), &printable(reason))
            .await
    }

    async fn check_parked(&self, selection: &Selection) -> Result<(), Error> {
        self.check_version().await?;
        let Selection::Ids(ids) = selection else {
            return Ok(());
        };
        let parked: HashSet<_> = self
            .database
            .dead_ids(selection)
            .await?
            .into_iter()
            .collect();
        ids.iter()
            .find(|id| !parked.contains(id))
            .map_or(Ok(()), |&id| Err(Error::NotParked { id }))
    }

    /// `None` for every parked event. Events may share an id, and where one of them is parked, the pending ones are
    /// spared.
    async fn discardable(&self, selection: &Selection) -> Result<Option<Vec<Undelivered>>, Error> {
        self.check_version().await?;
        let Selection::Ids(ids) = selection else {
            return Ok(None);
        };
        let mut events = self.database.undelivered(ids).await?;
        let mut has_parked = HashMap::<EventId, bool>::new();
        for event in &events {
            *has_parked.entry(event.id).or_default() |= event.is_parked;
        }
        if let Some(&id) = ids.iter().find(|id| !has_parked.contains_key(id)) {
            return Err(Error::NotParked { id });
        }
        events.retain(|event| event.is_parked || !has_parked[&event.id]);
        Ok(Some(events))
    }
}
