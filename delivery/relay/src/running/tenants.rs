//! One relay for the outboxes of many schemas. Each has an engine of its own.

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use outbox_broker::error::printable;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::engine::Engine;
use super::health::Health;
use super::meter::{Label, Meter};
use super::monitor::{Monitor, Stats};
use super::resting::{Rest, Watcher};
use super::settings::{Mode, Settings};
use crate::error::Error;
use crate::outbox::Outbox;
use crate::sending::Routes;

/// The time between two looks for schemas, and between two tries of one that cannot start.
const DISCOVERY: Duration = Duration::from_secs(2);
const NOT_IN_A_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

pub(super) struct Tenants {
    pub outbox: Outbox,
    pub routes: Routes,
    pub settings: Settings,
    pub monitor: Monitor,
    pub labels: Vec<Label>,
    pub pattern: String,
}

/// Dropping it stops the tenant's engine.
struct Served {
    monitor: Monitor,
    enqueued: Arc<Notify>,
    _stop: watch::Sender<()>,
}

#[derive(Default)]
struct Roster {
    served: Mutex<HashMap<String, Served>>,
    watcher: Watcher,
}

impl Tenants {
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.settings_of("tenant").check()?;
        if self.settings.mode == Mode::Cdc {
            self.outbox.replication()?;
        }
        let found = self.outbox.tenants(&self.pattern, false).await?;
        if found.is_empty() {
            tracing::warn!(
                pattern = printable(&self.pattern),
                "no matching schema has an outbox yet"
            );
        }
        self.routes.start().await?;
        tracing::info!(name = self.settings.name, to = %self.routes, schemas = found.len(), "the relay has started");
        let (roster, mut engines) = (Roster::default(), JoinSet::new());
        self.follow(found, &roster, &mut engines, true);
        let outcome = tokio::select! {
                    () = shutdown => Ok(()),
                    outcome = self.supervise(&roster, &mut engines) => outcome,
                    () = self.wake(&roster) => Ok(()),
        never = roster.watcher.run(self.settings.poll_interval) => match never {},
                };
        roster.lock().clear();
        while engines.join_next().await.is_some() {}
        self.monitor.stopped();
        outcome
    }

    /// Returns once every engine has, if they run until empty, or on an error that is no one tenant's.
    async fn supervise(
        &self,
        roster: &Roster,
        engines: &mut JoinSet<Result<(), Error>>,
    ) -> Result<(), Error> {
        let (mut looks, mut outcome) = (tokio::time::interval(DISCOVERY), Ok(()));
        looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        while !(self.settings.until_empty && engines.is_empty()) {
            tokio::select! {
                Some(ended) = engines.join_next() => match ended.unwrap_or(Err(Error::Panicked)) {
                    fatal @ Err(Error::Panicked | Error::OutputClosed { .. } | Error::OtherDestination { .. }) => return fatal,
                    ended => outcome = outcome.and(ended),
                },
                _ = looks.tick() => {
                    let found = self.outbox.tenants(&self.pattern, false).await;
                    let error = found.map(|found| self.follow(found, roster, engines, false)).err();
                    self.sum_up(roster, error);
                }
            }
        }
        outcome
    }

    /// Starts the tenants that are new, and stops those that are gone.
    fn follow(
        &self,
        found: BTreeMap<String, Outbox>,
        roster: &Roster,
        engines: &mut JoinSet<Result<(), Error>>,
        is_at_start: bool,
    ) {
        let mut served = roster.lock();
        served.retain(|schema, _| found.contains_key(schema));
        for (schema, outbox) in found {
            if served.contains_key(&schema) {
                continue;
            }
            let (stop, stopped) = watch::channel(());
            let tenant = Tenant {
                outbox,
                routes: self.routes.clone(),
                settings: self.settings_of(&schema),
                labels: [&self.labels[..], &[("schema", schema.clone())]].concat(),
                monitor: Monitor::default(),
                enqueued: Arc::default(),
                watcher: roster.watcher.clone(),
                refuses_until: is_at_start.then(|| Instant::now() + self.settings.lease * 2),
            };
            let (monitor, enqueued) = (tenant.monitor.clone(), Arc::clone(&tenant.enqueued));
            let span = tracing::error_span!("tenant", schema = printable(&schema));
            engines.spawn(tenant.serve(schema.clone(), stopped).instrument(span));
            served.insert(
                schema,
                Served {
                    monitor,
                    enqueued,
                    _stop: stop,
                },
            );
        }
    }

    fn settings_of(&self, schema: &str) -> Settings {
        let mut settings = self.settings.clone();
        let naming = Arc::make_mut(&mut settings.naming);
        if !naming.source.contains("{schema}") {
            naming.source += "/{schema}";
        }
        let encoded = utf8_percent_encode(schema, NOT_IN_A_URI).to_string();
        naming.source = naming.source.replace("{schema}", &encoded);
        naming.topic.0 = naming.topic.0.replace("{schema}", &encoded);
        settings
    }

    fn sum_up(&self, roster: &Roster, error: Option<Error>) {
        let mut sum = Stats {
            database_error: error.map(|error| error.to_string()),
            ..Stats::default()
        };
        for (schema, served) in &*roster.lock() {
            let stats = served.monitor.stats();
            sum.pending += stats.pending;
            sum.dead += stats.dead;
            sum.published += stats.published;
            sum.failures += stats.failures;
            sum.rejected += stats.rejected;
            sum.partitions += stats.partitions;
            sum.oldest_age = sum.oldest_age.max(stats.oldest_age);
            let named = |error: Option<String>| Some(format!("{}: {}", printable(schema), error?));
            sum.database_error = sum
                .database_error
                .or(named(stats.database_error.or(stats.scheduler_error)));
            sum.destination_error = sum.destination_error.or(named(stats.destination_error));
        }
        self.monitor.surveyed(sum.pending, sum.dead, sum.oldest_age);
        self.monitor.update(|stats| {
            (sum.reads_wal, sum.wal_error) = (stats.reads_wal, stats.wal_error.take());
            *stats = sum;
        });
        self.monitor.turned(Instant::now());
    }

    /// It never returns.
    async fn wake(&self, roster: &Roster) {
        #[cfg(feature = "cdc")]
        if self.settings.mode == Mode::Cdc {
            let wake = |schema: &str| {
                roster
                    .lock()
                    .get(schema)
                    .iter()
                    .for_each(|one| one.enqueued.notify_one())
            };
            let report = |outcome: Result<(), Error>| {
                self.monitor.update(|stats| {
                    match (&outcome, &stats.wal_error) {
                        (Ok(()), _) => tracing::info!("reading the WAL, which wakes the polls"),
                        (Err(error), None) => {
                            tracing::warn!(%error, "cannot read the WAL; polling meanwhile")
                        }
                        _ => {}
                    }
                    stats.reads_wal = outcome.is_ok();
                    stats.wal_error = outcome.err().map(|error| error.to_string());
                });
            };
            crate::reading::wakes::run(&self.outbox, wake, report).await;
        }
        std::future::pending().await
    }
}

