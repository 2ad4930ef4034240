//! What the relay needs of every destination.

use futures_util::future::BoxFuture;

use super::failure::Failure;
use crate::message::Message;

pub(super) type Sending<'a> = BoxFuture<'a, Result<(), Failure>>;

pub(super) trait Transport: Send + Sync {
    fn start(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// Publishes events of one key, in order. A run is never empty, nor longer than the destination allows.
    fn send<'a>(&'a self, run: &'a [Message]) -> Sending<'a>;
}
