//! Sends retained events again.

use std::collections::HashMap;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use futures_util::{StreamExt, TryStreamExt};
use outbox_broker::topic::TopicTemplate;
use outbox_runtime::__private::{Backoff, format_time};
use outbox_runtime::EventId;

use crate::database::history::{Condition, Table, Walk};
use crate::error::Error;
use crate::message::{Message, Naming};
use crate::outbox::Outbox;
use crate::sending::{Destination, Routes, Verdict};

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
    since: Option<SystemTime>,
    until: Option<SystemTime>,
    conditions: Vec<Condition>,
}

impl Replay {
    /// `outbox` may be a sqlx pool.
    pub fn new(outbox: impl Into<Outbox>) -> Self {
        Self {
            outbox: outbox.into(),
            naming: Naming::default(),
            since: None,
            until: None,
            conditions: Vec::new(),
        }
    }

    /// Only events that occurred at this time or later.
    pub fn since(mut self, time: SystemTime) -> Self {
        self.since = self.since.max(Some(time));
        self
    }

    /// Only events that occurred before this time.
    pub fn until(mut self, time: SystemTime) -> Self {
        self.until = Some(self.until.map_or(time, |earlier| earlier.min(time)));
        self
    }

    /// Only the event with this id.
    pub fn id(self, id: EventId) -> Self {
        self.with(Condition::Id(id))
    }

    /// Only events of this name.
    pub fn event_type(self, name: impl Into<String>) -> Self {
        self.with(Condition::Type(name.into()))
    }

    /// Only events of this aggregate.
    pub fn aggregate(self, aggregate: impl Into<String>) -> Self {
        self.with(Condition::Aggregate(aggregate.into()))
    }

    /// Only events with this partition key.
    pub fn key(self, key: impl Into<String>) -> Self {
        self.with(Condition::Key(key.into()))
    }

    /// As [`Relay::topic`](crate::Relay::topic).
    pub fn topic(mut self, template: impl Into<String>) -> Self {
        self.naming.topic = TopicTemplate(template.into());
        self
    }

    /// As [`Relay::source`](crate::Relay::source).
    pub fn source(mut self, source: impl Into<String>) -> Self {
        self.naming.source = source.into();
        self
    }

    /// How many events it would send.
    pub async fn count(&self) -> Result<u64, Error> {
        self.outbox
            .database
            .count_retained(&self.filter().await?)
            .await
    }

    /// Sends them, and gives their number. `progress` gets the number so far.
    ///
    /// It stops at an event that is rejected, or that meets an outage for several seconds.
    pub async fn run(
        self,
        destination: impl Into<Destination>,
        progress: impl FnMut(u64),
    ) -> Result<u64, Error> {
        let sent = self
            .run_routes(Routes::default().to(destination), progress)
            .await?;
        Ok(sent.iter().map(|(_, events)| events).sum())
    }

    /// As [`run`](Self::run), where each event goes to its aggregate's destinations. One with no route is left out. It
    /// gives each destination's name, and how many events went there.
    pub async fn run_routes(
        self,
        routes: Routes,
        mut progress: impl FnMut(u64),
    ) -> Result<Vec<(String, u64)>, Error> {
        crate::message::check_naming(&self.naming)?;
        routes.validate()?;
        let naming = self.outbox.naming(&self.naming);
        let mut walk = Walk::new(Table::Retained, self.filter().await?);
        // No row has this number, so a broker that drops duplicates keeps a replay.
        let seq = -i64::try_from(UNIX_EPOCH.elapsed().unwrap_or_default().as_micros()).unwrap_or(1);
        let (mut read, mut sent) = (
            0,
            routes
                .all
                .iter()
                .map(|route| (route.name.clone(), 0))
                .collect::<Vec<_>>(),
        );
        while let Some(messages) = walk.next(&*self.outbox.database, seq, &naming).await? {
            read += messages.len() as u64;
            for (index, route) in routes.all.iter().enumerate() {
                let mut lanes = HashMap::<_, Vec<Message>>::new();
                for message in messages
                    .iter()
                    .filter(|message| routes.of(message.aggregate()) >> index & 1 == 1)
                {
                    sent[index].1 += 1;
                    lanes
                        .entry((message.aggregate(), message.key()))
                        .or_default()
                        .push(message.clone());
                }
                let destination = &route.destination;
                let lanes =
                    futures_util::stream::iter(lanes.into_values().collect::<Vec<_>>()).map(Ok);
                let sending = lanes.try_for_each_concurrent(destination.concurrency.keys, |lane| {
                    send(destination, lane)
                });
                sending.await?;
            }
            progress(read);
        }
        Ok(sent)
    }

    fn with(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    /// It leaves out what is retained from now on, or a replay beside a busy relay would never end.
    async fn filter(&self) -> Result<Vec<Condition>, Error> {
        self.outbox.check_version().await?;
        let text = |time| {
            format_time(time)
                .ok_or_else(|| Error::setting("a replay's time", "must be in the years 1 to 9999"))
        };
        let mut filter = self.conditions.clone();
        filter.extend(self.since.map(text).transpose()?.map(Condition::Since));
        filter.extend(self.until.map(text).transpose()?.map(Condition::Before));
        filter.push(Condition::PositionAtMost(
            self.outbox.database.last_retained().await?,
        ));
        Ok(filter)
    }
}

async fn send(destination: &Destination, lane: Vec<Message>) -> Result<(), Error> {
    for run in lane.chunks(destination.concurrency.events_per_key) {
        let confirmed = match run {
            [_] => 0,
            _ => destination.send(run).await.unwrap_or(0),
        };
        send_singly(destination, &run[confirmed..]).await?;
    }
    Ok(())
}

async fn send_singly(destination: &Destination, messages: &[Message]) -> Result<(), Error> {
    for message in messages {
        let mut tries = 1;
        while let Err(failure) = destination.publish(message).await {
            if let Some(until) = failure.paused_until.filter(|until| *until > Instant::now()) {
                tokio::time::sleep_until(until.into()).await;
                continue;
            }
            if failure.verdict != Verdict::Outage || tries == TRIES {
                return Err(Error::Replay {
                    id: message.id(),
                    cause: format!("{destination}: {failure}"),
                });
            }
            tokio::time::sleep(Backoff::OUTAGE.after(tries)).await;
            tries += 1;
        }
    }
    Ok(())
}
