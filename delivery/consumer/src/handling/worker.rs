//! The state that all tasks of a running consumer share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use outbox_runtime::__private::Pool;
use outbox_runtime::__private::{Member, REQUIRED_VERSION, RequireError, require_migration};
use outbox_runtime::{Connection, EventId, Events};
use outbox_store::__Opener as Opener;
use tokio::sync::{Notify, Semaphore, SemaphorePermit, watch};

use super::batch_size::BatchSize;
use super::restore::Witnesses;
use crate::database::pool::PooledConnection;
use crate::database::types::TypeName;
use crate::database::{self, Operations};
use crate::error::Error;
use crate::handler::Handler;
use crate::monitor::Monitor;
use crate::settings::Settings;

/// How many events, after a start or a takeover, are stored with a crash counted before their handler runs. An event
/// that crashed the last process is among the first to be redelivered. Each costs a second commit.
const GUARDED_EVENTS: u32 = 100;
/// The time limit for a statement that waits for no handler.
pub(crate) const QUERY_TIMEOUT: Duration = Duration::from_secs(15);

pub(crate) struct Worker<H: Handler> {
    pub handler: Arc<H>,
    pub pool: Arc<dyn Pool<Connection = H::Connection>>,
    pub opener: Opener,
    pub settings: Settings,
    pub monitor: Monitor,
    pub phase: watch::Sender<Phase>,
    /// Wakes the upkeep task when an event has been stored for a later try.
    pub retry_is_planned: Notify,
    /// One permit for each `deliver` call that has spawned a task. A call without a permit waits, and can be cancelled.
    pub deliveries: Arc<Semaphore>,
    /// How long all handlers have run, in microseconds.
    pub handler_time: AtomicU64,
    pub witnesses: Witnesses,
    /// The counts of skipped events, by type, that are not yet written to the database.
    pub(super) unrecorded_skips: Mutex<BTreeMap<TypeName, u64>>,
    /// One permit for each transaction under way.
    turns: Semaphore,
    batch_size: Mutex<BatchSize>,
    guarded: AtomicU32,
    /// Events whose transaction failed without a crash, and whose counted crash must still be taken back.
    interrupted: Mutex<Vec<EventId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Running,
    /// The transactions under way may finish.
    Stopping,
    Stopped,
}

