//! When to try something next.

use std::time::{Duration, Instant};

use outbox_runtime::__private::Backoff;

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));

/// Times a recurring task, which runs once at a time and backs off after a failure.
pub(crate) struct Timer {
    due: Instant,
    running: bool,
    failures: u32,
}

impl Timer {
    pub fn new(due: Instant) -> Self {
        Self {
            due,
            running: false,
            failures: 0,
        }
    }

    /// When the task may start, or `None` while the task is running.
    pub fn due(&self) -> Option<Instant> {
        (!self.running).then_some(self.due)
    }

    pub fn is_running(&self) -> bool {
        self.running
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    /// Marks the task as running if it is due, and says whether it was.
    pub fn start(&mut self, now: Instant) -> bool {
        let starts = !self.running && self.due <= now;
        self.running |= starts;
        starts
    }

    /// Makes the task due, unless the task is backing off.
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
