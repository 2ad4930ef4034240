//! When the loop does its minor duties.

use std::time::{Duration, Instant};

use crate::timer::Timer;

pub(super) const TICK: Duration = Duration::from_millis(100);
pub(super) const TICK_AT_REST: Duration = Duration::from_secs(10);
/// The least time between two looks for discarded events.
const DISCARD_CHECK: Duration = Duration::from_secs(1);

pub(super) struct Checks {
    /// When to free memory and report health.
    pub next_tick: Instant,
    /// A stuck event is retried from memory, and neither a scan nor the WAL tells when an operator has discarded it.
    pub discards: Timer,
    /// Whether anything is left, for a relay that stops when the outbox is empty.
    pub emptiness: Option<Timer>,
}

impl Checks {
    pub fn new(until_empty: bool, now: Instant) -> Self {
        Self {
            next_tick: now,
            discards: Timer::new(now),
            emptiness: until_empty.then(|| Timer::new(now)),
        }
    }

    pub fn start_tick(&mut self, now: Instant) -> bool {
        let is_due = self.next_tick <= now;
        if is_due {
            self.next_tick = now + TICK;
        }
        is_due
    }

    pub fn looked_for_discards(&mut self, started: Instant, now: Instant) {
        self.discards
            .succeeded(now + ((now - started) * 10).clamp(DISCARD_CHECK, DISCARD_CHECK * 10));
    }
}
