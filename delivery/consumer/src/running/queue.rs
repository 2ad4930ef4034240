//! The messages that wait for a transaction, which the dispatcher and its tasks share.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};

use super::lanes::{Batch, Lanes};
use crate::handler::Handler;
use crate::handling::outcome::Outcome;
use crate::handling::receive::Feed;
use crate::handling::worker::{Phase, Worker, lock};
use crate::message::{KeyHash, Message};
use crate::source::intake::Delivery;

/// The most events that one transaction stores. No handler runs in it.
const STORED_AT_ONCE: usize = 200;
/// A task then gives up its turn and its connection, for which a retry or the application may be waiting.
const TURN: Duration = Duration::from_millis(50);

pub(super) struct Queue<H: Handler> {
    worker: Arc<Worker<H>>,
    state: Mutex<State>,
    has_changed: Notify,
    /// The key whose handler should make way.
    displaced: watch::Sender<Option<KeyHash>>,
}

struct State {
    lanes: Lanes<KeyHash, Delivery>,
    /// The tickets that are out for handlers.
    handling: usize,
    /// One ticket at a time stores, on the connection that the handlers leave free.
    is_storing: bool,
    /// Each of the messages that are out may yet be parked.
    under_way: usize,
}

/// The messages that one task has out. What it has not finished goes back when it is dropped.
pub(super) struct Ticket<H: Handler> {
    queue: Arc<Queue<H>>,
    batch: Batch<KeyHash, Delivery>,
    size: usize,
    is_for_storing: bool,
    must_split: bool,
    taken_at: Instant,
}

impl<H: Handler> Queue<H> {
    pub fn new(worker: Arc<Worker<H>>) -> Self {
        let state = State {
            lanes: Lanes::new(),
            handling: 0,
            is_storing: false,
            under_way: 0,
        };
        Self {
            worker,
            state: Mutex::new(state),
            has_changed: Notify::new(),
            displaced: watch::Sender::new(None),
        }
    }

    pub fn push(&self, deliveries: impl Iterator<Item = Delivery>) {
        let mut state = lock(&self.state);
        for delivery in deliveries {
            let (key, must_be_stored) = (
                delivery.message.key_hash.clone(),
                delivery.receipt.must_be_stored,
            );
            state.lanes.push(key.clone(), delivery);
            if must_be_stored {
                state.lanes.mark_for_storing(&key);
            }
        }
        self.has_changed.notify_one();
    }

    pub async fn changed(&self) {
        self.has_changed.notified().await;
    }

    pub fn take(self: &Arc<Self>) -> Option<Ticket<H>> {
        let mut state = lock(&self.state);
        let stored = (!state.is_storing)
            .then(|| state.lanes.take_for_storing(STORED_AT_ONCE))
            .flatten();
        let is_for_storing = stored.is_some();
        let batch = stored.or_else(|| self.next_batch(&mut state))?;
        let size = size(&batch);
        state.under_way += size;
        state.is_storing |= is_for_storing;
        state.handling += usize::from(!is_for_storing);
        Some(Ticket {
            queue: Arc::clone(self),
            batch,
            size,
            is_for_storing,
            must_split: false,
            taken_at: Instant::now(),
        })
    }

    /// It does nothing while other keys are waiting here anyway, or if the parked table would become full.
    pub fn store_longest_lane(&self) {
        let mut state = lock(&self.state);
        let has_idle_turns =
            state.handling < self.worker.settings.concurrency || !state.lanes.has_ready_keys();
        let longest = state
            .lanes
            .longest()
            .filter(|(_, length)| has_idle_turns && (*length as u64) < self.worker.room());
        if let Some((key, _)) = longest {
            state.lanes.mark_for_storing(&key);
            self.displaced.send_replace(Some(key));
            self.has_changed.notify_one();
        }
    }

    fn next_batch(&self, state: &mut State) -> Option<Batch<KeyHash, Delivery>> {
        let room = usize::try_from(self.worker.room())
            .unwrap_or(usize::MAX)
            .saturating_sub(state.under_way);
        match self
            .worker
            .settings
            .concurrency
            .saturating_sub(state.handling)
        {
            0 => None,
            idle => state.lanes.take(self.worker.batch_size().min(room), idle),
        }
    }
}

impl<H: Handler> Ticket<H> {
    pub fn is_for_storing(&self) -> bool {
        self.is_for_storing
    }

    /// Gives the messages back, to come again one at a time.
    pub fn split(mut self) {
        self.must_split = true;
    }

    fn give_back(&mut self, state: &mut State) {
        state.under_way -= std::mem::take(&mut self.size);
        for (key, unfinished) in self.batch.drain(..) {
            self.queue
                .displaced
                .send_if_modified(|displaced| displaced.take_if(|one| *one == key).is_some());
            state.lanes.give_back(key, unfinished, self.must_split);
        }
    }
}

impl<H: Handler> Feed for Ticket<H> {
    /// The broker gives out those of an ended session again. That stays ended, so none overtakes one that is left out.
    fn messages(&self) -> Vec<Arc<Message>> {
        let live = self
            .batch
            .iter()
            .flat_map(|(_, run)| run)
            .filter(|delivery| !delivery.receipt.has_ended());
        live.map(|delivery| Arc::clone(&delivery.message)).collect()
    }

    fn finish(&mut self, _: Vec<Outcome>) {
        let deliveries = self.batch.iter_mut().flat_map(|(_, run)| run.drain(..));
        deliveries.for_each(|delivery| delivery.receipt.finish());
    }

    fn advance(&mut self) -> bool {
        let (queue, worker) = (Arc::clone(&self.queue), &self.queue.worker);
        if self.taken_at.elapsed() > TURN
            || *worker.phase.borrow() != Phase::Running
            || worker.is_guarding()
        {
            return false;
        }
        let mut state = lock(&queue.state);
        self.give_back(&mut state);
        state.handling -= 1;
        self.batch = queue.next_batch(&mut state).unwrap_or_default();
        self.size = size(&self.batch);
        state.handling += 1;
        state.under_way += self.size;
        if state.handling < queue.worker.settings.concurrency && state.lanes.has_ready_keys()
            || state.lanes.has_keys_to_store()
        {
            queue.has_changed.notify_one();
        }
        self.size > 0
    }

    async fn displaced(&self) {
        let is_own =
            |key: &Option<KeyHash>| self.batch.iter().any(|(own, _)| Some(own) == key.as_ref());
        // A handler that is merely slow finishes first, and so does not run twice.
        tokio::time::sleep(Duration::from_secs(2)).await;
        let _ = self.queue.displaced.subscribe().wait_for(is_own).await;
    }
}

impl<H: Handler> Drop for Ticket<H> {
    fn drop(&mut self) {
        let queue = Arc::clone(&self.queue);
        let mut state = lock(&queue.state);
        self.give_back(&mut state);
        state.is_storing &= !self.is_for_storing;
        state.handling -= usize::from(!self.is_for_storing);
    }
}

fn size(batch: &Batch<KeyHash, Delivery>) -> usize {
    batch.iter().map(|(_, run)| run.len()).sum()
}
