//! Gathers rejected events, to be parked.

use std::time::Instant;

use crate::message::Message;
use crate::timer::Timer;

const BATCH: usize = 2000;
/// A batch ends with the reason that takes it to this size.
const BATCH_BYTES: usize = 1 << 20;

/// Each event with the destination's reason.
pub(super) type Rejected = Vec<(Message, String)>;

pub(super) struct Parker {
    pub parks: Timer,
    waiting: Rejected,
}

impl Parker {
    pub fn new(now: Instant) -> Self {
        Self {
            parks: Timer::new(now),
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
        if self.waiting.is_empty() || !self.parks.start(now) {
            return None;
        }
        let mut bytes = 0;
        let fits = |(_, reason): &&(Message, String)| {
            let earlier = bytes;
            bytes += reason.len();
            earlier < BATCH_BYTES
        };
        let count = self.waiting.iter().take(BATCH).take_while(fits).count();
        Some(self.waiting.drain(..count).collect())
    }

    pub fn failed(&mut self, rejected: Rejected, now: Instant) {
        self.waiting.extend(rejected);
        self.parks.failed(now);
    }
}
