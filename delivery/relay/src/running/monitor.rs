//! What a running relay tells about itself.

use std::time::{Duration, Instant};

use outbox_broker::monitor::Shared;

use crate::database::cdc::Slot;

/// A view of one [`Relay`](crate::Relay), for your own health checks. Clones show the same relay.
#[derive(Clone, Debug, Default)]
pub struct Monitor(Shared<State>);

/// A relay's figures at one moment. The first three describe the whole outbox, and are read every few seconds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// Undelivered events, without the dead ones.
    pub pending: u64,
    /// How long the oldest undelivered event, dead or not, has been in the outbox.
    pub oldest_age: Duration,
    /// Rejected events that wait for an operator.
    pub dead: u64,
    /// Events that the destination has confirmed to this relay.
    pub published: u64,
    /// Tries that met an outage.
    pub failures: u64,
    /// Events that this relay has parked.
    pub rejected: u64,
    /// How many of the 64 partitions this relay publishes.
    pub partitions: u32,
    /// Whether events come from the WAL now, and not from queries.
    pub reads_wal: bool,
    /// The replication slot of CDC mode, if there is one, whatever this relay's own mode.
    pub slot: Option<Slot>,
    /// Why the destination is failing, if it is.
    pub destination_error: Option<String>,
    /// Why the database is failing, if it is.
    pub database_error: Option<String>,
    /// Why a relay in CDC mode cannot read the WAL, if it cannot.
    pub(crate) wal_error: Option<String>,
    /// Why scheduled events cannot be moved into the outbox, if they cannot.
    pub(crate) scheduler_error: Option<String>,
    /// The error that the relay is stopping for, if there is one.
    pub(crate) fatal_error: Option<String>,
}

impl Stats {
    /// Why the relay is not ready: the gravest of its errors.
    pub fn error(&self) -> Option<&str> {
        let errors = [
            &self.fatal_error,
            &self.database_error,
            &self.destination_error,
            &self.wal_error,
            &self.scheduler_error,
        ];
        errors.into_iter().find_map(Option::as_deref)
    }
}

#[derive(Clone, Debug, Default)]
struct State {
    stats: Stats,
    /// When `oldest_age` was read.
    surveyed_at: Option<Instant>,
    turned_at: Option<Instant>,
}

impl Monitor {
    /// The current figures.
    pub fn stats(&self) -> Stats {
        let state = self.0.lock();
        let mut stats = state.stats.clone();
        if stats.pending + stats.dead > 0 {
            stats.oldest_age += state.surveyed_at.map_or(Duration::ZERO, |at| at.elapsed());
        }
        stats
    }

    /// Whether the relay's loop is turning. No outage makes this false, since a restart would not help.
    pub fn is_live(&self) -> bool {
        self.0
            .lock()
            .turned_at
            .is_some_and(|at| at.elapsed() < Duration::from_secs(60))
    }

    /// Whether it is live, and has no [error](Stats::error).
    pub fn is_ready(&self) -> bool {
        self.is_live() && self.stats().error().is_none()
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Stats)) {
        change(&mut self.0.lock().stats);
    }

    pub(crate) fn surveyed(&self, pending: u64, dead: u64, oldest_age: Duration) {
        let mut state = self.0.lock();
        (
            state.stats.pending,
            state.stats.dead,
            state.stats.oldest_age,
        ) = (pending, dead, oldest_age);
        state.surveyed_at = Some(Instant::now());
    }

    pub(crate) fn stopped(&self) {
        let mut state = self.0.lock();
        (state.turned_at, state.stats.partitions) = (None, 0);
    }

    /// Notes that the loop has turned.
    pub(crate) fn turned(&self, now: Instant) {
        self.0.lock().turned_at = Some(now);
    }

    pub(crate) fn has_surveyed(&self) -> bool {
        self.0.lock().surveyed_at.is_some()
    }
}