/// Runs one database operation on a connection of its own, with a time limit.
macro_rules! ask {
    ($worker:expr, $limit:expr, $operation:ident($($argument:expr),*)) => {
        $crate::handling::worker::within($limit, async {
            let mut connection = $worker.connect().await?;
            let answer = $worker.on(connection.connection()).$operation($($argument),*).await?;
            connection.release();
            Ok(answer)
        })
    };
}
pub(crate) use ask;

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late = |_| Error::database(format_args!("no answer within {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

impl<H: Handler> Worker<H> {
    pub const MEMBERS: &[Member] = <H::Event as Events>::__MEMBERS;

    pub fn new(
        handler: Arc<H>,
        pool: Arc<dyn Pool<Connection = H::Connection>>,
        settings: Settings,
        monitor: Monitor,
    ) -> Self {
        Self {
            handler,
            pool,
            opener: settings.opener.clone().unwrap_or_else(Opener::without_keys),
            monitor,
            phase: watch::Sender::new(Phase::Running),
            retry_is_planned: Notify::new(),
            deliveries: Arc::new(Semaphore::new(2 * settings.concurrency)),
            handler_time: AtomicU64::new(0),
            witnesses: Witnesses::default(),
            unrecorded_skips: Mutex::default(),
            turns: Semaphore::new(settings.concurrency),
            batch_size: Mutex::new(BatchSize::new(settings.batch_size)),
            guarded: AtomicU32::new(GUARDED_EVENTS),
            interrupted: Mutex::default(),
            settings,
        }
    }

    /// Checks that the tables exist, and that this role may use them.
    pub async fn check(&self) -> Result<(), Error> {
        let mut connection = within(QUERY_TIMEOUT, self.connect()).await?;
        let has_tables = async {
            require_migration(connection.connection().driver(), REQUIRED_VERSION)
                .await
                .map_err(|error| match error {
                    RequireError::Missing { .. } => Error::NotMigrated,
                    RequireError::Database(error) => Error::driver(error),
                })
        };
        // On MySQL, reading the migration history needs a grant too, so missing grants are reported first.
        let found = match within(QUERY_TIMEOUT, has_tables).await {
            Err(Error::Database {
                error: Some(error), ..
            }) if error.code().is_some() => Err(Error::driver(error)),
            found => Ok(found?),
        };
        connection.release();
        let grants = ask!(self, QUERY_TIMEOUT, missing_grants()).await?;
        if grants.is_empty() {
            found
        } else {
            Err(Error::Privilege {
                fix: grants.join(" "),
            })
        }
    }

    /// Uses the encryption keys in the consumer's own database, unless the settings name a key store.
    pub async fn find_keys(&mut self) -> Result<(), Error> {
        if self.settings.opener.is_none() {
            let mut connection = within(QUERY_TIMEOUT, self.connect()).await?;
            let finding = async {
                Opener::of_database(connection.connection().driver())
                    .await
                    .map_err(Error::database)
            };
            self.opener = within(QUERY_TIMEOUT, finding).await?;
            connection.release();
        }
        Ok(())
    }

    pub async fn connect(&self) -> Result<PooledConnection<H::Connection>, Error> {
        PooledConnection::acquire(&*self.pool)
            .await
            .map_err(Error::driver)
    }

    #[allow(clippy::unused_self, reason = "it gives the handler's type")]
    pub fn on<'a>(&self, connection: &'a mut H::Connection) -> Box<dyn Operations + 'a> {
        database::on(connection.driver(), H::NAME)
    }

    /// How many more events may be parked.
    pub fn room(&self) -> u64 {
        self.settings
            .max_parked
            .saturating_sub(self.monitor.update(|stats| stats.parked + stats.waiting))
    }

    /// How many new events may share a transaction.
    pub fn batch_size(&self) -> usize {
        if self.is_guarding() {
            1
        } else {
            self.batching().get(Instant::now())
        }
    }

    /// Stores the next events before handling them, since one of them may have crashed another process.
    pub fn guard_the_next_events(&self) {
        self.guarded.store(GUARDED_EVENTS, Ordering::Relaxed);
    }

    /// Lets the transactions under way finish, and rolls back those that outlast the grace period.
    pub async fn stop(&self) {
        self.phase
            .send_modify(|phase| *phase = Phase::Stopping.max(*phase));
        let idle = || self.turns.acquire_many(self.all_turns());
        drop(tokio::time::timeout(self.settings.grace, idle()).await);
        self.phase.send_replace(Phase::Stopped);
        drop(tokio::time::timeout(Duration::from_secs(3), idle()).await);
    }

    pub async fn reaches(&self, phase: Phase) {
        let _ = self.phase.subscribe().wait_for(|now| *now >= phase).await;
    }

    pub fn report_database(&self, error: Option<&Error>) {
        self.monitor.report(
            H::NAME,
            |stats| &mut stats.database_error,
            error.map(Error::to_string),
        );
    }

    /// Takes back the crashes that were counted for the `interrupted` events.
    pub async fn cancel_interrupted(&self) -> Result<(), Error> {
        let ids = std::mem::take(&mut *self.interrupted());
        if ids.is_empty() {
            return Ok(());
        }
        ask!(self, QUERY_TIMEOUT, cancel(&ids))
            .await
            .inspect_err(|_| self.interrupted().extend(&ids))
    }

    pub(super) fn interrupted(&self) -> MutexGuard<'_, Vec<EventId>> {
        lock(&self.interrupted)
    }

    pub(super) fn batching(&self) -> MutexGuard<'_, BatchSize> {
        lock(&self.batch_size)
    }

    pub fn is_guarding(&self) -> bool {
        self.guarded.load(Ordering::Relaxed) > 0
    }

    pub(super) fn count_guarded(&self) {
        let _ = self
            .guarded
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
                left.checked_sub(1)
            });
    }

    /// Waits for a concurrency permit. With `alone`, takes every permit, so that a crash can be blamed on one event.
    pub(super) async fn turn(&self, alone: bool) -> Result<SemaphorePermit<'_>, Error> {
        tokio::select! {
            biased;
            () = self.reaches(Phase::Stopping) => Err(Error::Stopped),
            turn = self.turns.acquire_many(if alone { self.all_turns() } else { 1 }) => turn.map_err(|_| Error::Stopped),
        }
    }

    fn all_turns(&self) -> u32 {
        u32::try_from(self.settings.concurrency).unwrap_or(u32::MAX)
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
