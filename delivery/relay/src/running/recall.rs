//! When a relay with several destinations must read what they have confirmed of the events that were parked.

use std::time::Instant;

use crate::timer::Timer;

/// A retry raises the epoch. So nothing that was read in a new epoch is published until the confirmations are in.
pub(super) struct Recall {
    pub reads: Timer,
    is_used: bool,
    epoch: Option<i64>,
}

impl Recall {
    pub fn new(has_several_destinations: bool, now: Instant) -> Self {
        Self {
            reads: Timer::new(now),
            is_used: has_several_destinations,
            epoch: None,
        }
    }

    pub fn is_behind(&self, epoch: Option<i64>) -> bool {
        self.is_used && epoch.is_some() && epoch != self.epoch
    }

    /// `epoch` is the one in which the read began.
    pub fn read(&mut self, epoch: Option<i64>, now: Instant) {
        self.epoch = epoch;
        self.reads.succeeded(now);
    }

    pub fn forget(&mut self) {
        self.epoch = None;
    }
}
