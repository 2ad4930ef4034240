//! The lanes of one aggregate.

mod refilling;
mod shedding;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use outbox_runtime::__private::Backoff;

use super::lane::{Backlog, Held, Lane, State};
use crate::message::{Load, Message};

/// How much a destination takes at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Concurrency {
    /// Keys in flight for each aggregate.
    pub keys: usize,
    /// Events of one key in flight. Above 1 only where none can land after an earlier one has failed.
    pub events_per_key: usize,
}

/// The state of a paused aggregate. The scans skip all of a paused aggregate's events.
struct Pause {
    backlog: Backlog,
    /// What the lanes hold, less the lanes that are stuck or have their own backlog. Recounted at each tick.
    active: Load,
    /// Set when too many keys are stuck: nothing is read for the aggregate until a key moves or this time comes. The
    /// time limit is needed because the keys still in the table may be deliverable.
    closed_until: Option<Instant>,
}

pub(super) struct Topic {
    lanes: HashMap<Arc<str>, Lane>,
    /// `ready`, `waiting` and `may_need_refill` may name lanes that have since changed, so each entry is checked when
    /// used.
    ready: VecDeque<Arc<str>>,
    waiting: BinaryHeap<Reverse<(Instant, Arc<str>)>>,
    may_need_refill: HashSet<Arc<str>>,
    sending: usize,
    moved_at: Instant,
    has_moved: bool,
    pause: Option<Pause>,
    last_failure: String,
}

