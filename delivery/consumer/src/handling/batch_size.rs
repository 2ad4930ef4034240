//! How many events share a transaction. A batch saves round trips and commits, but its events run in turn and hold
//! their locks together. Batches therefore grow only while the handler is quick and the transactions commit.

use std::time::{Duration, Instant};

/// How long the handlers of one transaction should take together.
const TARGET: Duration = Duration::from_millis(50);
/// How long batching stays off after a deadlock or a slow handler. The database takes a second to find each deadlock.
const COOLDOWN: Duration = Duration::from_secs(30);

pub(super) struct BatchSize {
    size: usize,
    limit: usize,
    cooldown_until: Option<Instant>,
}

impl BatchSize {
    pub fn new(limit: usize) -> Self {
        Self {
            size: 1,
            limit,
            cooldown_until: None,
        }
    }

    pub fn get(&self, now: Instant) -> usize {
        if self.cooldown_until.is_some_and(|until| now < until) {
            1
        } else {
            self.size
        }
    }

    pub fn committed(&mut self, events: usize, took: Duration) {
        let fitting = TARGET.as_nanos() * events as u128 / took.as_nanos().max(1);
        self.size = usize::try_from(fitting)
            .unwrap_or(usize::MAX)
            .min(2 * self.size)
            .clamp(1, self.limit);
    }

    pub fn failed(&mut self) {
        self.size = 1;
    }

    /// Turns batching off for a while, after a batch has met a deadlock or a slow handler.
    pub fn cool_down(&mut self, now: Instant) {
        self.cooldown_until = Some(now + COOLDOWN);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_only_as_far_as_the_handler_is_quick() {
        let now = Instant::now();
        for (microseconds, expected) in [(100, 100), (5_000, 10), (40_000, 1), (2_000_000, 1)] {
            let mut size = BatchSize::new(100);
            for _ in 0..20 {
                let events = size.get(now);
                size.committed(events, Duration::from_micros(microseconds * events as u64));
            }
            assert_eq!(size.get(now), expected);
            size.cool_down(now);
            assert_eq!((size.get(now), size.get(now + COOLDOWN)), (1, expected));
        }
    }
}
