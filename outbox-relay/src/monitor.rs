//! What a running relay tells about itself, as a struct and through the `metrics` facade.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use metrics::{counter, describe_counter, describe_gauge, gauge};

use crate::{ProjectionLag, Slot};

/// A view of one [`Relay`](crate::Relay), for your own health checks. Clones show the same relay.
#[derive(Clone, Debug, Default)]
pub struct Monitor(Arc<Mutex<State>>);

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
}

#[derive(Debug, Default)]
struct State {
    stats: Stats,
    /// When `oldest_age` was read.
    surveyed_at: Option<Instant>,
    turned_at: Option<Instant>,
}

impl Monitor {
    /// The current figures.
    pub fn stats(&self) -> Stats {
        let state = self.state();
        let mut stats = state.stats.clone();
        if stats.pending + stats.dead > 0 {
            stats.oldest_age += state.surveyed_at.map_or(Duration::ZERO, |at| at.elapsed());
        }
        stats
    }

    /// Whether the relay's loop is turning. No outage makes this false, since a restart would not help.
    pub fn is_live(&self) -> bool {
        self.state().turned_at.is_some_and(|at| at.elapsed() < Duration::from_secs(60))
    }

    /// Whether it is live, and neither the database nor the destination is failing.
    pub fn is_ready(&self) -> bool {
        let stats = self.stats();
        self.is_live() && stats.database_error.is_none() && stats.destination_error.is_none()
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Stats)) {
        change(&mut self.state().stats);
    }

    pub(crate) fn surveyed(&self, pending: u64, dead: u64, oldest_age: Duration) {
        let mut state = self.state();
        (state.stats.pending, state.stats.dead, state.stats.oldest_age) = (pending, dead, oldest_age);
        state.surveyed_at = Some(Instant::now());
    }

    pub(crate) fn stopped(&self) {
        self.state().turned_at = None;
    }

    pub(crate) fn describe() {
        describe_gauge!("outbox_pending_events", "Undelivered events, without the dead ones");
        describe_gauge!("outbox_oldest_age_seconds", "Age of the oldest undelivered event, dead or not");
        describe_gauge!("outbox_dead_events", "Rejected events that wait for an operator");
        describe_gauge!("outbox_partitions", "Partitions that this relay publishes, of 64");
        describe_gauge!("outbox_destination_up", "0 while an event meets an outage");
        describe_gauge!("outbox_database_up", "0 while the database fails");
        describe_gauge!("outbox_reads_wal", "1 while events come from the WAL");
        describe_gauge!("outbox_retained_wal_bytes", "WAL that the server keeps for the replication slot");
        describe_gauge!("outbox_slot_unread", "1 while the replication slot exists and nobody reads it");
        describe_gauge!("outbox_projection_lag_events", "Stored events that a projection has yet to look at");
        describe_gauge!("outbox_projection_failing", "1 while a projection is stuck");
        describe_counter!("outbox_published_events_total", "Events that the destination has confirmed");
        describe_counter!("outbox_publish_failures_total", "Tries that met an outage");
        describe_counter!("outbox_rejected_events_total", "Events that this relay has parked");
    }

    /// Notes that the loop has turned, and hands the figures to the recorder.
    #[allow(clippy::cast_precision_loss, reason = "a gauge is a float")]
    pub(crate) fn report(&self, now: Instant) {
        self.state().turned_at = Some(now);
        let stats = self.stats();
        // An empty outbox must not be claimed before it has been looked at.
        if self.state().surveyed_at.is_some() {
            gauge!("outbox_pending_events").set(stats.pending as f64);
            gauge!("outbox_oldest_age_seconds").set(stats.oldest_age);
            gauge!("outbox_dead_events").set(stats.dead as f64);
        }
        gauge!("outbox_partitions").set(stats.partitions);
        gauge!("outbox_destination_up").set(u8::from(stats.destination_error.is_none()));
        gauge!("outbox_database_up").set(u8::from(stats.database_error.is_none()));
        gauge!("outbox_reads_wal").set(u8::from(stats.reads_wal));
        gauge!("outbox_retained_wal_bytes").set(stats.slot.as_ref().map_or(0, |slot| slot.retained_wal_bytes) as f64);
        gauge!("outbox_slot_unread").set(u8::from(stats.slot.is_some_and(|slot| !slot.active)));
        counter!("outbox_published_events_total").absolute(stats.published);
        counter!("outbox_publish_failures_total").absolute(stats.failures);
        counter!("outbox_rejected_events_total").absolute(stats.rejected);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A projector reports these too, but not once it has died. Those that are gone since `before` go to 0.
#[allow(clippy::cast_precision_loss, reason = "a gauge is a float")]
pub(crate) fn report_projections(before: &[ProjectionLag], now: &[ProjectionLag]) {
    let gone = before.iter().filter(|old| !now.iter().any(|new| (&new.name, new.version) == (&old.name, old.version)));
    for (projection, exists) in gone.map(|old| (old, false)).chain(now.iter().map(|new| (new, true))) {
        let labels = [("projection", projection.name.clone()), ("version", projection.version.to_string())];
        gauge!("outbox_projection_lag_events", &labels).set(if exists { projection.lag as f64 } else { 0.0 });
        gauge!("outbox_projection_failing", &labels).set(u8::from(exists && projection.error.is_some()));
    }
}