impl Topic {
    pub fn new(now: Instant) -> Self {
        Self {
            lanes: HashMap::new(),
            ready: VecDeque::new(),
            waiting: BinaryHeap::new(),
            may_need_refill: HashSet::new(),
            sending: 0,
            moved_at: now,
            has_moved: false,
            pause: None,
            last_failure: String::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty() && self.pause.is_none()
    }

    pub fn admit(&mut self, message: Message, held: &mut Held) {
        match &mut self.pause {
            Some(pause) => pause.backlog.pass(message.position()),
            None => self.admit_to_lane(message, held),
        }
    }

    fn admit_to_lane(&mut self, message: Message, held: &mut Held) {
        let lane = self
            .lanes
            .entry(Arc::clone(&message.0.key))
            .or_insert_with(|| {
                self.ready.push_back(Arc::clone(&message.0.key));
                Lane::new(message.0.receipt.partition)
            });
        if lane.backlog.is_some() {
            lane.wasted += 1;
            return lane.pass(message.position());
        }
        if let Some(pause) = &mut self.pause {
            pause.active.add(&message);
        }
        lane.push(message, held);
    }

    pub fn take(&mut self, concurrency: Concurrency, now: Instant, runs: &mut Vec<Vec<Message>>) {
        while self.next_retry().is_some_and(|due| due <= now)
            && let Some(Reverse((until, key))) = self.waiting.pop()
        {
            if let Some(lane) = self
                .lanes
                .get_mut(&key)
                .filter(|lane| lane.state == State::Waiting { until })
            {
                lane.state = State::Ready;
                self.ready.push_back(key);
            }
        }
        while self.sending < concurrency.keys
            && let Some(key) = self.ready.pop_front()
        {
            let Some(lane) = self
                .lanes
                .get_mut(&key)
                .filter(|lane| lane.state == State::Ready)
            else {
                continue;
            };
            let events = if lane.failures > 0 || lane.singles > 0 {
                1
            } else {
                concurrency.events_per_key.min(lane.events().len())
            };
            lane.state = State::Sent { since: now, events };
            self.sending += 1;
            runs.push(lane.events().range(..events).cloned().collect());
        }
    }

    pub fn confirmed(&mut self, run: &[Message], events: usize, held: &mut Held, now: Instant) {
        let mut freed = Load::default();
        self.moved(run[0].key(), now, |lane| {
            let load = lane.pop(events, held);
            if lane.backlog.is_none() {
                freed = load;
            }
            lane.singles = lane.singles.saturating_sub(1) + run.len() - events;
            if lane.is_stale {
                lane.truncate(0, held);
            }
        });
        if let Some(pause) = &mut self.pause {
            pause.active -= freed;
        }
    }

    pub fn rejected(&mut self, message: &Message, now: Instant) {
        if let Some(lane) = self.lanes.get_mut(message.key()) {
            lane.state = State::Rejected { since: now };
            self.sending -= 1;
        }
    }

    pub fn parked(&mut self, message: &Message, held: &mut Held, now: Instant) {
        self.moved(message.key(), now, |lane| {
            lane.truncate(1, held);
            lane.drop_after(0, held);
            // A scan under way may have missed that the key is held back.
            lane.pass(i64::MAX);
        });
    }

    pub fn failed(&mut self, first: &Message, reason: &str, held: &mut Held, now: Instant) {
        let Some(lane) = self.lanes.get_mut(first.key()) else {
            return;
        };
        if lane.is_stale {
            return self.moved(first.key(), now, |lane| lane.truncate(0, held));
        }
        self.sending -= 1;
        lane.failures = lane.failures.saturating_add(1);
        let until = now + Backoff::OUTAGE.after(lane.failures);
        lane.state = State::Waiting { until };
        self.waiting
            .push(Reverse((until, Arc::clone(&first.0.key))));
        reason.clone_into(&mut self.last_failure);
    }

    pub fn stuck(&self, now: Instant) -> impl Iterator<Item = &Message> {
        self.lanes
            .values()
            .filter(move |lane| lane.is_stuck(now))
            .flat_map(Lane::events)
    }

    pub fn discarded(&mut self, seqs: &HashSet<i64>, held: &mut Held, now: Instant) {
        let mut idle = Vec::new();
        for (key, lane) in &mut self.lanes {
            if lane
                .events()
                .iter()
                .any(|message| seqs.contains(&message.0.receipt.seq))
            {
                if lane.in_flight() == 0 {
                    idle.push(Arc::clone(key));
                }
                lane.is_stale = true;
                lane.truncate(lane.in_flight(), held);
            }
        }
        idle.iter().for_each(|key| self.moved(key, now, |_| {}));
    }

    fn moved(&mut self, key: &str, now: Instant, change: impl FnOnce(&mut Lane)) {
        let Some((key, mut lane)) = self.lanes.remove_entry(key) else {
            return;
        };
        change(&mut lane);
        self.sending -= usize::from(matches!(lane.state, State::Sent { .. }));
        (self.moved_at, self.has_moved) = (now, true);
        (lane.failures, lane.is_stale) = (0, false);
        if let Some(pause) = &mut self.pause {
            pause.closed_until = None;
        }
        if lane.backlog.is_some() {
            self.may_need_refill.insert(Arc::clone(&key));
        }
        if !lane.events().is_empty() {
            lane.state = State::Ready;
            self.ready.push_back(Arc::clone(&key));
        } else if lane.backlog.is_some() {
            lane.state = State::Drained;
        } else {
            return;
        }
        self.lanes.insert(key, lane);
    }

    pub fn keep(&mut self, partitions: u64, held: &mut Held) {
        self.lanes.retain(|_, lane| {
            let mine = partitions >> lane.partition & 1 == 1;
            if !mine {
                lane.truncate(lane.in_flight(), held);
            }
            mine || lane.in_flight() > 0
        });
        if partitions == 0 {
            self.pause = None;
        }
    }

    pub fn drop_lane(&mut self, key: &str, held: &mut Held) {
        if let Some(mut lane) = self.lanes.remove(key) {
            lane.drop_after(0, held);
        }
    }

    pub fn next_retry(&self) -> Option<Instant> {
        self.waiting.peek().map(|Reverse((until, _))| *until)
    }

    pub fn trouble(&self) -> Option<&str> {
        self.lanes
            .values()
            .any(|lane| lane.failures > 0)
            .then_some(&self.last_failure)
    }
}
