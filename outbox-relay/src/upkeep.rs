//! The work that reads whole tables: measuring the backlog, and sweeping for what the queue has missed.

use std::time::{Duration, Instant};

use crate::database::Job;
use crate::dead::release;
use crate::meter::{Label, report_projections};
use crate::queue::LOCK_PARKED;
use crate::{Error, Monitor, Outbox, Slot};

/// Runs until it is dropped. Each task rests many times as long as it took, so a large backlog is not read all day.
pub(crate) async fn run(outbox: Outbox, monitor: Monitor, labels: Vec<Label>) {
    let mut sweep_due = Instant::now() + Duration::from_secs(2);
    let (mut projections, mut is_pruning) = (Vec::new(), false);
    loop {
        let started = Instant::now();
        match outbox.backlog().await {
            Ok(backlog) => monitor.surveyed(backlog.pending, backlog.dead, backlog.oldest_age),
            Err(error) => tracing::warn!(%error, "cannot measure the backlog"),
        }
        let rest = (started.elapsed() * 20).clamp(Duration::from_secs(2), Duration::from_secs(30));
        let swept = sweep_due <= started;
        if swept {
            watch_slot(&outbox, &monitor).await;
            if let Ok(now) = outbox.projections().await {
                report_projections(&labels, &std::mem::replace(&mut projections, now), &projections);
            }
            let started = Instant::now();
            if let Err(error) = outbox.sweep().await {
                tracing::warn!(%error, "cannot sweep the outbox");
            }
            sweep_due =
                Instant::now() + (started.elapsed() * 50).clamp(Duration::from_secs(10), Duration::from_secs(300));
        }
        // While expired copies are left, pruning goes on with no sweep in between.
        if swept || is_pruning {
            let outcome = outbox.prune_retained().await;
            is_pruning = outcome
                .inspect_err(|error| tracing::warn!(%error, "cannot prune the retained events"))
                .unwrap_or(false);
        }
        tokio::time::sleep(rest).await;
    }
}

async fn watch_slot(outbox: &Outbox, monitor: &Monitor) {
    let Ok(slot) = outbox.slot().await else { return };
    monitor.update(|stats| {
        // Between two relays, a slot is unread for a moment.
        if let (Some(before), Some(slot)) = (&stats.slot, &slot)
            && !before.active
            && !slot.active
        {
            let Slot { name, retained_wal_bytes, .. } = slot;
            tracing::warn!(
                slot = name,
                retained_wal_bytes,
                "nobody reads the slot: run a relay in cdc mode, or `outbox cdc remove`"
            );
        }
        stats.slot = slot;
    });
}

pub(crate) struct Backlog {
    pub pending: u64,
    pub dead: u64,
    pub oldest_age: Duration,
}

impl Outbox {
    pub(crate) async fn backlog(&self) -> Result<Backlog, Error> {
        let sql = format!(
            "SELECT count(*), (SELECT count(*) FROM outbox_parked WHERE reason IS NOT NULL), coalesce({}, 0) FROM outbox",
            self.0.age("min(enqueued_at)")
        );
        let row = self.one(Job::Survey, sql).await?;
        let (all, dead): (u64, u64) = (row.parse(0)?, row.parse(1)?);
        let oldest_age = Duration::try_from_secs_f64(row.parse(2)?).unwrap_or_default();
        Ok(Backlog { pending: all.saturating_sub(dead), dead, oldest_age })
    }

    /// Whether any relay has anything left to do.
    pub(crate) async fn has_deliverable(&self) -> Result<bool, Error> {
        let any = async || Ok::<_, Error>(!self.run(Job::Survey, self.0.deliverable()).await?.is_empty());
        Ok(any().await? || self.sweep().await? || any().await?)
    }

    /// Queues events that got no stamp, and frees the keys of dead events that are gone. Says whether it found any.
    async fn sweep(&self) -> Result<bool, Error> {
        let gone = "reason IS NOT NULL AND NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = outbox_parked.seq)";
        let mut repairs = Vec::new();
        if !self.run(Job::Read, format!("SELECT 1 FROM outbox_parked WHERE {gone} LIMIT 1")).await?.is_empty() {
            repairs.push(format!("DELETE FROM outbox_parked WHERE {gone}; {}", release(self)));
        }
        if let Some((find, stamp)) = self.0.unstamped()
            && !self.run(Job::Survey, find).await?.is_empty()
        {
            tracing::warn!("some events were inserted with triggers off; they are delivered, but in no promised order");
            repairs.push(stamp);
        }
        for repair in &repairs {
            self.run(Job::Bulk, [LOCK_PARKED, repair].concat()).await?;
        }
        Ok(!repairs.is_empty())
    }
}
