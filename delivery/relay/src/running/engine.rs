//! The relay's loop. Its parts decide what is due, and it runs their queries side by side and hands back the results.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::background::Background;
use super::checks::{Checks, TICK, TICK_AT_REST};
use super::deleter::Deleter;
use super::health::Health;
use super::parker::Parker;
use super::publisher::{Answer, Publisher};
use super::queries::{Done, Queries};
use super::recall::Recall;
use super::resting::Rest;
use super::settings::{Mode, OnRejection, Settings};
use crate::error::Error;
use crate::identity::Identity;
use crate::ordering::admission::Admission;
use crate::ordering::lease::Lease;
use crate::ordering::schedule::Schedule;
use crate::outbox::Outbox;
use crate::reading::feed::Feed;
use crate::reading::reader::Reader;
use crate::sending::{Failure, Router, Routes, Verdict};

/// How long a relay that is stopping waits for what is in flight.
const GRACE: Duration = Duration::from_secs(10);

pub(super) struct Engine {
    settings: Settings,
    lease: Lease,
    reader: Reader,
    schedule: Schedule,
    publisher: Publisher,
    deleter: Deleter,
    parker: Parker,
    recall: Recall,
    checks: Checks,
    health: Health,
    queries: Queries,
    rest: Option<Rest>,
    state: State,
}

enum State {
    Running,
    /// The database has failed, and may now be another one, in which the positions that are held mean other events.
    /// So all of them are let go before anything more is read.
    Settling,
    Stopping {
        deadline: Instant,
        outcome: Result<(), Error>,
    },
}

impl Engine {
    pub fn new(outbox: Outbox, routes: Routes, mut settings: Settings, health: Health) -> Self {
        settings.naming = outbox.naming(&settings.naming);
        let (now, feed) = (Instant::now(), (settings.mode == Mode::Cdc).then(Feed::new));
        let router = Arc::new(Router::new(routes.clone()));
        Self {
            lease: Lease::new(settings.name.clone(), settings.lease, now),
            reader: Reader::new(settings.page, settings.poll_interval, feed, now)
                .with_unlisted_writers(outbox.database.has_unlisted_writers()),
            schedule: Schedule::new(settings.page, move |aggregate| {
                routes.concurrency(aggregate)
            }),
            recall: Recall::new(router.has_several(), now),
            publisher: Publisher::new(router),
            deleter: Deleter::new(settings.retention, settings.page.events / 2, now),
            parker: Parker::new(now),
            checks: Checks::new(settings.until_empty, now),
            health,
            queries: Queries::new(outbox, Arc::clone(&settings.naming)),
            rest: None,
            state: State::Running,
            settings,
        }
    }

    /// Lets it rest while its outbox is empty.
    pub fn with_rest(mut self, rest: Rest) -> Self {
        if let Some(reason) = rest.superseded() {
            self.lease.admission = Admission::Superseded { reason };
        }
        self.rest = Some(rest);
        self
    }

    /// `enqueued` tells it of new events before its next poll would.
    pub async fn run(
        mut self,
        enqueued: Arc<Notify>,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let mut shutdown = pin!(shutdown);
        let mut background = Background::start(&self.queries.outbox, &self.health, enqueued, false);
        #[cfg(feature = "cdc")]
        if let Some(feed) = &self.reader.feed {
            let stream = crate::reading::wal::Stream {
                outbox: self.queries.outbox.clone(),
                buffer: Arc::clone(&feed.buffer),
                naming: Arc::clone(&self.settings.naming),
                limit: self.settings.page,
            };
            background.tasks.spawn(stream.run());
        }
        let wal = self
            .reader
            .feed
            .as_ref()
            .map(|feed| Arc::clone(&feed.buffer))
            .unwrap_or_default();
        loop {
            let now = Instant::now();
            self.start_what_is_due(now);
            if self.may_exit(now) {
                break;
            }
            if background.is_at_rest != self.lease.is_resting() {
                background = Background::start(
                    &self.queries.outbox,
                    &self.health,
                    background.enqueued,
                    self.lease.is_resting(),
                );
            }
            let wake = self.next_due();
            tokio::select! {
                () = &mut shutdown, if !self.is_stopping() => self.stop(Ok(())),
                Some(answers) = self.publisher.answers() => self.published(answers, Instant::now()),
                Some(done) = self.queries.next() => match done {
                    Ok(done) => self.finished(done, Instant::now()),
                    Err(_) => self.stop(Err(Error::Panicked)),
                },
                Some(_) = background.tasks.join_next() => self.stop(Err(Error::Panicked)),
                () = background.enqueued.notified() => self.wake(Instant::now()),
                () = wal.changed.notified() => {}
                () = tokio::time::sleep_until(wake.into()) => {}
            }
        }
        background.tasks.shutdown().await;
        self.hand_over().await;
        if let State::Stopping { outcome, .. } = self.state {
            outcome
        } else {
            Ok(())
        }
    }

