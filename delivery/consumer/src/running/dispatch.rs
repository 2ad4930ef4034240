//! Gives a source's messages to transactions: those of one key in turn, and the keys side by side.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use outbox_runtime::__private::Backoff;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use super::queue::{Queue, Ticket};
use crate::error::Error;
use crate::handler::Handler;
use crate::handling::outcome::TxError;
use crate::handling::receive::Feed;
use crate::handling::worker::{Phase, Worker};
use crate::source::intake::{Delivery, Intake};

/// For how long slow keys may fill the intake before their events are stored.
const JAM: Duration = Duration::from_secs(2);
/// A handler that takes less is not slow, since storing its event would take about as long.
const SLOW: Duration = Duration::from_millis(2);

/// Runs until the consumer stops and its transactions have ended.
pub(crate) async fn run<H: Handler>(
    worker: &Arc<Worker<H>>,
    intake: &Intake,
    deliveries: UnboundedReceiver<Delivery>,
) -> Result<(), Error> {
    let (queue, mut running) = (Arc::new(Queue::new(Arc::clone(worker))), JoinSet::new());
    let starting = async {
        loop {
            while let Some(ticket) = queue.take() {
                running.spawn(receive(Arc::clone(worker), ticket));
            }
            tokio::select! {
                Some(done) = running.join_next() => done.map_err(|_| Error::Panicked)?,
                () = queue.changed() => {}
                () = tokio::time::sleep(Duration::from_millis(100)), if worker.room() == 0 => {}
            }
        }
    };
    tokio::select! {
        biased;
        () = worker.reaches(Phase::Stopping) => {}
        failed = starting => return failed,
        () = admit(worker, &queue, deliveries) => {}
        () = clear_jams(worker, &queue, intake) => {}
    }
    while running.join_next().await.is_some() {}
    Ok(())
}

/// Acknowledges the messages that no instance wants, and queues the others.
async fn admit<H: Handler>(
    worker: &Worker<H>,
    queue: &Queue<H>,
    mut deliveries: UnboundedReceiver<Delivery>,
) {
    let mut arrived = Vec::new();
    while deliveries.recv_many(&mut arrived, 1024).await > 0 {
        let messages: Vec<_> = arrived.iter().map(|delivery| &*delivery.message).collect();
        let types_of_others = loop {
            match worker.types_of_others(&messages).await {
                Ok(types) => break types,
                Err(error) => worker.report_database(Some(&error)),
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        };
        if arrived.iter().any(|delivery| delivery.receipt.is_first) {
            worker.guard_the_next_events();
        }
        let is_skipped =
            |delivery: &mut Delivery| worker.skips(&delivery.message, &types_of_others);
        arrived
            .extract_if(.., is_skipped)
            .for_each(|delivery| delivery.receipt.finish());
        queue.push(arrived.drain(..));
    }
}

/// Has a slow key's events stored once they fill the intake, so that the reader gets on to those of other keys.
async fn clear_jams<H: Handler>(worker: &Worker<H>, queue: &Queue<H>, intake: &Intake) {
    let progress = || {
        (
            worker.monitor.update(|stats| stats.handled),
            worker.handler_time.load(Ordering::Relaxed),
        )
    };
    loop {
        let ((handled, time), was_full) = (progress(), intake.is_full());
        tokio::time::sleep(JAM).await;
        let (events, time) = (progress().0 - handled, progress().1 - time);
        if was_full && intake.is_full() && u128::from(time) >= u128::from(events) * SLOW.as_micros()
        {
            queue.store_longest_lane();
        }
    }
}

/// While the database is down, it keeps its messages and waits.
async fn receive<H: Handler>(worker: Arc<Worker<H>>, mut ticket: Ticket<H>) {
    for failures in 1.. {
        let outcome = match (ticket.messages().is_empty(), ticket.is_for_storing()) {
            (true, _) => return ticket.finish(Vec::new()),
            (false, true) => worker.store(&mut ticket).await,
            (false, false) => worker.receive(&mut ticket).await,
        };
        match outcome {
            Ok(()) | Err(TxError::Displaced | TxError::Outage(Error::Stopped)) => return,
            Err(TxError::Outage(error)) => worker.report_database(Some(&error)),
            Err(_) if ticket.messages().len() > 1 => return ticket.split(),
            Err(TxError::Conflict(error)) if failures > 5 => worker.report_database(Some(&error)),
            Err(_) => {}
        }
        drop(
            tokio::time::timeout(
                Backoff::OUTAGE.after(failures),
                worker.reaches(Phase::Stopping),
            )
            .await,
        );
    }
}
