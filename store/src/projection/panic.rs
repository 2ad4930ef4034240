//! Turns a panic of the user's code into an error.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;

use crate::error::BoxError;

/// The work's transaction must be rolled back after an error. The panic's message may quote an event, so it is left to
/// the panic hook.
pub(crate) async fn caught<T>(work: impl Future<Output = T>) -> Result<T, BoxError> {
    let mut work = Box::pin(work);
    poll_fn(
        |context| match catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context))) {
            Ok(poll) => poll.map(Ok),
            Err(_) => Poll::Ready(Err(
                "it panicked; see the standard error of its process".into()
            )),
        },
    )
    .await
}
