//! How long to wait before trying again.

use std::time::Duration;

/// A wait that doubles with each failure in a row.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
}

impl Backoff {
    /// For a server that is down: from 50 ms up to 5 seconds.
    pub const OUTAGE: Self = Self::new(Duration::from_millis(50), Duration::from_secs(5));

    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest }
    }

    /// The wait after so many failures, from 1.
    pub fn after(self, failures: u32) -> Duration {
        self.first
            .saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)))
            .min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::Backoff;

    #[test]
    fn it_doubles_up_to_its_limit() {
        let waits =
            [1, 2, 7, 8, u32::MAX].map(|failures| Backoff::OUTAGE.after(failures).as_millis());
        assert_eq!(waits, [50, 100, 3200, 5000, 5000]);
    }
}
