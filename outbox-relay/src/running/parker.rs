//! Gathers rejected events, to be parked.

use std::time::Instant;

use crate::message::Message;
use crate::pace::Pace;

const BATCH: usize = 200;

/// Each event with the destination's reason.
pub(super) type Rejected = Vec<(Message, String)>;

pub(super) struct Parker {
    pub parks: Pace,
    waiting: Rejected,
}

impl Parker {
    pub fn new(now: Instant) -> Self {
        Self {
            parks: Pace::new(now),
            waiting: Vec::new(),
        }
    }

    pub fn add(&mut self, message: Message, reason: String) {
        self.waiting.push((message, reason));
    }

    pub fn due(&self) -> Option<Instant> {
        self.parks.due().filter(|_| !self.waiting.is_empty())
    }

    /// Gives events to park, if that is due.
    pub fn start(&mut self, now: Instant) -> Option<Rejected> {
        let count = self.waiting.len().min(BATCH);
        (count > 0 && self.parks.start(now)).then(|| self.waiting.drain(..count).collect())
    }

    pub fn failed(&mut self, rejected: Rejected, now: Instant) {
        self.waiting.extend(rejected);
        self.parks.failed(now);
    }
}
