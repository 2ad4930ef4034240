//! Which events may be published now. This module has no I/O and reads no clock.
//!
//! Each key is a lane with one run of events in flight. Memory is bounded, so a key or an aggregate that is stuck, or
//! slower than its writers, leaves a backlog in the table. The scans skip that backlog and go on with the other keys.
//! Refills read the backlog as its key or aggregate makes progress.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::lane::Held;
pub(crate) use super::topic::Concurrency;
use super::topic::Topic;
use crate::message::{Load, Message, Receipt, Scope};

/// When memory has been full for this long, the aggregates that fill it are too slow to wait for.
const STARVED: Duration = Duration::from_millis(100);

type OfAggregate = Box<dyn Fn(&str) -> Concurrency + Send + Sync>;

pub(crate) struct Schedule {
    /// It shrinks while many tenants share the memory.
    pub page: Load,
    /// Each failing aggregate keeps an event, which must not fill a page that has shrunk.
    whole_page: Load,
    concurrency: OfAggregate,
    partitions: u64,
    topics: HashMap<Box<str>, Topic>,
    held: Held,
    /// The part of `held` that is stuck or has a backlog, and does not count against the room for new events.
    aside: Load,
    /// The most that each key or aggregate with a backlog may hold. The quotas add up to two pages.
    quota: Load,
    admitted_at: Option<Instant>,
    refills: u64,
}

/// A read of one aggregate's backlog, or of the backlogs of some of its keys.
pub(crate) struct Refill {
    aggregate: Box<str>,
    pub after: i64,
    until: i64,
    pub partitions: u64,
    pub limit: Load,
}

impl Schedule {
    pub fn new(
        page: Load,
        concurrency: impl Fn(&str) -> Concurrency + Send + Sync + 'static,
    ) -> Self {
        Self {
            page,
            whole_page: page,
            concurrency: Box::new(concurrency),
            partitions: 0,
            topics: HashMap::new(),
            held: Held::default(),
            aside: Load::default(),
            quota: page.part(2, 1),
            admitted_at: None,
            refills: 0,
        }
    }

    /// Whether another page fits: the events not set aside fill less than three pages, and all events less than eleven.
    pub fn has_room(&self) -> bool {
        let mut new = self.load();
        new -= self.aside;
        !new.reaches(3, self.page) && !self.is_full()
    }

    pub fn is_empty(&self) -> bool {
        self.held.positions.is_empty() && self.topics.is_empty()
    }

    pub fn held_after(&self, position: i64) -> Vec<i64> {
        self.held
            .positions
            .range(position + 1..)
            .map(|(position, _)| *position)
            .collect()
    }

    /// The lowest position in memory, with its event's id.
    pub fn oldest_held(&self) -> Option<(i64, outbox_runtime::EventId)> {
        let (position, (_, id)) = self.held.positions.first_key_value()?;
        Some((*position, *id))
    }

    /// A bit for each partition that has a held event.
    pub fn busy(&self) -> u64 {
        self.held
            .positions
            .values()
            .fold(0, |mask, (partition, _)| mask | 1 << partition)
    }

    pub fn partitions(&self) -> u64 {
        self.partitions
    }

    /// Keeps only these partitions. An event of another partition is dropped as soon as it is not in flight.
    pub fn keep(&mut self, partitions: u64) {
        self.partitions = partitions;
        self.topics
            .values_mut()
            .for_each(|topic| topic.keep(partitions, &mut self.held));
        self.topics.retain(|_, topic| !topic.is_empty());
    }

    /// Takes the next event in commit order.
    pub fn admit(&mut self, message: Message, now: Instant) {
        if !self.is_wanted(&message) {
            return;
        }
        self.admitted_at = Some(now);
        match self.topics.get_mut(message.aggregate()) {
            Some(topic) => topic.admit(message, &mut self.held),
            None => self
                .topics
                .entry(message.aggregate().into())
                .or_insert(Topic::new(now))
                .admit(message, &mut self.held),
        }
    }

    /// Returns the runs to publish. The caller must report each run as confirmed, failed or rejected.
    pub fn take(&mut self, now: Instant) -> Vec<Vec<Message>> {
        let mut runs = Vec::new();
        self.topics.iter_mut().for_each(|(aggregate, topic)| {
            topic.take((self.concurrency)(aggregate), now, &mut runs)
        });
        runs
    }

    /// The run's first `events` are confirmed, and their positions stay held until they are
    /// [`deleted`](Self::deleted). The rest go again, one at a time.
    pub fn confirmed(&mut self, run: &[Message], events: usize, now: Instant) {
        self.settle(&run[0], |topic, held| {
            topic.confirmed(run, events, held, now)
        });
    }

    /// Frees the rejected event's place in flight for another key. The event waits to be [`parked`](Self::parked).
    pub fn rejected(&mut self, message: &Message, now: Instant) {
        if let Some(topic) = self.topics.get_mut(message.aggregate()) {
            topic.rejected(message, now);
        }
    }

    pub fn failed(&mut self, first: &Message, reason: &str, now: Instant) {
        self.settle(first, |topic, held| topic.failed(first, reason, held, now));
    }

    /// Records that the event is parked. The key's later events are read again, since the database now decides whether
    /// they wait.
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

