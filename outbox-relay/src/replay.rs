//! Sends retained events again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::{StreamExt, TryStreamExt};
use outbox_runtime::__private::format_time;

use crate::database::{Job, Walk};
use crate::message::Naming;
use crate::pace::backoff;
use crate::queue::{self, Receipt};
use crate::sink::Verdict;
use crate::{Destination, Error, Message, Outbox};

/// With the backoff, about 6 seconds.
const TRIES: u32 = 8;

/// Sends events that a relay has [retained](crate::Relay::retain) again, under their ids and in order per key.
///
/// It publishes beside any running relay, so a key's old events may arrive between its new ones. An inbox drops those
/// that it has seen. With no filter, it sends every retained event.
#[derive(Debug)]
#[must_use = "a replay does nothing until it is run"]
pub struct Replay {
    outbox: Outbox,
    naming: Naming,
    times: Vec<(&'static str, SystemTime)>,
    texts: Vec<(&'static str, String)>,
}

impl Replay {
    /// `outbox` may be a sqlx pool.
    pub fn new(outbox: impl Into<Outbox>) -> Self {
        Self { outbox: outbox.into(), naming: Naming::default(), times: Vec::new(), texts: Vec::new() }
    }

    /// Only events that occurred at this time or later.
    pub fn since(mut self, time: SystemTime) -> Self {
        self.times.push((">=", time));
        self
    }

    /// Only events that occurred before this time.
    pub fn until(mut self, time: SystemTime) -> Self {
        self.times.push(("<", time));
        self
    }

    /// Only events of this name.
    pub fn event_type(self, name: impl Into<String>) -> Self {
        self.with("type", name.into())
    }

    /// Only events of this aggregate.
    pub fn aggregate(self, aggregate: impl Into<String>) -> Self {
        self.with("aggregatetype", aggregate.into())
    }

    /// Only events with this partition key.
    pub fn key(self, key: impl Into<String>) -> Self {
        self.with("aggregateid", key.into())
    }

    /// As [`Relay::topic`](crate::Relay::topic).
    pub fn topic(mut self, template: impl Into<String>) -> Self {
        self.naming.topic = template.into();
        self
    }

    /// As [`Relay::source`](crate::Relay::source).
    pub fn source(mut self, source: impl Into<String>) -> Self {
        self.naming.source = source.into();
        self
    }

    /// How many events it would send.
    pub async fn count(&self) -> Result<u64, Error> {
        let sql = format!("SELECT count(*) FROM outbox_retained WHERE {}", self.condition().await?);
        self.outbox.one(Job::Bulk, sql).await?.parse(0)
    }

    /// Sends them, and gives their number. `progress` gets the number so far.
    ///
    /// It stops at an event that is rejected, or that meets an outage for several seconds.
    pub async fn run(self, destination: impl Into<Destination>, mut progress: impl FnMut(u64)) -> Result<u64, Error> {
        self.naming.check()?;
        let (destination, naming) = (destination.into(), Arc::new(self.naming.clone()));
        let columns = format!(
            "id, aggregatetype, aggregateid, type, version, {}, headers, payload",
            self.outbox.0.time("occurred_at")
        );
        let mut walk = Walk::new("outbox_retained", &[("position", false)], columns, self.condition().await?);
        // No row has this number, so a broker that drops duplicates keeps a replay.
        let seq = -i64::try_from(UNIX_EPOCH.elapsed().unwrap_or_default().as_micros()).unwrap_or(1);
        let mut sent = 0;
        while let Some(rows) = walk.next(&self.outbox).await? {
            let mut lanes = HashMap::<_, Vec<Message>>::new();
            for row in &rows {
                let receipt = Receipt { position: row.parse(0)?, seq, partition: 0, id: None, xid: None };
                let message = queue::message(receipt, row, 1, &naming)?;
                lanes.entry((message.0.aggregate.clone(), Arc::clone(&message.0.key))).or_default().push(message);
            }
            let lanes = futures_util::stream::iter(lanes.into_values()).map(Ok);
            lanes.try_for_each_concurrent(destination.appetite.keys, |lane| send(&destination, lane)).await?;
            sent += rows.len() as u64;
            progress(sent);
        }
        Ok(sent)
    }

    fn with(mut self, column: &'static str, value: String) -> Self {
        self.texts.push((column, value));
        self
    }

    /// It leaves out what is retained from now on, or a replay beside a busy relay would never end.
    async fn condition(&self) -> Result<String, Error> {
        self.outbox.check_version().await?;
        let last: i64 =
            self.outbox.one(Job::Read, "SELECT coalesce(max(position), 0) FROM outbox_retained").await?.parse(0)?;
        let (db, mut parts) = (&self.outbox.0, vec![format!("position <= {last}")]);
        for (operator, time) in &self.times {
            let time = format_time(*time)
                .ok_or_else(|| Error::setting("a replay's time", "must be in the years 1 to 9999"))?;
            parts.push(db.compare_time("occurred_at", operator, &time));
        }
        parts.extend(self.texts.iter().map(|(column, value)| format!("{column} = {}", db.text(value))));
        Ok(parts.join(" AND "))
    }
}

async fn send(destination: &Destination, lane: Vec<Message>) -> Result<(), Error> {
    for run in lane.chunks(destination.appetite.run) {
        let mut tries = 1;
        while let Err(failure) = destination.send(run).await {
            if failure.verdict != Verdict::Outage || tries == TRIES {
                return Err(Error::Replay { id: run[0].id(), cause: failure.reason });
            }
            tokio::time::sleep(backoff(tries)).await;
            tries += 1;
        }
    }
    Ok(())
}
