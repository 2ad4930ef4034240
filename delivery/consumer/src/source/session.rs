//! An unbroken run of messages from one partition, queue or stream, and which of them are finished.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

/// Once it is dropped, its messages are no longer started: the broker gives them out again.
#[derive(Default)]
pub(crate) struct Session(Arc<Shared>);

/// Stands for one message of a session.
pub(crate) struct Receipt {
    session: Arc<Shared>,
    position: u64,
    pub is_first: bool,
    /// The broker may drop it if it comes back once more.
    pub must_be_stored: bool,
}

/// What may be acknowledged.
pub(crate) struct Progress {
    /// Since the last call.
    pub finished: Vec<u64>,
    /// Every message before this position is finished.
    pub floor: u64,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    has_progress: Notify,
}

#[derive(Default)]
struct State {
    has_ended: bool,
    last: Option<u64>,
    unfinished: BTreeSet<u64>,
    finished: Vec<u64>,
}

impl Session {
    /// Positions must rise.
    pub fn track(&self, position: u64) -> Receipt {
        let mut state = self.0.state();
        state.unfinished.insert(position);
        Receipt {
            session: Arc::clone(&self.0),
            position,
            is_first: state.last.replace(position).is_none(),
            must_be_stored: false,
        }
    }

    pub fn has_passed(&self, position: u64) -> bool {
        self.0.state().last >= Some(position)
    }

    pub fn is_unfinished(&self, position: u64) -> bool {
        self.0.state().unfinished.contains(&position)
    }

    pub fn is_idle(&self) -> bool {
        self.0.state().unfinished.is_empty()
    }

    /// The first position that is unfinished, or else the one after the last. `None` before the first message.
    pub fn floor(&self) -> Option<u64> {
        let state = self.0.state();
        state
            .unfinished
            .first()
            .copied()
            .or(state.last.map(|last| last + 1))
    }

    pub fn progress(&self) -> Progress {
        let finished = std::mem::take(&mut self.0.state().finished);
        Progress {
            finished,
            floor: self.floor().unwrap_or(0),
        }
    }

    pub async fn until_progress(&self) {
        self.0.has_progress.notified().await;
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.0.state().has_ended = true;
    }
}

impl Receipt {
    pub fn has_ended(&self) -> bool {
        self.session.state().has_ended
    }

    /// Its effect is committed, or it is parked.
    pub fn finish(self) {
        let mut state = self.session.state();
        state.unfinished.remove(&self.position);
        state.finished.push(self.position);
        self.session.has_progress.notify_one();
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::Session;

    #[test]
    fn the_floor_moves_only_over_a_finished_prefix() {
        let session = Session::default();
        let [first, second, third] = [3, 4, 9].map(|position| session.track(position));
        second.finish();
        assert_eq!(session.progress().floor, 3);
        first.finish();
        assert_eq!(session.progress().floor, 9);
        third.finish();
        let progress = session.progress();
        assert_eq!((progress.floor, progress.finished), (10, vec![9]));
    }
}
