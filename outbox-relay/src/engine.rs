//! The relay's loop. It owns all state, and overlaps scanning, publishing, deleting, parking, renewing the lease and
//! looking for discards.

use std::collections::{HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::task::JoinSet;

use crate::cursor::Snapshot;
use crate::lease::{Lease, Renewal};
use crate::meter::Meter;
use crate::pace::Pace;
use crate::queue::Receipt;
use crate::reader::{Reader, Scan};
use crate::records::Records;
use crate::schedule::Schedule;
use crate::sink::Verdict;
use crate::{Error, Failure, Message, Relay, upkeep};

/// Deletes wait this long for company.
const LINGER: Duration = Duration::from_millis(20);
const TICK: Duration = Duration::from_millis(100);
/// The least time between two looks for stuck events that have been discarded.
const DISCARD_CHECK: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(10);

enum Done {
    Scan(Scan),
    Delete(Vec<Receipt>, Result<Snapshot, Error>),
    Park(Vec<(Message, String)>, Result<(), Error>),
    Renew(Result<Renewal, Error>),
    Deliverable(Result<bool, Error>),
    /// The `seq` of each stuck event that has left the table, and how long it took to find them.
    Discarded(HashSet<i64>, Duration),
}

type Published = (Vec<Message>, Result<(), Failure>);

pub(crate) struct Engine {
    relay: Relay,
    schedule: Schedule,
    reader: Reader,
    lease: Lease,
    meter: Meter,
    tasks: JoinSet<Done>,
    publishing: FuturesUnordered<BoxFuture<'static, Published>>,
    delivered: Vec<Receipt>,
    records: Records,
    rejected: Vec<(Message, String)>,
    deletes: Pace,
    parks: Pace,
    renewals: Pace,
    final_checks: Pace,
    discard_checks: Pace,
    owned: u64,
    /// The database has failed, and may now be another one, in which the positions that are held mean other events.
    /// So all of them are let go before anything more is read.
    is_settling: bool,
    next_tick: Instant,
    warned_at: HashMap<String, Instant>,
    /// Once it is stopping: the deadline, and what to return.
    ending: Option<(Instant, Result<(), Error>)>,
}

impl Engine {
    pub fn new(relay: Relay) -> Self {
        let now = Instant::now();
        Self {
            schedule: Schedule::new(relay.page, relay.destination.appetite),
            reader: Reader::new(&relay, now),
            lease: Lease::new(relay.name.clone(), relay.lease),
            meter: Meter::new(&relay.instance),
            tasks: JoinSet::new(),
            publishing: FuturesUnordered::new(),
            delivered: Vec::new(),
            records: Records::new(relay.retention),
            rejected: Vec::new(),
            deletes: Pace::new(now),
            parks: Pace::new(now),
            renewals: Pace::new(now),
            final_checks: Pace::new(now),
            discard_checks: Pace::new(now),
            owned: 0,
            is_settling: false,
            next_tick: now,
            warned_at: HashMap::new(),
            ending: None,
            relay,
        }
    }

    pub async fn run(mut self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        tracing::info!(name = self.relay.name, to = %self.relay.destination, "the relay has started");
        let mut background = JoinSet::new();
        background.spawn(upkeep::run(self.relay.outbox.clone(), self.relay.monitor.clone(), self.meter.labels.clone()));
        let buffer = self.reader.feed.as_ref().map(|feed| Arc::clone(&feed.buffer)).unwrap_or_default();
        #[cfg(feature = "cdc")]
        if self.reader.feed.is_some() {
            let (outbox, naming) = (self.relay.outbox.clone(), Arc::clone(&self.reader.naming));
            background.spawn(
                crate::cdc::stream::Stream { outbox, buffer: Arc::clone(&buffer), naming, limit: self.relay.page }
                    .run(),
            );
        }
        let mut shutdown = pin!(shutdown);
        loop {
            let now = Instant::now();
            let wake = self.start_work(now);
            let finished = self.schedule.is_empty() && !self.renewals.is_running();
            if self.ending.as_ref().is_some_and(|(deadline, _)| finished || *deadline <= now) {
                break;
            }
            tokio::select! {
                () = &mut shutdown, if self.ending.is_none() => self.end(Ok(())),
                Some(done) = self.tasks.join_next() => match done {
                    Ok(done) => self.finished(done, Instant::now()),
                    Err(_) => self.end(Err(Error::Panicked)),
                },
                // They run for ever otherwise.
                Some(_) = background.join_next() => self.end(Err(Error::Panicked)),
                Some(first) = self.publishing.next() => self.published(first),
                () = buffer.changed.notified() => {}
                () = tokio::time::sleep_until(wake.into()) => {}
            }
        }
        background.shutdown().await;
        if let Ok(Err(error)) = tokio::time::timeout(GRACE / 5, self.lease.give_up(&self.relay.outbox)).await {
            tracing::warn!(%error, "cannot hand over; the others take over when the lease runs out");
        }
        self.relay.monitor.stopped();
        self.meter.report(&self.relay.monitor);
        tracing::info!(published = self.relay.monitor.stats().published, "the relay has stopped");
        self.ending.take().map_or(Ok(()), |(_, outcome)| outcome)
    }

    fn end(&mut self, outcome: Result<(), Error>) {
        if let Err(error) = &outcome {
            self.relay.monitor.update(|stats| stats.fatal_error = Some(error.to_string()));
        }
        self.ending.get_or_insert((Instant::now() + GRACE, outcome));
    }

    /// Starts all that is due, and says when to look again.
    fn start_work(&mut self, now: Instant) -> Instant {
        self.follow_lease(now);
        if self.next_tick <= now {
            self.tick(now);
        }
        let next_scan = self.start_scan(now);
        for run in self.schedule.take(now) {
            let destination = self.relay.destination.clone();
            self.publishing.push(Box::pin(async move {
                let outcome = AssertUnwindSafe(destination.send(&run)).catch_unwind().await;
                // The panic's message may quote the payload, so it is left to the panic hook.
                (run, outcome.unwrap_or_else(|_| Err(Failure::outage("the sink panicked"))))
            }));
        }
        let waits = [next_scan, self.start_delete(now), self.start_park(now), self.start_renewal(now)];
        let others = [self.start_final_check(now), self.schedule.next_retry()];
        waits.into_iter().chain(others).flatten().fold(self.next_tick, Instant::min)
    }

    fn follow_lease(&mut self, now: Instant) {
        let owned = if self.ending.is_some() { 0 } else { self.lease.partitions(now) };
        if std::mem::replace(&mut self.owned, owned) != owned {
            tracing::info!(partitions = owned.count_ones(), "this relay's share has changed");
            self.relay.monitor.update(|stats| stats.partitions = owned.count_ones());
        }
        let before = self.schedule.partitions();
        self.is_settling &=
            before != 0 || !self.publishing.is_empty() || !self.delivered.is_empty() || self.deletes.is_running();
        let partitions = if self.is_settling { 0 } else { owned };
        if partitions != before {
            self.schedule.keep(partitions);
            if partitions & !before != 0 {
                self.reader.start_over(now);
            }
        }
    }

    fn tick(&mut self, now: Instant) {
        self.next_tick = now + TICK;
        self.schedule.make_room(now);
        let database_is_well =
            ![&self.reader.scans, &self.deletes, &self.parks, &self.renewals].into_iter().any(Pace::is_failing);
        let trouble = self.schedule.trouble();
        self.relay.monitor.update(|stats| {
            if stats.destination_error.is_some() && trouble.is_none() && self.schedule.partitions() != 0 {
                tracing::info!("the destination works again");
            }
            (stats.destination_error, stats.reads_wal) = (trouble, self.reader.is_streaming());
            stats.wal_error = self.reader.feed.as_ref().and_then(crate::cdc::Feed::trouble);
            if database_is_well && stats.database_error.take().is_some() {
                tracing::info!("the database works again");
            }
        });
        self.relay.monitor.turned(now);
        self.meter.report(&self.relay.monitor);
        self.start_discard_check(now);
    }

    /// A stuck event is retried from memory, and neither a scan nor the WAL tells when an operator has discarded it.
    fn start_discard_check(&mut self, now: Instant) {
        if self.discard_checks.start(now) {
            let (outbox, stuck) = (self.relay.outbox.clone(), self.schedule.stuck(now));
            // The scans and the renewals report a database that fails.
            self.tasks
                .spawn(async move { Done::Discarded(outbox.gone(&stuck).await.unwrap_or_default(), now.elapsed()) });
        }
    }

    fn start_scan(&mut self, now: Instant) -> Option<Instant> {
        if let Some(scan) = self.reader.read(&mut self.schedule, now) {
            self.tasks.spawn(scan.map(Done::Scan));
        }
        self.reader.next_scan(&self.schedule)
    }

    fn start_delete(&mut self, now: Instant) -> Option<Instant> {
        if self.delivered.is_empty() {
            return None;
        }
        if self.delivered.len() >= self.relay.page.events / 2 || self.ending.is_some() {
            self.deletes.hurry(now);
        }
        if self.deletes.start(now) {
            let outbox = self.relay.outbox.clone();
            let receipts = std::mem::take(&mut self.delivered);
            let records = self.records.script(&outbox, &receipts);
            self.tasks.spawn(async move {
                let outcome = outbox.delete(&receipts, &records).await;
                Done::Delete(receipts, outcome)
            });
        }
        self.deletes.due()
    }

    fn start_park(&mut self, now: Instant) -> Option<Instant> {
        if self.rejected.is_empty() {
            return None;
        }
        if self.parks.start(now) {
            let (outbox, policy) = (self.relay.outbox.clone(), self.relay.on_rejection);
            let rejected: Vec<_> = self.rejected.drain(..self.rejected.len().min(200)).collect();
            self.tasks.spawn(async move {
                let outcome = outbox.park(&rejected, policy).await;
                Done::Park(rejected, outcome)
            });
        }
        self.parks.due()
    }

    fn start_renewal(&mut self, now: Instant) -> Option<Instant> {
        if self.ending.is_some() && self.schedule.is_empty() {
            return None;
        }
        if self.renewals.start(now) {
            let trouble = self.schedule.trouble();
            let renewal =
                self.lease.renew(&self.relay.outbox, self.schedule.busy(), self.stands_by(), trouble.as_deref());
            self.tasks.spawn(renewal.map(Done::Renew));
        }
        self.renewals.due()
    }

    /// In CDC mode, a relay without the slot leaves the work to one that has it.
    fn stands_by(&self) -> bool {
        self.reader.feed.as_ref().is_some_and(|feed| !feed.is_connected())
    }

    fn start_final_check(&mut self, now: Instant) -> Option<Instant> {
        let idle = self.schedule.is_empty() && (self.reader.caught_up || self.schedule.partitions() == 0);
        if !self.relay.until_empty || !idle || self.ending.is_some() {
            return None;
        }
        if self.final_checks.start(now) {
            let outbox = self.relay.outbox.clone();
            self.tasks.spawn(async move { Done::Deliverable(outbox.has_deliverable().await) });
        }
        self.final_checks.due()
    }

    /// Takes in this answer, and all others that are ready.
    fn published(&mut self, first: Published) {
        let (now, mut next) = (Instant::now(), Some(first));
        let (mut confirmed, mut failures) = (0, 0);
        while let Some((run, outcome)) = next {
            match outcome {
                Ok(()) => {
                    confirmed += run.len() as u64;
                    self.delivered.extend(run.iter().map(|message| message.0.receipt));
                    run.iter().for_each(|message| self.records.note(message, now));
                    self.schedule.confirmed(&run, now);
                }
                Err(Failure { verdict: Verdict::Rejection, reason }) => self.rejected.push((run[0].clone(), reason)),
                Err(Failure { verdict, reason }) => {
                    failures += 1;
                    self.schedule.failed(&run[0], &reason, now);
                    if verdict == Verdict::Closed {
                        self.end(Err(Error::OutputClosed { cause: reason }));
                    } else if self.may_warn(run[0].aggregate(), now) {
                        tracing::warn!(id = %run[0].id(), topic = run[0].topic(), error = reason, "cannot publish; retrying");
                    }
                }
            }
            next = self.publishing.next().now_or_never().flatten();
        }
        self.relay.monitor.update(|stats| {
            stats.published += confirmed;
            stats.failures += failures;
        });
    }

    fn finished(&mut self, done: Done, now: Instant) {
        match done {
            Done::Scan(scan) => {
                if let Err(error) = self.reader.scanned(scan, &mut self.schedule, now) {
                    self.database_failed("read the outbox", &error, now);
                }
            }
            Done::Delete(receipts, Ok(snapshot)) => {
                let failed_before = self.deletes.is_failing();
                // The WAL can show an event a moment before SQL can see it, and then the delete has missed it.
                let missed =
                    |receipt: &Receipt| !failed_before && receipt.xid.is_some_and(|xid| snapshot.is_running(xid));
                let (missed, gone): (Vec<_>, Vec<_>) = receipts.into_iter().partition(missed);
                self.deletes.succeeded(now + LINGER);
                self.records.written();
                self.schedule.deleted(&gone);
                self.delivered.extend(missed);
            }
            Done::Delete(receipts, Err(error)) => {
                self.deletes.failed(now);
                self.delivered.extend(receipts);
                self.database_failed("delete delivered events", &error, now);
            }
            Done::Park(rejected, Ok(())) => {
                self.parks.succeeded(now);
                self.relay.monitor.update(|stats| stats.rejected += rejected.len() as u64);
                for (message, _) in rejected {
                    // The broker's reason may quote the payload.
                    tracing::error!(id = %message.id(), topic = message.topic(), "an event was rejected and is parked: see `outbox dead show`");
                    self.schedule.parked(&message, now);
                }
            }
            Done::Park(rejected, Err(error)) => {
                self.parks.failed(now);
                self.rejected.extend(rejected);
                self.database_failed("park rejected events", &error, now);
            }
            Done::Renew(Ok(renewal)) => {
                // If the lease ran out in between, another relay may have worked on its partitions.
                self.follow_lease(now);
                self.reader.feed.iter_mut().for_each(|feed| feed.only_wakes = renewal.has_synchronous_standby);
                self.renewals.succeeded(now + self.lease.renewed(&renewal));
            }
            Done::Renew(Err(error)) => {
                self.renewals.failed(now);
                self.database_failed("renew the lease", &error, now);
                if matches!(error, Error::Newer { .. }) {
                    self.end(Err(error));
                }
            }
            Done::Discarded(gone, took) => {
                self.discard_checks.succeeded(now + (took * 10).clamp(DISCARD_CHECK, DISCARD_CHECK * 10));
                if !gone.is_empty() {
                    tracing::info!(events = gone.len(), "stuck events were discarded; their keys go on");
                    self.schedule.discarded(&gone, now);
                }
            }
            Done::Deliverable(Ok(true)) => self.final_checks.succeeded(now + TICK),
            Done::Deliverable(Ok(false)) => self.end(Ok(())),
            Done::Deliverable(Err(error)) => {
                self.final_checks.failed(now);
                self.database_failed("read the outbox", &error, now);
            }
        }
    }

    fn database_failed(&mut self, action: &str, error: &Error, now: Instant) {
        self.is_settling = true;
        self.relay.monitor.update(|stats| stats.database_error = Some(error.to_string()));
        if self.may_warn(action, now) {
            tracing::warn!(%error, "cannot {action}; retrying");
        }
    }

    /// Each subject gets one warning in 10 seconds.
    fn may_warn(&mut self, subject: &str, now: Instant) -> bool {
        let is_recent = |at: &Instant| now.duration_since(*at) < Duration::from_secs(10);
        if self.warned_at.get(subject).is_some_and(is_recent) {
            return false;
        }
        self.warned_at.retain(|_, at| is_recent(at));
        self.warned_at.insert(subject.to_owned(), now);
        true
    }
}

/// A loop that has panicked, or whose future was dropped, must not look live.
impl Drop for Engine {
    fn drop(&mut self) {
        self.relay.monitor.stopped();
    }
}