    /// Records that the events with these values of `seq` have left the table. Each of their keys is read again once
    /// the key has nothing in flight.
    pub fn discarded(&mut self, seqs: &HashSet<i64>, now: Instant) {
        self.topics
            .values_mut()
            .for_each(|topic| topic.discarded(seqs, &mut self.held, now));
    }

    pub fn deleted(&mut self, receipts: &[Receipt]) {
        for receipt in receipts {
            self.held.positions.remove(&receipt.position);
        }
    }

    pub fn has_backlog(&self) -> bool {
        self.topics.values().any(Topic::has_backlog)
    }

    /// Records the start of a scan above `after`, which may leave out the [`skipped`](Self::skipped) backlogs.
    pub fn skip(&mut self, after: i64) {
        self.topics
            .values_mut()
            .for_each(|topic| topic.skip(after + 1));
    }

    /// The backlogs that a read may leave out: those with at least `least_wasted` dropped events, the worst first.
    pub fn skipped(&self, refill: Option<&Refill>, least_wasted: usize) -> Vec<Scope> {
        let mut all = Vec::new();
        for (aggregate, topic) in &self.topics {
            let is_being_refilled = refill.is_some_and(|refill| refill.aggregate == *aggregate);
            for (key, wasted) in topic.skipped(is_being_refilled, least_wasted) {
                let aggregate = aggregate.clone();
                all.push((Reverse(wasted), Scope { aggregate, key }));
            }
        }
        all.sort_by_key(|(wasted, _)| *wasted);
        all.into_iter().map(|(_, scope)| scope).collect()
    }

    /// Ends the backlogs that have reached the cursor, and says whether there were any. No read may be under way, and
    /// the next event admitted must come from a scan that starts at the cursor, or below.
    pub fn rejoin(&mut self, cursor: i64, now: Instant) -> bool {
        let mut has_rejoined = false;
        self.topics.retain(|_, topic| {
            has_rejoined |= topic.rejoin(cursor, self.quota, now);
            !topic.is_empty()
        });
        has_rejoined
    }

    /// Chooses what to refill, straight after [`rejoin`](Self::rejoin). The caller must pass the refill to
    /// [`refilled`](Self::refilled) or [`abandon`](Self::abandon) before any other read.
    pub fn start_refill(&mut self, cursor: i64) -> Option<Refill> {
        if self.is_full() {
            return None;
        }
        let (candidate, aggregate, topic) = self
            .topics
            .iter_mut()
            .filter_map(|(name, topic)| Some((topic.next_refill(self.quota)?, name, topic)))
            .min_by_key(|(candidate, ..)| *candidate)?;
        self.refills += 1;
        let bounds = topic.start_refill(candidate, cursor, self.quota, self.refills);
        let events = bounds
            .events
            .clamp(self.page.part(1, 20).events, self.page.events);
        Some(Refill {
            aggregate: aggregate.clone(),
            after: candidate.from - 1,
            until: bounds.until,
            partitions: bounds.partitions & self.partitions,
            limit: Load {
                events,
                ..self.page
            },
        })
    }

    /// Admits the events that the refill has read, in order.
    pub fn refilled(
        &mut self,
        refill: &Refill,
        mut messages: Vec<Message>,
        stopped_at: Option<i64>,
    ) {
        let end = stopped_at.unwrap_or(i64::MAX).min(refill.until);
        messages.retain(|message| {
            message.position() <= end
                && *message.aggregate() == *refill.aggregate
                && self.is_wanted(message)
        });
        if let Some(topic) = self.topics.get_mut(&refill.aggregate) {
            topic.refilled(messages, end, self.quota, &mut self.held);
        }
    }

    pub fn abandon(&mut self, refill: &Refill) {
        if let Some(topic) = self.topics.get_mut(&refill.aggregate) {
            topic.abandon_refill();
        }
    }

    /// When memory is short, frees what is held by keys and aggregates that are stuck, or that others wait behind.
    pub fn make_room(&mut self, now: Instant) {
        let (is_short, had_room) = (self.load().reaches(3, self.page), self.has_room());
        // All aggregates together may keep six pages of stuck events.
        let stuck = self.page.part(6, self.topics.len().max(6));
        let long = self.page.part(1, 20);
        for topic in self.topics.values_mut() {
            if is_short || topic.is_paused() {
                topic.shed_stalled(stuck, now, &mut self.held);
            }
            if !had_room || topic.is_paused() {
                topic.pass_long_keys(long);
            }
        }
        self.share_out(now);
        let starved_since = self.admitted_at.filter(|at| *at + STARVED <= now);
        if let Some(since) = starved_since.filter(|_| !self.has_room()) {
            self.topics
                .values_mut()
                .for_each(|topic| topic.pause_if_slow(long, since, now));
            self.share_out(now);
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
            events: self.held.positions.len(),
            bytes: self.held.bytes,
        }
    }

    fn is_full(&self) -> bool {
        self.load().reaches(11, self.whole_page)
    }

    fn is_wanted(&self, message: &Message) -> bool {
        self.partitions >> message.0.receipt.partition & 1 == 1
            && !self.held.positions.contains_key(&message.position())
    }

    fn share_out(&mut self, now: Instant) {
        let laggards = self.topics.values().map(|topic| topic.laggards(now)).sum();
        (self.quota, self.aside) = (self.page.part(2, laggards), Load::default());
        for topic in self.topics.values_mut() {
            topic.trim(self.quota, now, &mut self.held);
            self.aside += topic.aside(now);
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
