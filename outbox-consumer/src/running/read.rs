//! Keeps a reader going, and has the instances take turns where the broker does not.

use std::time::{Duration, Instant};

use outbox_runtime::__private::Backoff;
use uuid::Uuid;

use crate::handler::Handler;
use crate::handling::worker::{Worker, ask};
use crate::source::intake::Intake;
use crate::source::reader::{Reader, Subscription};

/// Runs until the intake is closed.
pub(crate) async fn run<H: Handler>(
    worker: &Worker<H>,
    reader: &dyn Reader,
    subscription: &Subscription,
    intake: &Intake,
) {
    if !reader.needs_lease() {
        return keep_reading(reader, subscription, intake).await;
    }
    let (holder, time) = (Uuid::now_v7(), worker.settings.lease);
    // Order does not rest on the lease, so a reader goes on unless it hears that another has it.
    let until = async |is_held: bool, pause: Duration| {
        while ask!(worker, time, take_lease(holder, time)).await.ok() != Some(is_held) {
            worker.monitor.update(|stats| stats.is_standby = is_held);
            tokio::time::sleep(pause).await;
        }
        worker.monitor.update(|stats| stats.is_standby = !is_held);
    };
    while !intake.is_closed() {
        tokio::select! {
            () = until(true, Duration::from_millis(500)) => tracing::info!(consumer = H::NAME, "this instance reads"),
            () = intake.closed() => break,
        }
        tokio::select! {
            () = keep_reading(reader, subscription, intake) => {}
            () = until(false, time / 4) => {
                tracing::info!(consumer = H::NAME, "another instance has taken over");
                intake.report(None);
            }
        }
    }
    if let Err(error) = ask!(worker, Duration::from_secs(2), give_up_lease(holder)).await {
        tracing::warn!(%error, "cannot hand over; another instance takes over when the lease runs out");
    }
}

async fn keep_reading(reader: &dyn Reader, subscription: &Subscription, intake: &Intake) {
    let mut failures = 0;
    while !intake.is_closed() {
        let started = Instant::now();
        if let Err(error) = reader.read(subscription, intake).await {
            intake.report(Some(&error.to_string()));
        }
        failures = if started.elapsed() > Duration::from_secs(5) {
            1
        } else {
            failures + 1
        };
        drop(tokio::time::timeout(Backoff::OUTAGE.after(failures), intake.closed()).await);
    }
}
