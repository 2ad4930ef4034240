//! Whether some build can read all that the database holds.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use outbox_broker::error::printable;
use outbox_runtime::EventId;
use serde::Serialize;

use crate::database::history::{Published, Table, Walk};
use crate::database::schema::Presence;
use crate::error::Error;
use crate::outbox::Outbox;

/// One version of an event that the database holds, or that a relay has delivered.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct StoredVersion {
    /// The event's name.
    #[serde(rename = "type")]
    pub event_type: String,
    /// Its version.
    pub version: u32,
    /// How many wait for their time.
    pub scheduled: u64,
    /// How many are in the outbox.
    pub undelivered: u64,
    /// How many copies are kept for a replay.
    pub retained: u64,
    /// How many are in the event store.
    pub stored: u64,
    /// How many a consumer in this database has stored, and not handled yet.
    pub parked: u64,
    /// When a relay last delivered one, as RFC 3339, to within 10 seconds. The broker may still hold it.
    pub last_published_at: Option<String>,
    /// Those of these counts that could not be read.
    pub unreadable: Option<Unreadable>,
}

/// The events of one version that a reader has refused.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Unreadable {
    /// How many there are.
    pub count: u64,
    /// The first of them.
    pub id: EventId,
    /// Why it was refused.
    pub reason: String,
}

type Counter = fn(&mut StoredVersion) -> &mut u64;

impl Outbox {
    /// Gives `read` the type, version and payload of every scheduled, undelivered, retained, event-sourced and parked event, and sums up
    /// its answers. To try your own code, pass `|name, version, json| MyEvents::decode(name, version, json).map(drop)`.
    pub async fn verify<E: Display>(
        &self,
        mut read: impl FnMut(&str, u32, &[u8]) -> Result<(), E>,
    ) -> Result<Vec<StoredVersion>, Error> {
        self.check_version().await?;
        let mut versions = BTreeMap::<(String, u32), StoredVersion>::new();
        let tables: [(_, Counter); 4] = [
            (Table::Scheduled, |found| &mut found.scheduled),
            (Table::Outbox, |found| &mut found.undelivered),
            (Table::Retained, |found| &mut found.retained),
            (Table::Events, |found| &mut found.stored),
        ];
        let mut count = |counter: Counter, id, event_type: &str, version, payload: &[u8]| {
            let found = versions
                .entry((event_type.to_owned(), version))
                .or_default();
            *counter(found) += 1;
            if let Err(reason) = read(event_type, version, payload) {
                let first = || Unreadable {
                    count: 0,
                    id,
                    reason: printable(&reason.to_string()),
                };
                found.unreadable.get_or_insert_with(first).count += 1;
            }
        };
        let lacks_first = self.database.scheduled_table().await? == Presence::Missing;
        for (table, counter) in tables.into_iter().skip(lacks_first.into()) {
            let mut walk = Walk::new(table, Vec::new());
            while let Some(events) = walk.next(&*self.database, 0, &Arc::default()).await? {
                for event in events {
                    count(
                        counter,
                        event.id(),
                        event.event_type(),
                        event.version(),
                        event.payload(),
                    );
                }
            }
        }
        let mut after = (self.database.inbox_tables().await? != Presence::Missing).then_some(0);
        while let Some(seq) = after {
            let events = self.database.stored_events(seq).await?;
            for event in &events {
                count(
                    |found| &mut found.parked,
                    event.id,
                    &event.event_type,
                    event.version,
                    &event.payload,
                );
            }
            after = events.last().map(|last| last.seq);
        }
        for Published {
            event_type,
            version,
            at,
        } in self.database.published().await?
        {
            versions
                .entry((event_type, version))
                .or_default()
                .last_published_at = Some(at);
        }
        Ok(versions
            .into_iter()
            .map(|((event_type, version), found)| StoredVersion {
                event_type,
                version,
                ..found
            })
            .collect())
    }
}
