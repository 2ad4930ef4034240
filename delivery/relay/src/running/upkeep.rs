//! The work that reads whole tables: measuring the backlog, and sweeping for what the queue has missed.

use std::time::{Duration, Instant};

use super::meter::{Label, report_projections};
use super::monitor::Monitor;
use super::scheduler::Scheduler;
use crate::error::Error;
use crate::outbox::Outbox;

/// Runs until it is dropped. Each task rests many times as long as it took, so a large backlog is not read all day.
/// Each round begins with `pause`, unless expired copies are left.
pub(crate) async fn run(outbox: Outbox, monitor: Monitor, labels: Vec<Label>, pause: Duration) {
    let mut sweep_due = Instant::now() + Duration::from_secs(2);
    let (mut projections, mut is_pruning) = (Vec::new(), false);
    loop {
        if !is_pruning {
            tokio::time::sleep(pause).await;
        }
        let started = Instant::now();
        match outbox.database.backlog().await {
            Ok(backlog) => monitor.surveyed(backlog.pending, backlog.dead, backlog.oldest_age),
            Err(error) => tracing::warn!(%error, "cannot measure the backlog"),
        }
        let rest = (started.elapsed() * 20).clamp(Duration::from_secs(2), Duration::from_secs(30));
        let swept = sweep_due <= started;
        if swept {
            if let Ok(slot) = outbox.slot().await {
                monitor.update(|stats| stats.slot = slot);
            }
            if let Ok(now) = outbox.database.projections().await {
                report_projections(
                    &labels,
                    &std::mem::replace(&mut projections, now),
                    &projections,
                );
            }
            let started = Instant::now();
            if let Err(error) = sweep(&outbox).await {
                tracing::warn!(%error, "cannot sweep the outbox");
            }
            sweep_due = Instant::now()
                + (started.elapsed() * 50).clamp(Duration::from_secs(10), Duration::from_secs(300));
        }
        // While expired copies are left, pruning goes on with no sweep in between.
        if swept || is_pruning {
            let outcome = prune(&outbox).await;
            is_pruning = outcome
                .inspect_err(|error| tracing::warn!(%error, "cannot prune"))
                .unwrap_or(false);
        }
        tokio::time::sleep(rest).await;
    }
}

/// Whether any relay has anything left to do.
pub(super) async fn has_deliverable(outbox: &Outbox) -> Result<bool, Error> {
    // A relay that runs until the outbox is empty may never reach its first sweep.
    while outbox.database.prune_key_locks().await? {}
    Ok(Scheduler::default().had_any_due(outbox).await?
        || outbox.database.has_queued().await?
        || sweep(outbox).await?
        || outbox.database.has_queued().await?)
}

/// Says whether it found anything that the queue had missed.
async fn sweep(outbox: &Outbox) -> Result<bool, Error> {
    let released = outbox.database.release_vanished().await?;
    let queued = outbox.database.queue_unstamped().await?;
    if queued {
        tracing::warn!(
            "some events were inserted with triggers off; they are delivered, but in no promised order"
        );
    }
    Ok(released || queued)
}

/// Deletes expired copies and idle locks, a few thousand to a transaction, for a few seconds. Says whether any may be
/// left.
async fn prune(outbox: &Outbox) -> Result<bool, Error> {
    let started = Instant::now();
    while outbox.database.prune_retained(5000).await? | outbox.database.prune_key_locks().await? {
        if started.elapsed() > Duration::from_secs(5) {
            return Ok(true);
        }
    }
    Ok(false)
}
