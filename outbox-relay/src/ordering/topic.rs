//! The lanes of one aggregate.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use outbox_runtime::__private::Backoff;

use super::lane::{Held, Lane, STALL, State};
use crate::message::{Load, Message};

/// How much a destination takes at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Concurrency {
    /// Keys in flight for each aggregate.
    pub keys: usize,
    /// Events of one key in flight. Above 1 only where none can be refused.
    pub events_per_key: usize,
}

/// The least time that a pause lasts, unless something moves.
const PAUSE: Duration = Duration::from_secs(30);

/// While it lasts, all new events of the aggregate are passed over.
struct Pause {
    from: i64,
    /// The keys that it tries with may be the only ones that fail, so a pause ends by itself too. The more it has
    /// passed over, the later, so that reading all that again is a small part of the relay's time.
    until: Instant,
    has_moved: bool,
}

pub(super) struct Topic {
    lanes: HashMap<Arc<str>, Lane>,
    /// These three may name lanes that have changed since, so each is checked as it is taken.
    ready: VecDeque<Arc<str>>,
    waiting: BinaryHeap<Reverse<(Instant, Arc<str>)>>,
    drained: Vec<Arc<str>>,
    sending: usize,
    moved_at: Instant,
    pause: Option<Pause>,
    last_failure: String,
}

impl Topic {
    pub fn new(now: Instant) -> Self {
        Self {
            lanes: HashMap::new(),
            ready: VecDeque::new(),
            waiting: BinaryHeap::new(),
            drained: Vec::new(),
            sending: 0,
            moved_at: now,
            pause: None,
            last_failure: String::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty() && self.pause.is_none()
    }

    pub fn admit(&mut self, message: Message, held: &mut Held) {
        let (position, partition) = (message.position(), message.0.receipt.partition);
        if let Some(pause) = &mut self.pause {
            pause.from = pause.from.min(position);
            pause.until += Duration::from_micros(200);
            return;
        }
        let lane = self
            .lanes
            .entry(Arc::clone(&message.0.key))
            .or_insert_with(|| {
                self.ready.push_back(Arc::clone(&message.0.key));
                Lane::new(partition)
            });
        if lane.passed_from.is_some() {
            lane.pass(position);
        } else {
            held.partitions.insert(position, partition);
            held.bytes += message.weight();
            lane.events.push_back(message);
        }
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
            // An event that will be rejected travels alone.
            let sound = lane
                .events
                .iter()
                .take(concurrency.events_per_key)
                .take_while(|message| message.fault().is_none());
            let events = if concurrency.events_per_key == 1 {
                1
            } else {
                sound.count().max(1)
            };
            lane.state = State::Sent { since: now, events };
            self.sending += 1;
            runs.push(lane.events.iter().take(events).cloned().collect());
        }
    }

    pub fn confirmed(&mut self, run: &[Message], now: Instant) {
        self.moved(&run[0], now, |lane| drop(lane.events.drain(..run.len())));
    }

    pub fn parked(&mut self, message: &Message, held: &mut Held, now: Instant) {
        self.moved(message, now, |lane| lane.truncate(0, held));
    }

