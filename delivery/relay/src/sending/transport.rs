//! What the relay needs of every destination.

use futures_util::future::BoxFuture;

use crate::message::Message;
use outbox_broker::sink::Failure;

pub(super) type Sending<'a> = BoxFuture<'a, Result<(), Failure>>;

/// A run takes two round trips, so a shorter one gains little.
#[cfg(any(feature = "kafka", feature = "nats"))]
pub(super) const SHORTEST_RUN: usize = 4;

pub(super) trait Transport: Send + Sync {
    fn start(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// What the broker calls itself, by whichever host it is reached. `None` if it does not answer.
    fn cluster(&self) -> BoxFuture<'_, Option<String>> {
        Box::pin(std::future::pending())
    }

    fn send<'a>(&'a self, message: &'a Message) -> Sending<'a>;

    /// Publishes several events of one key, so that none lands unless all before it have. Gives how many of the first
    /// are confirmed, and the rest must then go one at a time. A failure is the first one's.
    fn send_run<'a>(&'a self, run: &'a [Message]) -> BoxFuture<'a, Result<usize, Failure>> {
        Box::pin(async { self.send(&run[0]).await.map(|()| 1) })
    }
}
