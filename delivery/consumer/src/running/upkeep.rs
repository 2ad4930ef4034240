//! What goes on beside the deliveries: retries, the figures, and pruning.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use outbox_runtime::Inbox;
use tokio::task::JoinSet;

use crate::database::positions::Bookmarks;
use crate::error::Error;
use crate::handler::Handler;
use crate::handling::outcome::TxError;
use crate::handling::worker::{Phase, QUERY_TIMEOUT, Worker, ask, within};
use crate::message::KeyHash;
use crate::meter::Meter;

/// How soon an operator's retry, or another instance's parking, is noticed.
const INTERVAL: Duration = Duration::from_secs(1);
const KEYS_PER_SURVEY: usize = 5000;

/// Runs until the consumer has stopped.
pub(crate) async fn run<H: Handler>(worker: Arc<Worker<H>>, has_reader: bool) {
    let _live = Live(&worker);
    tokio::select! {
        () = resume_due_keys(&worker) => {}
        () = prune(&worker, has_reader) => {}
        () = report(&worker) => {}
    }
}

/// Reads the figures, and gives the keys that are due, and how long it is until the next one is.
pub(crate) async fn survey<H: Handler>(
    worker: &Worker<H>,
) -> Result<(Vec<KeyHash>, Option<Duration>), Error> {
    worker.cancel_interrupted().await?;
    worker.record_skips().await?;
    worker.checkpoint(&Bookmarks::new()).await?;
    let survey = ask!(worker, QUERY_TIMEOUT, survey()).await?;
    worker.monitor.update(|stats| {
        (stats.parked, stats.waiting, stats.oldest_age) =
            (survey.parked, survey.waiting, survey.oldest_age);
    });
    let full = (worker.room() == 0).then(|| {
        Error::Full {
            limit: worker.settings.max_parked,
        }
        .to_string()
    });
    worker
        .monitor
        .report(H::NAME, |stats| &mut stats.full_error, full);
    if survey.parked + survey.waiting == 0 {
        return Ok((Vec::new(), None));
    }
    Ok((
        ask!(
            worker,
            QUERY_TIMEOUT,
            due_keys(&worker.versions(), KEYS_PER_SURVEY)
        )
        .await?,
        survey.next_due_in,
    ))
}

/// It ends when the consumer has stopped, or one of its tasks has panicked.
async fn resume_due_keys<H: Handler>(worker: &Arc<Worker<H>>) {
    let (mut running, mut busy, mut due) = (JoinSet::new(), HashSet::new(), VecDeque::new());
    // A survey reads all that is parked, so it rests many times as long as it took.
    let (mut next_survey, mut rested_at) = (Instant::now(), Instant::now());
    loop {
        while running.len() < worker.settings.concurrency
            && let Some(key) = due.pop_front()
        {
            if busy.insert(KeyHash::clone(&key)) {
                let worker = Arc::clone(worker);
                running.spawn(async move { (worker.resume(&key, None).await, key) });
            }
        }
        tokio::select! {
            () = tokio::time::sleep_until(next_survey.max(rested_at).into()) => {
                let started = Instant::now();
                let outcome = survey(worker).await;
                worker.report_database(outcome.as_ref().err());
                let (keys, next_due_in) = outcome.unwrap_or_default();
                due = keys.into();
                rested_at = Instant::now() + (started.elapsed() * 10).clamp(Duration::from_millis(20), 5 * INTERVAL);
                next_survey = Instant::now() + next_due_in.unwrap_or(INTERVAL).min(INTERVAL);
            }
            () = worker.retry_is_planned.notified() => next_survey = Instant::now(),
            Some(done) = running.join_next() => {
                let Ok((outcome, key)) = done else { return };
                busy.remove(&key);
                match outcome {
                    Ok(resumed) if resumed.has_more => due.push_back(key),
                    Err(TxError::Outage(_)) => due.clear(),
                    _ => {}
                }
            }
            () = worker.reaches(Phase::Stopped) => {
                // They roll back, and take back the crashes that they have counted.
                return drop(tokio::time::timeout(Duration::from_secs(3), running.join_all()).await);
            }
        }
    }
}

async fn prune<H: Handler>(worker: &Worker<H>, has_reader: bool) {
    let (inbox, age) = (Inbox::new(H::NAME), worker.settings.keep_claims);
    let interval = (age / 4).min(Duration::from_secs(60));
    // After a long stop every claim is old, and the reader needs them until it has passed the last that was handled.
    let is_catching_up =
        |has_waited: bool| has_reader && !(has_waited && worker.monitor.is_ready());
    for round in 0.. {
        if is_catching_up(round > 0_u64) {
            tokio::time::sleep(interval).await;
            continue;
        }
        let pruning = async {
            let mut connection = worker.connect().await?;
            inbox
                .prune(connection.connection(), age)
                .await
                .map_err(Error::driver)?;
            connection.release();
            Ok(())
        };
        if let Err(error) = within(Duration::from_secs(600), pruning).await {
            tracing::warn!(consumer = H::NAME, %error, "cannot prune the claims");
        }
        tokio::time::sleep(interval).await;
    }
}

async fn report<H: Handler>(worker: &Worker<H>) {
    let mut meter = Meter::new(H::NAME);
    loop {
        meter.report(&worker.monitor.stats());
        tokio::time::sleep(INTERVAL / 2).await;
    }
}

/// Without its upkeep a consumer would retry nothing, so it stops with it.
struct Live<'a, H: Handler>(&'a Worker<H>);

impl<H: Handler> Drop for Live<'_, H> {
    fn drop(&mut self) {
        self.0.monitor.set_live(false);
        self.0.phase.send_replace(Phase::Stopped);
    }
}
