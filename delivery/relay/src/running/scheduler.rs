//! Moves scheduled events into the outbox when they are due.

use std::sync::Arc;
use std::time::{Duration, Instant};

use outbox_runtime::Dialect;
use tokio::sync::Notify;

use super::monitor::Monitor;
use crate::database::schema::Presence;
use crate::error::Error;
use crate::outbox::Outbox;

/// An event that is scheduled for sooner than this may be so much late.
pub(super) const LOOK: Duration = Duration::from_millis(750);
/// After an event that is due could not be moved, as while it is being cancelled.
const AGAIN: Duration = Duration::from_millis(50);
const BATCH: u64 = 1000;
/// A batch's ids must fit in MariaDB's `group_concat_max_len`, which is 1 MB by default.
const MOST_GROWTH: u64 = 20;

impl Outbox {
    /// Moves the scheduled events that are due into the outbox, and gives their number. A relay does this by itself, so
    /// call it only where Debezium delivers, about twice a second.
    pub async fn enqueue_due(&self) -> Result<u64, Error> {
        self.require_scheduled().await?;
        let (mut scheduler, mut total) = (Scheduler::default(), 0);
        loop {
            match scheduler.step(self).await {
                Ok((0, _)) => break,
                Ok((moved, _)) => total += moved,
                Err(error) if scheduler.batch() == 1 => return Err(error),
                Err(_) => {}
            }
        }
        // No relay does this where Debezium delivers.
        while self.database.prune_key_locks().await? {}
        Ok(total)
    }
}

/// Runs until it is dropped.
pub(super) async fn run(outbox: Outbox, monitor: Monitor, enqueued: Arc<Notify>) {
    let mut scheduler = Scheduler::default();
    loop {
        let outcome = scheduler.step(&outbox).await;
        let error = outcome.as_ref().err().map(ToString::to_string);
        monitor.update(|stats| {
            if let (None, Some(error)) = (&stats.scheduler_error, &error) {
                tracing::warn!(
                    error,
                    "cannot enqueue the scheduled events that are due; retrying"
                );
            }
            stats.scheduler_error = error;
        });
        let (moved, rest) = outcome.unwrap_or((0, LOOK));
        if moved > 0 {
            enqueued.notify_one();
        }
        tokio::time::sleep(rest).await;
    }
}

#[derive(Default)]
pub(super) struct Scheduler {
    is_installed: bool,
    /// Large events may be too many for one transaction's time.
    failures: u32,
}

impl Scheduler {
    /// Gives how many it has moved, and how long to rest.
    pub async fn step(&mut self, outbox: &Outbox) -> Result<(u64, Duration), Error> {
        let outcome = self.try_step(outbox).await;
        match &outcome {
            Ok(_) => self.failures = self.failures.saturating_sub(1),
            Err(_) => (self.is_installed, self.failures) = (false, (self.failures + 1).min(3)),
        }
        outcome
    }

    /// Moves a batch. Events also count as due while another transaction is moving them.
    pub async fn had_any_due(&mut self, outbox: &Outbox) -> Result<bool, Error> {
        let (moved, rest) = self.step(outbox).await?;
        Ok(moved > 0 || rest == AGAIN)
    }

    async fn try_step(&mut self, outbox: &Outbox) -> Result<(u64, Duration), Error> {
        let database = &outbox.database;
        self.is_installed =
            self.is_installed || database.scheduled_table().await? != Presence::Missing;
        if !self.is_installed {
            return Ok((0, LOOK));
        }
        let asked_at = Instant::now();
        let rest = database.time_until_due().await?.unwrap_or(LOOK);
        if !rest.is_zero() {
            return Ok((0, rest.min(LOOK)));
        }
        // Beside an old snapshot, each look at a MySQL table walks past all that earlier batches have deleted. So a batch
        // grows with the time of the look.
        let growth = match outbox.dialect() {
            Dialect::MySql if self.failures == 0 => asked_at
                .elapsed()
                .as_millis()
                .try_into()
                .unwrap_or(u64::MAX)
                .clamp(1, MOST_GROWTH),
            _ => 1,
        };
        let started = Instant::now();
        let moved = database.enqueue_due(self.batch() * growth).await?;
        let rest = match (moved, outbox.dialect()) {
            (0, _) => AGAIN,
            // SQLite has no queue for its lock, so the application gets it only while it is free.
            (_, Dialect::Sqlite) => started.elapsed().min(LOOK),
            _ => Duration::ZERO,
        };
        Ok((moved, rest))
    }

    fn batch(&self) -> u64 {
        BATCH / 10_u64.pow(self.failures)
    }
}
