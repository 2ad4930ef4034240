//! The state behind a relay's or a consumer's `Monitor`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Clones share one value, which stays readable after a panic.
#[derive(Clone, Debug, Default)]
pub struct Shared<T>(Arc<Mutex<T>>);

impl<T> Shared<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
