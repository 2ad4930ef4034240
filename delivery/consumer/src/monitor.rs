//! What a running consumer tells about itself.

use std::collections::BTreeMap;
use std::time::Duration;

use outbox_broker::monitor::Shared;

/// A view of one [`Consumer`](crate::Consumer), for your own health checks. Clones show the same consumer.
#[derive(Clone, Debug, Default)]
pub struct Monitor(Shared<State>);

/// A consumer's figures at one moment. The first three are for all of its instances, and are read about every second.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Events that hold their key: for a retry, an operator or a newer build.
    pub parked: u64,
    /// Events that are stored behind those.
    pub waiting: u64,
    /// How long the oldest of all these has been stored.
    pub oldest_age: Duration,
    /// Events whose effect this instance has committed.
    pub handled: u64,
    /// Deliveries of events that were claimed already.
    pub duplicates: u64,
    /// Events of types outside the set.
    pub skipped: u64,
    /// The same by aggregate and name, for the first 1,000 types.
    pub skipped_types: BTreeMap<(String, String), u64>,
    /// Attempts that have failed, and messages that could not be read.
    pub failures: u64,
    /// Whether this instance leaves the reading to another. It is false while the database cannot tell.
    pub is_standby: bool,
    /// Why it takes no more events, while [`max_parked`](crate::Consumer::max_parked) is reached.
    pub(crate) full_error: Option<String>,
    /// Why the broker is failing, or at which gap the consumer has stopped.
    pub source_error: Option<String>,
    /// Why the database is failing, if it is.
    pub database_error: Option<String>,
}

impl Stats {
    /// Why the consumer is not ready: the gravest of its errors.
    pub fn error(&self) -> Option<&str> {
        [&self.database_error, &self.full_error, &self.source_error]
            .into_iter()
            .find_map(Option::as_deref)
    }
}

#[derive(Clone, Debug, Default)]
struct State {
    stats: Stats,
    is_live: bool,
}

impl Monitor {
    /// The current figures.
    pub fn stats(&self) -> Stats {
        self.0.lock().stats.clone()
    }

    /// Whether the consumer has started, and has not stopped. No outage makes this false, since a restart would not help.
    pub fn is_live(&self) -> bool {
        self.0.lock().is_live
    }

    /// Whether it is live, and has no [error](Stats::error). A standby is ready.
    pub fn is_ready(&self) -> bool {
        self.is_live() && self.update(|stats| stats.error().is_none())
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut Stats) -> T) -> T {
        change(&mut self.0.lock().stats)
    }

    pub(crate) fn set_live(&self, is_live: bool) {
        self.0.lock().is_live = is_live;
    }

    /// Sets or clears one of the errors. It logs when that comes and when it goes, and not each time in between.
    pub(crate) fn report(
        &self,
        consumer: &str,
        field: fn(&mut Stats) -> &mut Option<String>,
        error: Option<String>,
    ) {
        match (
            self.update(|stats| std::mem::replace(field(stats), error.clone())),
            error,
        ) {
            (None, Some(error)) => tracing::warn!(consumer, error, "the consumer waits"),
            (Some(was), None) => tracing::info!(consumer, was, "the consumer goes on"),
            _ => {}
        }
    }
}
