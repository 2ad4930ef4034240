//! The publishes in flight.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use crate::message::Message;
use crate::sending::{Failure, Router};

/// A run of one key's events, with how many the destination has confirmed, or why it has refused the first.
pub(super) type Answer = (Vec<Message>, Result<usize, Failure>);

pub(super) struct Publisher {
    pub router: Arc<Router>,
    in_flight: FuturesUnordered<BoxFuture<'static, Answer>>,
}

impl Publisher {
    pub fn new(router: Arc<Router>) -> Self {
        Self {
            router,
            in_flight: FuturesUnordered::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn start(&mut self, run: Vec<Message>) {
        let router = Arc::clone(&self.router);
        self.in_flight.push(Box::pin(async move {
            let outcome = router.send(&run).await;
            (run, outcome)
        }));
    }

    /// Waits for an answer, and gives it with all others that are ready. `None` if nothing is in flight.
    pub async fn answers(&mut self) -> Option<Vec<Answer>> {
        let first = self.in_flight.next().await?;
        let ready = std::iter::from_fn(|| self.in_flight.next().now_or_never().flatten());
        Some(std::iter::once(first).chain(ready).collect())
    }
}