    fn start_what_is_due(&mut self, now: Instant) {
        self.follow_lease(now);
        if self.checks.start_tick(now) {
            self.tick(now);
        }
        if let Some(request) = self.reader.look_back(&self.schedule, now) {
            self.queries.look_back(request, self.reader.after());
        }
        if let Some(scan) = self.reader.read(&mut self.schedule, now) {
            self.queries.scan(scan);
        }
        if !self.recall.is_behind(self.reader.epoch()) {
            for run in self.schedule.take(now) {
                self.publisher.start(run);
            }
        } else if self.recall.reads.start(now) {
            self.queries.recall(self.reader.epoch());
        }
        if let Some(deletion) = self.deleter.start(self.is_stopping(), now) {
            self.queries.delete(deletion);
        }
        if let Some(rejected) = self.parker.start(now) {
            let blocks_key = self.settings.on_rejection == OnRejection::HoldKey;
            let confirmations = self
                .publisher
                .router
                .confirmations(rejected.iter().map(|(message, _)| message));
            self.queries
                .park(rejected, confirmations, blocks_key, self.reader.epoch());
        }
        if self.needs_lease() && self.lease.renewals.start(now) {
            let is_standby = self.reader.lacks_the_slot();
            let request = self.lease.request(
                self.schedule.busy(),
                is_standby,
                self.schedule.trouble(),
                &self.identities(),
                now,
            );
            self.queries.renew(request);
        }
        if self.is_idle()
            && self
                .checks
                .emptiness
                .as_mut()
                .is_some_and(|checks| checks.start(now))
        {
            self.queries.look_for_deliverable();
        }
    }

    fn next_due(&self) -> Instant {
        let times = [
            self.reader.next_scan(&self.schedule),
            if self.recall.is_behind(self.reader.epoch()) {
                self.recall.reads.due()
            } else {
                self.schedule.next_retry()
            },
            self.deleter.due(),
            self.parker.due(),
            self.lease.renewals.due().filter(|_| self.needs_lease()),
            self.checks
                .emptiness
                .as_ref()
                .filter(|_| self.is_idle())
                .and_then(crate::timer::Timer::due),
        ];
        times
            .into_iter()
            .flatten()
            .fold(self.checks.next_tick, Instant::min)
    }

    /// Gives the schedule the partitions that it may work on now.
    fn follow_lease(&mut self, now: Instant) {
        let owned = if self.is_stopping() {
            0
        } else {
            self.lease.partitions(now)
        };
        self.health.owns(if self.lease.is_on_call() {
            64
        } else {
            owned.count_ones()
        });
        let before = self.schedule.partitions();
        let has_let_go = before == 0 && self.publisher.is_idle() && self.deleter.is_idle();
        if matches!(self.state, State::Settling) && has_let_go {
            self.state = State::Running;
        }
        let partitions = if matches!(self.state, State::Running) {
            owned
        } else {
            0
        };
        if partitions != before {
            self.schedule.keep(partitions);
        }
        if partitions & !before != 0 {
            self.reader.start_over(now);
        }
    }

