//! Idle tenants rest: their engines stop querying, and one watcher asks for all of them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, join};
use futures_util::{StreamExt, stream};
use tokio::sync::Notify;
use uuid::Uuid;

use super::scheduler::LOOK;
use crate::error::Error;
use crate::message::Load;
use crate::outbox::Outbox;
use crate::timer::Timer;

/// An engine rests once it has had nothing to do for this long.
const IDLE: Duration = Duration::from_secs(3);
/// The longest pause between two rounds of the watcher.
const PAUSE: Duration = Duration::from_millis(500);
/// So many tenants that are awake have a whole page each. More share those pages, down to a 64th of one.
const PAGES: usize = 4;

/// The running engines of one relay's tenants.
#[derive(Clone, Default)]
pub(super) struct Watcher(Arc<Mutex<Engines>>);

#[derive(Default)]
struct Engines {
    all: usize,
    /// Why the relay stands by for good, once one of its engines has made way for a relay with more routes.
    superseded: Option<String>,
    resting: HashMap<Uuid, Sleeper>,
}

#[derive(Clone)]
struct Sleeper {
    outbox: Outbox,
    wake: Arc<Notify>,
}

/// One engine's dealings with the watcher.
pub(super) struct Rest {
    /// When to ask whether the outbox is empty.
    pub looks: Timer,
    id: Uuid,
    watcher: Watcher,
    sleeper: Sleeper,
}

impl Watcher {
    /// It rests four times as long as it works, within the bounds of `poll_interval` and [`PAUSE`].
    pub async fn run(&self, poll_interval: Duration) -> Infallible {
        loop {
            let started = Instant::now();
            let sleepers: Vec<_> = self.lock().resting.values().cloned().collect();
            let at_once = sleepers
                .first()
                .map_or(1, |one| one.outbox.database.questions_at_once());
            stream::iter(sleepers.chunks(at_once))
                .for_each_concurrent(2, wake_those_with_work)
                .await;
            tokio::time::sleep((started.elapsed() * 4).max(poll_interval).min(PAUSE)).await;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Engines> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One outbox that fails spoils the answer for all, so they are halved until it is alone. Its engine then reports it.
fn wake_those_with_work(sleepers: &[Sleeper]) -> BoxFuture<'_, ()> {
    Box::pin(async move {
        let questions: String = sleepers
            .iter()
            .map(|one| one.outbox.database.question())
            .collect();
        match (sleepers[0].outbox.database.ask(&questions).await, sleepers) {
            (Ok(times), _) if times.len() == sleepers.len() => {
                let due = sleepers
                    .iter()
                    .zip(times)
                    .filter(|(_, time)| is_soon(*time));
                due.for_each(|(sleeper, _)| sleeper.wake.notify_one());
            }
            (_, [alone]) => alone.wake.notify_one(),
            _ => {
                let (first, second) = sleepers.split_at(sleepers.len() / 2);
                join(wake_those_with_work(first), wake_those_with_work(second)).await;
            }
        }
    })
}

/// Whether the outbox is empty, and has nothing scheduled for the next moments.
pub(super) async fn may_rest(outbox: &Outbox) -> Result<bool, Error> {
    let times = outbox.database.ask(&outbox.database.question()).await?;
    Ok(!times.into_iter().any(is_soon))
}

fn is_soon(until_work: Option<Duration>) -> bool {
    until_work.is_some_and(|time| time <= LOOK)
}

impl Rest {
    pub fn new(watcher: &Watcher, outbox: Outbox, wake: Arc<Notify>) -> Self {
        watcher.lock().all += 1;
        Self {
            looks: Timer::new(Instant::now() + IDLE),
            id: Uuid::now_v7(),
            watcher: watcher.clone(),
            sleeper: Sleeper { outbox, wake },
        }
    }

    /// A tenant that comes later must not be served with the old routes either.
    pub fn note_superseded(&self, reason: &str) {
        self.watcher
            .lock()
            .superseded
            .get_or_insert_with(|| reason.to_owned());
    }

    pub fn superseded(&self) -> Option<String> {
        self.watcher.lock().superseded.clone()
    }

    /// Starts the idle time anew.
    pub fn put_off(&mut self, now: Instant) {
        self.looks.succeeded(now + IDLE);
    }

    pub fn begin(&self) {
        self.watcher
            .lock()
            .resting
            .insert(self.id, self.sleeper.clone());
    }

    pub fn end(&mut self, now: Instant) {
        self.watcher.lock().resting.remove(&self.id);
        self.put_off(now);
    }

    /// This engine's part of a page, which keeps the memory of the process bounded.
    pub fn share_of(&self, page: Load) -> Load {
        let engines = self.watcher.lock();
        page.part(
            PAGES,
            (engines.all - engines.resting.len()).clamp(PAGES, 64 * PAGES),
        )
    }
}

impl Drop for Rest {
    fn drop(&mut self) {
        let mut engines = self.watcher.lock();
        engines.resting.remove(&self.id);
        engines.all -= 1;
    }
}
