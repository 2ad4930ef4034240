//! How much to send after a queue has refused a message.
//!
//! Every other bound queue keeps a copy of each refused message. So after a refusal single messages try, further and
//! further apart, and the batches grow again only as they are taken.

use std::time::{Duration, Instant};

use outbox_runtime::__private::Backoff;

const PAUSE: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));

pub(super) struct Throttle {
    window: usize,
    /// Batches with a refusal, since a message was last taken.
    refusals: u32,
    paused_until: Option<Instant>,
}

impl Throttle {
    pub fn new() -> Self {
        Self {
            window: usize::MAX,
            refusals: 0,
            paused_until: None,
        }
    }

    /// How many messages may go at once.
    pub fn allowance(&self, now: Instant) -> usize {
        if self.paused_until.is_some_and(|until| now < until) {
            0
        } else {
            self.window
        }
    }

    pub fn answered(&mut self, taken: usize, refused: usize, now: Instant) {
        if taken > 0 {
            (self.window, self.refusals) = (self.window.saturating_add(taken), 0);
        }
        if refused > 0 {
            self.refusals = self.refusals.saturating_add(1);
            (self.window, self.paused_until) = (1, Some(now + PAUSE.after(self.refusals)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_gets_two_tries_a_minute_and_then_growing_batches() {
        let (mut throttle, start, mut sent) = (Throttle::new(), Instant::now(), 0);
        throttle.answered(0, 2000, start);
        for now in (0..6000).map(|tenths| start + Duration::from_millis(100) * tenths) {
            let allowed = throttle.allowance(now);
            throttle.answered(0, allowed, now);
            sent += allowed;
        }
        assert_eq!(sent, 9 + 18);

        let later = start + Duration::from_secs(630);
        let batches = [(); 4].map(|()| {
            let allowed = throttle.allowance(later);
            throttle.answered(allowed, 0, later);
            allowed
        });
        assert_eq!(batches, [1, 2, 4, 8]);
    }
}
