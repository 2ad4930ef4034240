//! Gives a source's messages to transactions: those of one key in turn, and the keys side by side.

use std::sync::Arc;
use std::time::Duration;

use outbox_runtime::__private::Backoff;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::lanes::{Batch, Lanes};
use crate::error::Error;
use crate::handler::Handler;
use crate::handling::outcome::Setback;
use crate::handling::worker::{Phase, Worker};
use crate::message::KeyHash;
use crate::source::intake::Delivery;

/// A transaction that has ended, with the messages that it has not finished.
struct Done {
    batch: Batch<KeyHash, Delivery>,
    size: usize,
    must_split: bool,
}

/// Runs until the consumer stops and its transactions have ended.
pub(crate) async fn run<H: Handler>(
    worker: &Arc<Worker<H>>,
    deliveries: &mut mpsc::UnboundedReceiver<Delivery>,
) -> Result<(), Error> {
    let (mut lanes, mut running, mut arrived) = (Lanes::new(), JoinSet::new(), Vec::new());
    // Each of the messages under way may yet be parked.
    let mut under_way = 0;
    loop {
        let room = usize::try_from(worker.room()).unwrap_or(usize::MAX);
        while let idle @ 1.. = worker.settings.concurrency - running.len()
            && let Some(batch) = lanes.take(
                worker.batch_size().min(room.saturating_sub(under_way)),
                idle,
            )
        {
            under_way += size(&batch);
            running.spawn(receive(Arc::clone(worker), batch));
        }
        tokio::select! {
            biased;
            () = worker.reaches(Phase::Stopping) => break,
            Some(done) = running.join_next() => {
                let Done { batch, size, must_split } = done.map_err(|_| Error::Panicked)?;
                under_way -= size;
                batch.into_iter().for_each(|(key, unfinished)| lanes.give_back(key, unfinished, must_split));
            }
            1.. = deliveries.recv_many(&mut arrived, 1024) => {
                for delivery in arrived.drain(..) {
                    if delivery.receipt.is_first {
                        worker.guard_the_next_events();
                    }
                    if worker.skips(&delivery.message) {
                        delivery.receipt.finish();
                    } else {
                        lanes.push(delivery.message.key_hash.clone(), delivery);
                    }
                }
            }
            () = tokio::time::sleep(Duration::from_millis(100)), if room == 0 => {}
        }
    }
    while running.join_next().await.is_some() {}
    Ok(())
}

/// While the database is down, it keeps its messages and waits.
async fn receive<H: Handler>(worker: Arc<Worker<H>>, mut batch: Batch<KeyHash, Delivery>) -> Done {
    let (size, mut failures) = (size(&batch), 0);
    loop {
        // The broker gives these out again. An ended session stays so, and so no message overtakes one that is dropped.
        batch
            .iter_mut()
            .for_each(|(_, run)| run.retain(|delivery| !delivery.receipt.has_ended()));
        let messages: Vec<_> = batch
            .iter()
            .flat_map(|(_, run)| run)
            .map(|delivery| &delivery.message)
            .collect();
        let is_shared = messages.len() > 1;
        match if messages.is_empty() {
            Ok(Vec::new())
        } else {
            worker.receive(&messages).await
        } {
            Ok(_) => {
                batch
                    .iter_mut()
                    .flat_map(|(_, run)| run.drain(..))
                    .for_each(|delivery| delivery.receipt.finish());
                return Done {
                    batch,
                    size,
                    must_split: false,
                };
            }
            Err(Setback::Outage(Error::Stopped)) => {
                return Done {
                    batch,
                    size,
                    must_split: false,
                };
            }
            Err(Setback::Outage(error)) => worker.report_database(Some(&error)),
            Err(_) if is_shared => {
                return Done {
                    batch,
                    size,
                    must_split: true,
                };
            }
            Err(Setback::Conflict(error)) if failures >= 5 => worker.report_database(Some(&error)),
            Err(_) => {}
        }
        failures += 1;
        drop(
            tokio::time::timeout(
                Backoff::OUTAGE.after(failures),
                worker.reaches(Phase::Stopping),
            )
            .await,
        );
    }
}

fn size(batch: &Batch<KeyHash, Delivery>) -> usize {
    batch.iter().map(|(_, run)| run.len()).sum()
}