    pub fn failed(&mut self, first: &Message, reason: &str, held: &mut Held, now: Instant) {
        let Some(lane) = self.lanes.get_mut(first.key()) else {
            return;
        };
        if lane.is_stale {
            return self.moved(first, now, |lane| lane.truncate(0, held));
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
            .flat_map(|lane| &lane.events)
    }

    pub fn discarded(&mut self, seqs: &HashSet<i64>, held: &mut Held, now: Instant) {
        let mut idle = Vec::new();
        for lane in self.lanes.values_mut() {
            if lane
                .events
                .iter()
                .any(|message| seqs.contains(&message.0.receipt.seq))
            {
                if lane.in_flight() == 0 {
                    idle.push(lane.events[0].clone());
                }
                lane.is_stale = true;
                lane.truncate(lane.in_flight(), held);
            }
        }
        idle.iter().for_each(|first| self.moved(first, now, |_| {}));
    }

    fn moved(&mut self, first: &Message, now: Instant, change: impl FnOnce(&mut Lane)) {
        let Some(lane) = self.lanes.get_mut(first.key()) else {
            return;
        };
        change(lane);
        self.sending -= usize::from(lane.in_flight() > 0);
        (self.moved_at, lane.failures, lane.is_stale) = (now, 0, false);
        if let Some(pause) = &mut self.pause {
            pause.has_moved = true;
        }
        if !lane.events.is_empty() {
            lane.state = State::Ready;
            self.ready.push_back(Arc::clone(&first.0.key));
        } else if lane.passed_from.is_some() {
            lane.state = State::Drained;
            self.drained.push(Arc::clone(&first.0.key));
        } else {
            self.lanes.remove(first.key());
        }
    }

    pub fn has_passed_over(&self) -> bool {
        self.pause.is_some() || self.lanes.values().any(|lane| lane.passed_from.is_some())
    }

    /// `None` stands for every key.
    pub fn passed_over(&self) -> Vec<Option<Arc<str>>> {
        if self.pause.is_some() {
            return vec![None];
        }
        let passed = self
            .lanes
            .iter()
            .filter(|(_, lane)| lane.passed_from.is_some());
        passed.map(|(key, _)| Some(Arc::clone(key))).collect()
    }

    pub fn resume(&mut self, now: Instant) -> Option<i64> {
        let mut lowest = None;
        if self
            .pause
            .as_ref()
            .is_some_and(|pause| pause.has_moved || pause.until <= now || self.lanes.is_empty())
        {
            lowest = self.pause.take().map(|pause| pause.from);
            self.moved_at = now;
        }
        for key in std::mem::take(&mut self.drained) {
            if self
                .lanes
                .get(&key)
                .is_some_and(|lane| lane.state == State::Drained)
            {
                lowest = lowest
                    .into_iter()
                    .chain(self.lanes.remove(&key).and_then(|lane| lane.passed_from))
                    .min();
            }
        }
        lowest
    }

    /// Frees what the lanes that do not move hold, down to about `limit`. Gives what they still hold.
    pub fn shed(&mut self, limit: Load, now: Instant, held: &mut Held) -> Load {
        let stalled = self.stalled_keys(now);
        let heads = self.cut_to_heads(&stalled, held);
        if !heads.reaches(1, limit) {
            return heads;
        }
        // The heads alone are too much. So nothing new is admitted, and a few of them stay to try with.
        self.pause.get_or_insert(Pause {
            from: i64::MAX,
            until: now + PAUSE,
            has_moved: false,
        });
        self.keep_a_few(
            &stalled,
            Load {
                events: limit.events / 8,
                bytes: limit.bytes / 2,
            },
            held,
        )
    }

    /// When nothing of the aggregate has moved for a while, the keys that wait their turn count too.
    fn stalled_keys(&self, now: Instant) -> Vec<Arc<str>> {
        let is_silent = now.duration_since(self.moved_at) > STALL;
        let is_stalled =
            |lane: &Lane| lane.state != State::Drained && (is_silent || lane.is_stuck(now));
        self.lanes
            .iter()
            .filter(|(_, lane)| is_stalled(lane))
            .map(|(key, _)| Arc::clone(key))
            .collect()
    }

    /// Leaves each lane what it has in flight, or else its first event. Gives what is left.
    fn cut_to_heads(&mut self, keys: &[Arc<str>], held: &mut Held) -> Load {
        let mut heads = Load::default();
        for key in keys {
            let Some(lane) = self.lanes.get_mut(key) else {
                continue;
            };
            lane.truncate(lane.in_flight().max(1), held);
            heads += lane.load();
        }
        heads
    }

    /// Keeps the lanes that are in flight, and others up to `share`, but at least one. The rest are read again after
    /// the pause. Gives what is left.
    fn keep_a_few(&mut self, keys: &[Arc<str>], share: Load, held: &mut Held) -> Load {
        let mut kept = Load::default();
        for key in keys {
            let (Some(lane), Some(pause)) = (self.lanes.get_mut(key), &mut self.pause) else {
                continue;
            };
            if lane.in_flight() > 0 || kept.events == 0 || !kept.reaches(1, share) {
                kept += lane.load();
                continue;
            }
            lane.truncate(0, held);
            pause.from = pause.from.min(lane.passed_from.unwrap_or(i64::MAX));
            self.lanes.remove(key);
        }
        self.ready.retain(|key| self.lanes.contains_key(key));
        kept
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
            lane.truncate(0, held);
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