impl Roster {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Served>> {
        self.served.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Tenant {
    outbox: Outbox,
    routes: Routes,
    settings: Settings,
    labels: Vec<Label>,
    monitor: Monitor,
    enqueued: Arc<Notify>,
    watcher: Watcher,
    /// Until then, a relay with another destination ends this one's run. Later it stops only this tenant.
    refuses_until: Option<Instant>,
}

impl Tenant {
    async fn serve(self, schema: String, mut stopped: watch::Receiver<()>) -> Result<(), Error> {
        let mut said = String::new();
        let outcome = loop {
            let error = match self.attempt(stopped.clone()).await {
                ended @ (Ok(()) | Err(Error::Panicked | Error::OutputClosed { .. })) => {
                    break ended;
                }
                refused @ Err(Error::OtherDestination { .. })
                    if self
                        .refuses_until
                        .is_some_and(|until| Instant::now() < until) =>
                {
                    break refused;
                }
                Err(error) if self.settings.until_empty => break Err(error.in_schema(&schema)),
                Err(error) => error.to_string(),
            };
            if std::mem::replace(&mut said, error.clone()) != error {
                tracing::warn!(error, "cannot serve this schema; retrying");
            }
            self.monitor.update(|stats| {
                *stats = Stats {
                    database_error: Some(error),
                    ..Stats::default()
                };
            });
            Meter::new(self.labels.clone()).report(&self.monitor);
            if tokio::time::timeout(DISCOVERY, stopped.changed())
                .await
                .is_ok()
            {
                break Ok(());
            }
        };
        // The gauges of a schema that is gone must not keep an alert firing.
        let nothing = Monitor::default();
        nothing.surveyed(0, 0, Duration::ZERO);
        Meter::new(self.labels).report(&nothing);
        outcome
    }

    async fn attempt(&self, mut stopped: watch::Receiver<()>) -> Result<(), Error> {
        let mut stopped = pin!(async move { drop(stopped.changed().await) });
        tokio::select! {
            () = &mut stopped => return Ok(()),
            outcome = self.prepare() => outcome?,
        }
        let settings = Settings {
            mode: Mode::Poll,
            ..self.settings.clone()
        };
        let health = Health::new(self.monitor.clone(), Meter::new(self.labels.clone()));
        let engine = Engine::new(self.outbox.clone(), self.routes.clone(), settings, health)
            .with_rest(Rest::new(
                &self.watcher,
                self.outbox.clone(),
                Arc::clone(&self.enqueued),
            ));
        Box::pin(engine.run(Arc::clone(&self.enqueued), stopped)).await
    }

    async fn prepare(&self) -> Result<(), Error> {
        self.settings.check()?;
        self.outbox.check_for_relay().await?;
        if self.settings.mode == Mode::Cdc {
            let replication = self.outbox.replication()?;
            let joined = async {
                replication.create_shared_publication().await?;
                replication.join_shared_publication().await
            };
            if let Err(error) = joined.await {
                tracing::warn!(%error, "the WAL will not show this schema's events, so they wait for its polls");
            }
        }
        Ok(())
    }
}
