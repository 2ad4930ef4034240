//! A destination that the application implements.

use std::time::Duration;

use futures_util::future::BoxFuture;
use outbox_broker::sink::{Failure, Sink};

use super::transport::{Sending, Transport};
use crate::message::Message;

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Custom<S>(pub S);

impl<S: Sink> Transport for Custom<S> {
    fn start(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(self.0.__start())
    }

    fn send<'a>(&'a self, message: &'a Message) -> Sending<'a> {
        let publishing = self.0.publish(message);
        Box::pin(async {
            tokio::time::timeout(TIMEOUT, publishing)
                .await
                .unwrap_or_else(|_| Err(Failure::timeout(TIMEOUT)))
        })
    }
}
