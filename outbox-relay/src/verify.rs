//! Whether some build can read all that the database holds.

use std::collections::BTreeMap;
use std::fmt::Display;

use outbox_runtime::EventId;
use serde::Serialize;

use crate::database::{Job, Walk};
use crate::error::printable;
use crate::{Error, Outbox};

/// One version of an event that the database holds, or that a relay has delivered.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct StoredVersion {
    /// The event's name.
    #[serde(rename = "type")]
    pub event_type: String,
    /// Its version.
    pub version: u32,
    /// How many are in the outbox.
    pub undelivered: u64,
    /// How many copies are kept for a replay.
    pub retained: u64,
    /// How many are in the event store.
    pub stored: u64,
    /// When a relay last delivered one, as RFC 3339, to within 10 seconds. The broker may still hold it.
    pub last_published_at: Option<String>,
    /// Those of the three counts that could not be read.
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
    /// Gives `read` the type, version and payload of every undelivered, retained and event-sourced event, and sums up
    /// its answers. To try your own code, pass `|name, version, json| MyEvents::decode(name, version, json).map(drop)`.
    pub async fn verify<E: Display>(
        &self,
        mut read: impl FnMut(&str, u32, &[u8]) -> Result<(), E>,
    ) -> Result<Vec<StoredVersion>, Error> {
        self.check_version().await?;
        let mut versions = BTreeMap::<(String, u32), StoredVersion>::new();
        let stream_key = &[("aggregatetype", true), ("aggregateid", true), ("stream_version", false)];
        let tables: [(_, &[_], Counter); 3] = [
            ("outbox", &[("seq", false)], |found| &mut found.undelivered),
            ("outbox_retained", &[("position", false)], |found| &mut found.retained),
            ("outbox_events", stream_key, |found| &mut found.stored),
        ];
        for (table, key, counter) in tables {
            // The store's own notices are no contracts.
            let condition = "aggregatetype <> '$shredded'".to_owned();
            let (mut walk, first) =
                (Walk::new(table, key, "type, version, id, payload".to_owned(), condition), key.len());
            while let Some(rows) = walk.next(self).await? {
                for row in rows {
                    let (event_type, version, id) = (row.text(first), row.parse(first + 1)?, row.parse(first + 2)?);
                    let found = versions.entry((event_type.to_string(), version)).or_default();
                    *counter(found) += 1;
                    if let Err(reason) = read(&event_type, version, row.bytes(first + 3)) {
                        let first = || Unreadable { count: 0, id, reason: printable(&reason.to_string()) };
                        found.unreadable.get_or_insert_with(first).count += 1;
                    }
                }
            }
        }
        for row in self.run(Job::Survey, "SELECT type, version, published_at FROM outbox_published").await? {
            versions.entry((row.parse(0)?, row.parse(1)?)).or_default().last_published_at = Some(row.time(2));
        }
        Ok(versions
            .into_iter()
            .map(|((event_type, version), found)| StoredVersion { event_type, version, ..found })
            .collect())
    }
}
