//! The connections that wait for the next script.
//!
//! A pool pings each one that comes back, and would wait for ever on one that has gone silent. Here a script that fails
//! or times out drops its connection, and its transaction with it.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(super) struct Idle<C>(Mutex<Vec<C>>);

/// A script under way. When one connection fails or goes silent, the idle ones have most likely done so too, so
/// dropping this closes them.
pub(super) struct Attempt<'a, C>(Option<&'a Idle<C>>);

impl<C> Idle<C> {
    pub fn take(&self) -> Option<C> {
        self.connections().pop()
    }

    pub fn keep(&self, connection: C) {
        self.connections().push(connection);
    }

    pub fn attempt(&self) -> Attempt<'_, C> {
        Attempt(Some(self))
    }

    fn connections(&self) -> MutexGuard<'_, Vec<C>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<C> Default for Idle<C> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<C> Attempt<'_, C> {
    /// The server has answered, so the others are well.
    pub fn was_refused(mut self) {
        self.0 = None;
    }

    pub fn succeeded(mut self, connection: C) {
        if let Some(idle) = self.0.take() {
            idle.keep(connection);
        }
    }
}

impl<C> Drop for Attempt<'_, C> {
    fn drop(&mut self) {
        if let Some(idle) = self.0 {
            idle.connections().clear();
        }
    }
}