    fn tick(&mut self, now: Instant) {
        self.schedule.make_room(now);
        if self.publisher.router.has_several() {
            self.health
                .meter
                .report_destinations(&self.publisher.router.take_tallies());
            if self.is_idle() && self.publisher.router.forget_if_full() {
                self.recall.forget();
            }
        }
        self.consider_resting(now);
        let queries = [
            &self.recall.reads,
            &self.reader.scans,
            &self.deleter.deletes,
            &self.parker.parks,
            &self.lease.renewals,
        ];
        let database_is_well = !queries.iter().any(|timer| timer.is_failing());
        self.health.report(
            &self.schedule,
            &self.reader,
            &self.lease,
            database_is_well,
            now,
        );

        let stuck = if self.checks.discards.start(now) {
            self.schedule.stuck(now)
        } else {
            return;
        };
        if stuck.is_empty() {
            return self.checks.looked_for_discards(now, now);
        }
        self.queries.look_for_discarded(stuck, now);
    }

    fn consider_resting(&mut self, now: Instant) {
        let is_idle = self.is_idle() && self.health.monitor.stats().error().is_none();
        let Some(rest) = &mut self.rest else {
            return;
        };
        self.schedule.page = rest.share_of(self.settings.page);
        self.reader.page = self.schedule.page;
        if self.lease.is_resting() {
            self.checks.next_tick = now + TICK_AT_REST;
            return;
        }
        if !is_idle {
            rest.end(now);
        } else if rest.looks.start(now) {
            self.queries.ask_to_rest();
        }
    }

    fn rest_if(&mut self, is_empty: bool, now: Instant) {
        let is_idle = self.is_idle();
        match self.rest.as_mut().filter(|_| !self.lease.is_resting()) {
            Some(rest) if is_empty && is_idle && self.lease.renewals.is_running() => {
                rest.looks.succeeded(now)
            }
            Some(rest) if is_empty && is_idle => {
                rest.begin();
                self.lease.rest(now);
                self.health.monitor.surveyed(0, 0, Duration::ZERO);
            }
            Some(rest) => rest.end(now),
            None => {}
        }
    }

    fn wake(&mut self, now: Instant) {
        self.reader.wake(now);
        self.rest.iter_mut().for_each(|rest| rest.end(now));
        if self.lease.is_resting() {
            self.lease.wake(now);
            self.checks.next_tick = now;
        }
    }

    fn published(&mut self, answers: Vec<Answer>, now: Instant) {
        self.rest.iter_mut().for_each(|rest| rest.put_off(now));
        let mut confirmed = 0;
        for (run, outcome) in answers {
            match outcome {
                Ok(events) => {
                    confirmed += events as u64;
                    run[..events]
                        .iter()
                        .for_each(|message| self.deleter.add(message, now));
                    self.schedule.confirmed(&run, events, now);
                }
                Err(Failure {
                    verdict: Verdict::Rejection,
                    reason,
                    ..
                }) => {
                    self.schedule.rejected(&run[0], now);
                    self.parker.add(run[0].clone(), reason);
                }
                Err(Failure {
                    verdict: Verdict::Outage,
                    reason,
                    ..
                }) => {
                    self.schedule.failed(&run[0], &reason, now);
                    self.health.publish_failed(&run[0], &reason, now);
                }
                Err(Failure {
                    verdict: Verdict::Closed,
                    reason,
                    ..
                }) => {
                    self.schedule.failed(&run[0], &reason, now);
                    self.health.monitor.update(|stats| stats.failures += 1);
                    self.stop(Err(Error::OutputClosed { cause: reason }));
                }
            }
        }
        self.health
            .monitor
            .update(|stats| stats.published += confirmed);
    }

