//! Which events may be published now. This module has no I/O and reads no clock.
//!
//! Each key is a lane with one run of events in flight. Memory is bounded, so a key or an aggregate that does not move
//! cannot keep its whole backlog here. It keeps a few events to try with, and remembers the position from which the
//! rest were passed over. When it moves again, the cursor goes back there.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use super::lane::Held;
pub(crate) use super::topic::Concurrency;
use super::topic::Topic;
use crate::message::{Load, Message, Receipt};

pub(crate) struct Schedule {
    page: Load,
    concurrency: Concurrency,
    partitions: u64,
    topics: HashMap<Box<str>, Topic>,
    held: Held,
    /// The part of what is held that does not move.
    stalled: Load,
}

impl Schedule {
    pub fn new(page: Load, concurrency: Concurrency) -> Self {
        Self {
            page,
            concurrency,
            partitions: 0,
            topics: HashMap::new(),
            held: Held::default(),
            stalled: Load::default(),
        }
    }

    /// Whether another page fits. Moving events may fill three pages before it, and all events eleven.
    pub fn has_room(&self) -> bool {
        let all = self.load();
        let moving = Load {
            events: all.events.saturating_sub(self.stalled.events),
            bytes: all.bytes.saturating_sub(self.stalled.bytes),
        };
        !moving.reaches(3, self.page) && !all.reaches(11, self.page)
    }

    pub fn is_empty(&self) -> bool {
        self.held.partitions.is_empty() && self.topics.is_empty()
    }

    pub fn held_after(&self, position: i64) -> Vec<i64> {
        self.held
            .partitions
            .range(position + 1..)
            .map(|(position, _)| *position)
            .collect()
    }

    /// The partitions that have an event here.
    pub fn busy(&self) -> u64 {
        self.held
            .partitions
            .values()
            .fold(0, |mask, partition| mask | 1 << partition)
    }

    pub fn partitions(&self) -> u64 {
        self.partitions
    }

    /// Drops the events of other partitions, each as soon as it is not in flight.
    pub fn keep(&mut self, partitions: u64) {
        self.partitions = partitions;
        self.topics
            .values_mut()
            .for_each(|topic| topic.keep(partitions, &mut self.held));
        self.topics.retain(|_, topic| !topic.is_empty());
    }

    /// Takes the next event in commit order.
    pub fn admit(&mut self, message: Message, now: Instant) {
        if self.partitions >> message.0.receipt.partition & 1 == 0
            || self.held.partitions.contains_key(&message.position())
        {
            return;
        }
        match self.topics.get_mut(message.aggregate()) {
            Some(topic) => topic.admit(message, &mut self.held),
            None => self
                .topics
                .entry(message.aggregate().into())
                .or_insert(Topic::new(now))
                .admit(message, &mut self.held),
        }
    }

    /// Gives the runs to publish. Each must come back through one of the next three methods.
    pub fn take(&mut self, now: Instant) -> Vec<Vec<Message>> {
        let mut runs = Vec::new();
        self.topics
            .values_mut()
            .for_each(|topic| topic.take(self.concurrency, now, &mut runs));
        runs
    }

    /// The run's positions stay held until they are [`deleted`](Self::deleted).
    pub fn confirmed(&mut self, run: &[Message], now: Instant) {
        self.held.bytes -= run.iter().map(Message::weight).sum::<usize>();
        self.settle(&run[0], |topic, _| topic.confirmed(run, now));
    }

    pub fn failed(&mut self, first: &Message, reason: &str, now: Instant) {
        self.settle(first, |topic, held| topic.failed(first, reason, held, now));
    }

    /// The key's other events are read again, since the database now decides whether they wait.
    pub fn parked(&mut self, message: &Message, now: Instant) {
        self.settle(message, |topic, held| topic.parked(message, held, now));
    }

    /// The `seq` of every event of the keys that fail, or wait long for an answer.
    pub fn stuck(&self, now: Instant) -> Vec<i64> {
        self.topics
            .values()
            .flat_map(|topic| topic.stuck(now))
            .map(|message| message.0.receipt.seq)
            .collect()
    }

    /// The events with these values of `seq` have left the table. Their keys are read again, once nothing of them is
    /// in flight.
    pub fn discarded(&mut self, seqs: &HashSet<i64>, now: Instant) {
        self.topics
            .values_mut()
            .for_each(|topic| topic.discarded(seqs, &mut self.held, now));
    }

    pub fn deleted(&mut self, receipts: &[Receipt]) {
        for receipt in receipts {
            self.held.partitions.remove(&receipt.position);
        }
    }

    /// The lowest position passed over for keys and aggregates that move again. The next event admitted must come
    /// from a scan that starts there, or below.
    pub fn resume(&mut self, now: Instant) -> Option<i64> {
        let position = self
            .topics
            .values_mut()
            .filter_map(|topic| topic.resume(now))
            .min();
        self.topics.retain(|_, topic| !topic.is_empty());
        position
    }

    pub fn has_passed_over(&self) -> bool {
        self.topics.values().any(Topic::has_passed_over)
    }

    /// The keys whose events would be passed over now. With no key, it is all of the aggregate.
    pub fn passed_over(&self) -> Vec<(Box<str>, Option<Arc<str>>)> {
        let mut all = Vec::new();
        for (aggregate, topic) in &self.topics {
            all.extend(
                topic
                    .passed_over()
                    .into_iter()
                    .map(|key| (aggregate.clone(), key)),
            );
        }
        all
    }

    /// When memory is short, frees what is held by keys and aggregates that do not move.
    pub fn make_room(&mut self, now: Instant) {
        self.stalled = Load::default();
        if self.load().reaches(3, self.page) {
            // All aggregates together may keep six pages of what does not move.
            let share = |page: usize| page.min(6 * page / self.topics.len().max(1));
            let limit = Load {
                events: share(self.page.events),
                bytes: share(self.page.bytes),
            };
            for topic in self.topics.values_mut() {
                self.stalled += topic.shed(limit, now, &mut self.held);
            }
        }
    }

    pub fn next_retry(&self) -> Option<Instant> {
        self.topics.values().filter_map(Topic::next_retry).min()
    }

    /// One aggregate that is failing, and why.
    pub fn trouble(&self) -> Option<String> {
        self.topics
            .iter()
            .filter_map(|(aggregate, topic)| Some(format!("{aggregate}: {}", topic.trouble()?)))
            .min()
    }

    pub(super) fn load(&self) -> Load {
        Load {
            events: self.held.partitions.len(),
            bytes: self.held.bytes,
        }
    }

    fn settle(&mut self, message: &Message, outcome: impl FnOnce(&mut Topic, &mut Held)) {
        let Some(topic) = self.topics.get_mut(message.aggregate()) else {
            return;
        };
        outcome(topic, &mut self.held);
        if self.partitions >> message.0.receipt.partition & 1 == 0 {
            topic.drop_lane(message.key(), &mut self.held);
        }
        if topic.is_empty() {
            self.topics.remove(message.aggregate());
        }
    }
}
