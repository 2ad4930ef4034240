//! The events of one key that are in memory.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use crate::message::{Load, Message};

/// Without an answer for this long, a key or an aggregate does not move.
pub(super) const STALL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    Sent {
        since: Instant,
        events: usize,
    },
    Waiting {
        until: Instant,
    },
    /// It is empty, and waits for the cursor to go back.
    Drained,
}

pub(super) struct Lane {
    pub events: VecDeque<Message>,
    pub partition: u8,
    pub state: State,
    pub failures: u32,
    /// The lowest position that was left in the table for lack of memory. No later event is admitted.
    pub passed_from: Option<i64>,
    /// What is in flight may have been discarded, and must not be tried again from memory.
    pub is_stale: bool,
}

impl Lane {
    pub fn new(partition: u8) -> Self {
        Self {
            events: VecDeque::new(),
            partition,
            state: State::Ready,
            failures: 0,
            passed_from: None,
            is_stale: false,
        }
    }

    pub fn load(&self) -> Load {
        Load {
            events: self.events.len(),
            bytes: self.events.iter().map(Message::weight).sum(),
        }
    }

    pub fn in_flight(&self) -> usize {
        if let State::Sent { events, .. } = self.state {
            events
        } else {
            0
        }
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        self.failures > 0
            || matches!(self.state, State::Sent { since, .. } if now.duration_since(since) > STALL)
    }

    pub fn pass(&mut self, position: i64) {
        self.passed_from = Some(self.passed_from.map_or(position, |from| from.min(position)));
    }

    pub fn truncate(&mut self, length: usize, held: &mut Held) {
        for message in self.events.split_off(length.min(self.events.len())) {
            self.pass(message.position());
            held.forget(&message);
        }
        self.events.shrink_to_fit();
    }
}

/// Every event from its scan to its delete.
#[derive(Default)]
pub(super) struct Held {
    /// The partition of each position.
    pub partitions: BTreeMap<i64, u8>,
    pub bytes: usize,
}

impl Held {
    fn forget(&mut self, message: &Message) {
        self.bytes -= message.weight();
        self.partitions.remove(&message.position());
    }
}
