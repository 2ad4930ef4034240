//! Events that the broker has rejected or that are stuck, and what an operator can do with them.

use std::collections::HashMap;

use outbox_runtime::EventId;
use serde::Serialize;

use crate::database::{EVENT_COLUMNS, Job, is_held_back, list};
use crate::error::printable;
use crate::queue::LOCK_PARKED;
use crate::{Error, Outbox};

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

impl Selection {
    /// A condition on `outbox_parked`.
    fn condition(&self) -> String {
        match self {
            Self::All => "reason IS NOT NULL".to_owned(),
            Self::Ids(ids) => format!(
                "reason IS NOT NULL AND (SELECT lower(CAST(id AS text)) FROM outbox e WHERE e.seq = outbox_parked.seq) \
                 IN ({})",
                quoted(ids)
            ),
        }
    }
}

impl Outbox {
    /// Up to `limit` parked events, oldest first.
    pub async fn dead(&self, selection: &Selection, limit: u32) -> Result<Vec<DeadEvent>, Error> {
        self.count_dead(selection).await?;
        let sql = format!(
            "SELECT o.id, o.aggregatetype, o.aggregateid, o.type, o.version, p.reason, {parked_at}, \
             CASE WHEN p.blocks_key THEN coalesce(w.events, 0) ELSE 0 END \
             FROM (SELECT * FROM outbox_parked WHERE {selected} ORDER BY position LIMIT {limit}) AS p \
             JOIN outbox o ON o.seq = p.seq \
             LEFT JOIN (SELECT aggregatetype, aggregateid, count(*) AS events FROM outbox_parked WHERE reason IS NULL \
                        GROUP BY 1, 2) AS w ON w.aggregatetype = p.aggregatetype AND w.aggregateid = p.aggregateid \
             ORDER BY p.position",
            parked_at = self.0.time("p.parked_at"),
            selected = selection.condition(),
        );
        let rows = self.run(Job::Survey, sql).await?;
        let events = rows.iter().map(|row| {
            Ok(DeadEvent {
                id: row.parse(0)?,
                aggregate: row.parse(1)?,
                key: row.parse(2)?,
                event_type: row.parse(3)?,
                version: row.parse(4)?,
                error: row.parse(5)?,
                parked_at: row.time(6),
                waiting: row.parse(7)?,
            })
        });
        events.collect()
    }

    /// How many parked events there are in the selection, which is what [`retry`](Self::retry) would act on.
    pub async fn count_dead(&self, selection: &Selection) -> Result<u64, Error> {
        self.check_version().await?;
        if let Selection::Ids(ids) = selection {
            let parked = format!("SELECT seq FROM outbox_parked WHERE {}", selection.condition());
            let found = self.run(Job::Survey, format!("SELECT id FROM outbox WHERE seq IN ({parked})")).await?;
            let found = found.iter().map(|row| row.parse(0)).collect::<Result<Vec<EventId>, _>>()?;
            if let Some(&id) = ids.iter().find(|id| !found.contains(id)) {
                return Err(Error::NotParked { id });
            }
        }
        self.one(Job::Survey, count(selection)).await?.parse(0)
    }

    /// The payload of a parked event.
    pub async fn dead_payload(&self, id: EventId) -> Result<String, Error> {
        let parked = Selection::Ids(vec![id]).condition();
        let sql = format!("SELECT payload FROM outbox WHERE seq IN (SELECT seq FROM outbox_parked WHERE {parked})");
        self.check_version().await?;
        self.run(Job::Survey, sql).await?.first().ok_or(Error::NotParked { id })?.parse(0)
    }

    /// Puts parked events back in their places, with those that wait behind them. Gives how many were parked.
    pub async fn retry(&self, selection: &Selection) -> Result<u64, Error> {
        self.count_dead(selection).await?;
        let selected = selection.condition();
        let change = format!("UPDATE outbox_parked SET reason = NULL, blocks_key = FALSE WHERE {selected};");
        self.change_and_release(&count(selection), &change).await
    }

    /// How many events [`discard`](Self::discard) would act on.
    pub async fn count_discardable(&self, selection: &Selection) -> Result<u64, Error> {
        let selected = self.discardable(selection).await?;
        self.one(Job::Survey, format!("SELECT count(*) FROM outbox WHERE {selected}")).await?.parse(0)
    }

    /// Gives up on events, and lets their keys go on. A copy of each stays in `outbox_discarded`, with `reason`.
    ///
    /// An id may name a pending event. A relay that is stuck on its key drops it within seconds, but may deliver it
    /// first if the destination recovers meanwhile.
    pub async fn discard(&self, selection: &Selection, reason: &str) -> Result<u64, Error> {
        let selected = self.discardable(selection).await?;
        // A scan clears away the stamp of a pending event.
        let change = format!(
            "INSERT INTO outbox_discarded ({EVENT_COLUMNS}, error, reason) \
             SELECT {EVENT_COLUMNS}, coalesce(p.reason, 'it was pending'), {reason} \
             FROM outbox LEFT JOIN (SELECT seq, reason, position FROM outbox_parked) AS p USING (seq) \
             WHERE {selected} ORDER BY position, seq; \
             DELETE FROM outbox WHERE {selected}; \
             DELETE FROM outbox_parked WHERE NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = outbox_parked.seq);",
            reason = self.0.text(&printable(reason)),
        );
        self.change_and_release(&format!("SELECT count(*) FROM outbox WHERE {selected}"), &change).await
    }

    /// A condition on `outbox`. Events may share an id, and where one of them is parked, the pending ones are spared.
    async fn discardable(&self, selection: &Selection) -> Result<String, Error> {
        const IS_PARKED: &str = "seq IN (SELECT seq FROM outbox_parked WHERE reason IS NOT NULL)";
        self.check_version().await?;
        let Selection::Ids(ids) = selection else { return Ok(IS_PARKED.to_owned()) };
        let is_named = format!("lower(CAST(id AS text)) IN ({})", quoted(ids));
        let mut found = HashMap::<(EventId, bool), Vec<i64>>::new();
        for row in self.run(Job::Survey, format!("SELECT id, {IS_PARKED}, seq FROM outbox WHERE {is_named}")).await? {
            found.entry((row.parse(0)?, row.flag(1))).or_default().push(row.parse(2)?);
        }
        // No event has 0, and a list must not be empty.
        let mut seqs = vec![0];
        for &id in ids {
            seqs.extend(found.get(&(id, true)).or(found.get(&(id, false))).ok_or(Error::NotParked { id })?);
        }
        Ok(format!("seq IN ({}) AND {is_named}", list(seqs)))
    }

    async fn change_and_release(&self, count: &str, change: &str) -> Result<u64, Error> {
        self.one(Job::Bulk, format!("{LOCK_PARKED} {count}; {change} {}", release(self))).await?.parse(0)
    }
}

/// A list that is never empty.
fn quoted(ids: &[EventId]) -> String {
    list(ids.iter().map(|id| format!("'{id}'")).chain(["''".to_owned()]))
}

fn count(selection: &Selection) -> String {
    format!("SELECT count(*) FROM outbox_parked WHERE {}", selection.condition())
}

/// Queues the events that nothing holds back any more, and sends every relay's cursor back for them.
pub(crate) fn release(outbox: &Outbox) -> String {
    let free = format!("w.reason IS NULL AND NOT {}", is_held_back("w", "w.position"));
    format!("{} UPDATE outbox_epoch SET epoch = epoch + 1;", outbox.0.requeue(&free))
}
