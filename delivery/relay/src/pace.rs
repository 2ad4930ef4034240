//! When to try something next.

use std::time::{Duration, Instant};

use outbox_runtime::__private::Backoff;

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));

/// A recurring task of which one runs at a time.
pub(crate) struct Pace {
    due: Instant,
    running: bool,
    failures: u32,
}

impl Pace {
    pub fn new(due: Instant) -> Self {
        Self {
            due,
            running: false,
            failures: 0,
        }
    }

    /// When it may start, unless it is running.
    pub fn due(&self) -> Option<Instant> {
        (!self.running).then_some(self.due)
    }

    pub fn is_running(&self) -> bool {
        self.running
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    /// Marks it as running, if it is due.
    pub fn start(&mut self, now: Instant) -> bool {
        let starts = !self.running && self.due <= now;
        self.running |= starts;
        starts
    }

    /// Makes it due, unless it is backing off.
    pub fn hurry(&mut self, now: Instant) {
        if self.failures == 0 {
            self.due = self.due.min(now);
        }
    }

    pub fn succeeded(&mut self, next: Instant) {
        *self = Self::new(next);
    }

    pub fn failed(&mut self, now: Instant) {
        self.failures = self.failures.saturating_add(1);
        (self.due, self.running) = (now + BACKOFF.after(self.failures), false);
    }
}
