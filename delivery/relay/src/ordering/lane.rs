//! The events of one key that are in memory.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use outbox_runtime::EventId;

use crate::message::{Load, Message};

/// A key or an aggregate counts as stalled after this long without an answer.
pub(super) const STALL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    Sent {
        since: Instant,
        events: usize,
    },
    /// The lane's first event is being parked.
    Rejected {
        since: Instant,
    },
    Waiting {
        until: Instant,
    },
    /// The lane is empty, and waits for a refill.
    Drained,
}

/// The events that a key or an aggregate has left in the table. Until the backlog ends, only refills admit its events.
#[derive(Clone, Copy)]
pub(super) struct Backlog {
    /// Every event that the scans have skipped is at or above this position.
    pub from: i64,
    /// The number of the last refill that was started for this backlog.
    pub turn: u64,
    /// A refill is under way, and no event has been dropped from memory since the refill began.
    pub is_refilling: bool,
}

impl Backlog {
    /// A backlog with no skipped event yet.
    pub const EMPTY: Self = Self {
        from: i64::MAX,
        turn: 0,
        is_refilling: false,
    };

    /// Records that events from `position` on may be left in the table, and cancels any refill under way.
    pub fn pass(&mut self, position: i64) {
        (self.from, self.is_refilling) = (self.from.min(position), false);
    }

    /// Joins a refill that reads from `from`. A backlog that starts later keeps its turn: the page may end before it.
    pub fn start_refill(&mut self, from: i64, turn: u64) {
        self.is_refilling = true;
        if self.from == from {
            self.turn = turn;
        }
    }

    /// Moves the backlog past `end`, if its refill is still under way.
    pub fn finish_refill(&mut self, end: i64) {
        if self.is_refilling {
            (self.from, self.is_refilling) = (self.from.max(end + 1), false);
        }
    }
}

pub(super) struct Lane {
    events: VecDeque<Message>,
    load: Load,
    pub partition: u8,
    pub state: State,
    pub failures: u32,
    /// How many events to send one at a time, because their run was only partly confirmed.
    pub singles: usize,
    pub backlog: Option<Backlog>,
    /// How many of the key's events were read and then dropped.
    pub wasted: usize,
    /// An operator may have discarded the events in flight, so they must not be retried from memory.
    pub is_stale: bool,
}

impl Lane {
    pub fn new(partition: u8) -> Self {
        Self {
            events: VecDeque::new(),
            load: Load::default(),
            partition,
            state: State::Ready,
            failures: 0,
            singles: 0,
            backlog: None,
            wasted: 0,
            is_stale: false,
        }
    }

    pub fn events(&self) -> &VecDeque<Message> {
        &self.events
    }

    pub fn load(&self) -> Load {
        self.load
    }

    /// How many events at the front wait for an answer from the destination or the database.
    pub fn in_flight(&self) -> usize {
        match self.state {
            State::Sent { events, .. } => events,
            State::Rejected { .. } => 1,
            _ => 0,
        }
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        self.failures > 0
            || matches!(self.state, State::Sent { since, .. } | State::Rejected { since } if now.duration_since(since) > STALL)
    }

    pub fn push(&mut self, message: Message, held: &mut Held) {
        held.positions
            .insert(message.position(), (self.partition, message.id()));
        held.bytes += message.weight();
        self.load.add(&message);
        self.events.push_back(message);
    }

    /// Removes the first `events`, which are delivered. Their positions stay held.
    pub fn pop(&mut self, events: usize, held: &mut Held) -> Load {
        let load = Load::of(self.events.range(..events));
        self.events.drain(..events);
        self.load -= load;
        held.bytes -= load.bytes;
        load
    }

    pub fn pass(&mut self, position: i64) {
        self.backlog.get_or_insert(Backlog::EMPTY).pass(position);
    }

    /// Keeps the first `length` events, and leaves the rest to a refill.
    pub fn truncate(&mut self, length: usize, held: &mut Held) {
        if let Some(position) = self.drop_after(length, held) {
            self.pass(position);
        }
    }

    /// Keeps the first `length` events. Returns the lowest dropped position, which the caller must have read again.
    pub fn drop_after(&mut self, length: usize, held: &mut Held) -> Option<i64> {
        if length >= self.events.len() {
            return None;
        }
        let dropped = self.events.split_off(length);
        self.events.shrink_to_fit();
        self.wasted += dropped.len();
        self.load -= Load::of(&dropped);
        for message in &dropped {
            held.bytes -= message.weight();
            held.positions.remove(&message.position());
        }
        dropped.iter().map(Message::position).min()
    }
}

/// The events that have been read and are not deleted yet.
#[derive(Default)]
pub(super) struct Held {
    /// The partition and the id of each position.
    pub positions: BTreeMap<i64, (u8, EventId)>,
    pub bytes: usize,
}