    fn finished(&mut self, done: Done, now: Instant) {
        match done {
            Done::Scan(Ok(page)) => self.reader.scanned(page, &mut self.schedule, now),
            Done::Scan(Err(error)) => {
                self.reader.scan_failed(&mut self.schedule, now);
                self.database_failed("read the outbox", error, now);
            }
            Done::Delete(deletion, Ok(before)) => self
                .schedule
                .deleted(&self.deleter.deleted(deletion, &before, now)),
            Done::Delete(deletion, Err(error)) => {
                self.deleter.failed(deletion, now);
                self.database_failed("delete delivered events", error, now);
            }
            Done::LookBack(found, cursor) => self.reader.looked_back(found, cursor, now),
            Done::Park(rejected, epoch, Ok(())) => {
                self.parker.parks.succeeded(now);
                // A retry may have sent them back, while the scans still left them out.
                if epoch != self.reader.epoch() {
                    self.reader.start_over(now);
                }
                for (message, _) in rejected {
                    self.health.parked(&message);
                    self.schedule.parked(&message, now);
                }
            }
            Done::Park(rejected, _, Err(error)) => {
                self.parker.failed(rejected, now);
                self.database_failed("park rejected events", error, now);
            }
            Done::Recall(epoch, Ok(stored)) => {
                self.publisher.router.recall(stored);
                self.recall.read(epoch, now);
            }
            Done::Recall(_, Err(error)) => {
                self.recall.reads.failed(now);
                self.database_failed("read what the destinations have confirmed", error, now);
            }
            Done::Renew(Ok(table)) => {
                // If the lease ran out in between, another relay may have worked on its partitions.
                self.follow_lease(now);
                if let Err(error) = self.lease.renewed(&table, &self.identities(), now) {
                    self.stop(Err(error));
                }
                if !self.lease.is_admitted() {
                    self.checks.next_tick = now;
                }
                if let (Some(rest), Admission::Superseded { reason }) =
                    (&self.rest, &self.lease.admission)
                {
                    rest.note_superseded(reason);
                }
                self.reader
                    .feed
                    .iter_mut()
                    .for_each(|feed| feed.only_wakes = table.has_synchronous_standby);
            }
            Done::Renew(Err(error)) => {
                self.lease.renewals.failed(now);
                self.database_failed("renew the lease", error, now);
            }
            Done::Discarded(gone, started) => {
                self.checks.looked_for_discards(started, now);
                if !gone.is_empty() {
                    tracing::info!(
                        events = gone.len(),
                        "stuck events were discarded; their keys go on"
                    );
                    self.schedule.discarded(&gone, now);
                }
            }
            Done::MayRest(is_empty) => self.rest_if(is_empty, now),
            Done::Deliverable(Ok(true)) => self
                .checks
                .emptiness
                .iter_mut()
                .for_each(|timer| timer.succeeded(now + TICK)),
            Done::Deliverable(Ok(false)) => self.stop(Ok(())),
            Done::Deliverable(Err(error)) => {
                self.checks
                    .emptiness
                    .iter_mut()
                    .for_each(|timer| timer.failed(now));
                self.database_failed("read the outbox", error, now);
            }
        }
    }

    fn database_failed(&mut self, action: &str, error: Error, now: Instant) {
        self.health.database_failed(action, &error, now);
        if self.lease.is_resting() {
            self.wake(now);
        }
        if matches!(error, Error::Newer { .. }) {
            self.stop(Err(error));
        } else if !self.is_stopping() {
            self.state = State::Settling;
        }
    }

    fn stop(&mut self, outcome: Result<(), Error>) {
        if let Err(error) = &outcome {
            self.health
                .monitor
                .update(|stats| stats.fatal_error = Some(error.to_string()));
        }
        if !self.is_stopping() {
            self.state = State::Stopping {
                deadline: Instant::now() + GRACE,
                outcome,
            };
        }
    }

    async fn hand_over(&mut self) {
        let giving_up = self.queries.outbox.database.give_up_lease(self.lease.id);
        if let Ok(Err(error)) = tokio::time::timeout(GRACE / 5, giving_up).await {
            tracing::warn!(%error, "cannot hand over; the others take over when the lease runs out");
        }
        tracing::info!(
            published = self.health.monitor.stats().published,
            "the relay has stopped"
        );
    }

    fn identities(&self) -> Vec<Identity> {
        self.publisher
            .router
            .routes
            .identities(&self.settings.naming.topic.0)
    }

    fn is_stopping(&self) -> bool {
        matches!(self.state, State::Stopping { .. })
    }

    fn needs_lease(&self) -> bool {
        !self.is_stopping() || !self.schedule.is_empty()
    }

    /// Whether it has nothing to do, as far as it knows.
    fn is_idle(&self) -> bool {
        !self.is_stopping()
            && self.lease.is_admitted()
            && self.schedule.is_empty()
            && (self.reader.caught_up || self.schedule.partitions() == 0)
    }

    fn may_exit(&self, now: Instant) -> bool {
        let State::Stopping { deadline, .. } = self.state else {
            return false;
        };
        deadline <= now || self.schedule.is_empty() && !self.lease.renewals.is_running()
    }
}
