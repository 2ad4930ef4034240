//! Turns a panic of the user's code into an error.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use crate::error::BoxError;

/// The work's transaction must be rolled back after an error. The panic's message may quote an event, so it is left to
/// the panic hook.
pub(crate) async fn caught<T>(work: impl Future<Output = T>) -> Result<T, BoxError> {
    let finished = AssertUnwindSafe(work).catch_unwind().await;
    finished.map_err(|_| "it panicked; see the standard error of its process".into())
}
