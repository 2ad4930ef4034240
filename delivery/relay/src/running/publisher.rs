//! The publishes in flight.

use std::panic::AssertUnwindSafe;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use crate::message::Message;
use crate::sending::{Destination, Failure};

/// A run of one key's events, with how many the destination has confirmed, or why it has refused the first.
pub(super) type Answer = (Vec<Message>, Result<usize, Failure>);

pub(super) struct Publisher {
    pub destination: Destination,
    in_flight: FuturesUnordered<BoxFuture<'static, Answer>>,
}

impl Publisher {
    pub fn new(destination: Destination) -> Self {
        Self {
            destination,
            in_flight: FuturesUnordered::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn start(&mut self, run: Vec<Message>) {
        let destination = self.destination.clone();
        self.in_flight.push(Box::pin(async move {
            let outcome = AssertUnwindSafe(destination.send(&run))
                .catch_unwind()
                .await;
            // The panic's message may quote the payload, so it is left to the panic hook.
            (
                run,
                outcome.unwrap_or_else(|_| Err(Failure::outage("the sink panicked"))),
            )
        }));
    }

    /// Waits for an answer, and gives it with all others that are ready. `None` if nothing is in flight.
    pub async fn answers(&mut self) -> Option<Vec<Answer>> {
        let first = self.in_flight.next().await?;
        let ready = std::iter::from_fn(|| self.in_flight.next().now_or_never().flatten());
        Some(std::iter::once(first).chain(ready).collect())
    }
}
