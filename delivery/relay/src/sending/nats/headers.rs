//! A message's headers.

use async_nats::HeaderMap;

use crate::message::Message;

/// Whether JetStream gets an id to find duplicates by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Id {
    Given,
    LeftOut,
}

pub(super) fn headers(message: &Message, id: Id) -> HeaderMap {
    let mut headers = HeaderMap::new();
    if id == Id::Given {
        // With the row's number, JetStream drops a repeated delivery and keeps a replay.
        let id = format!("{}:{}", message.id(), message.0.receipt.seq);
        headers.insert("Nats-Msg-Id", id);
    }
    message
        .headers()
        .for_each(|(name, value)| headers.insert(&*name, &*value));
    headers
}
