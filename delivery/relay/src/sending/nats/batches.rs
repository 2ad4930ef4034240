//! Several events of one key in flight, as an atomic batch. A stream with `allow_atomic` stores all of it or none.
//!
//! A server that knows no batches would store each message by itself. So the rest follow only once the first has got
//! the empty answer that means "staged". Expected-sequence headers would not do: when another writer takes the number
//! that one event expects, the next event's number fits.

use std::time::Duration;

use async_nats::{Client, HeaderMap, Request};
use serde_json::Value;
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::headers::{Id, headers};
use crate::message::Message;

/// The first that is tested to keep a batch whole on a replicated stream that is full.
const VERSION: (i64, i64) = (2, 15);
/// That version's. The stream's leader checks it, and may be older than the connected server.
const API_LEVEL: &str = "5";
/// A stream stages 50 at once, from all its writers.
const MOST_OPEN: usize = 16;

pub(super) struct Batches {
    open: Semaphore,
}

impl Default for Batches {
    fn default() -> Self {
        Self {
            open: Semaphore::new(MOST_OPEN),
        }
    }
}

impl Batches {
    /// Says whether the stream has stored the run. If not, its events must go singly, which also finds the cause.
    pub async fn store(&self, client: &Client, run: &[Message], timeout: Duration) -> bool {
        let Ok(_open) = self.open.try_acquire() else {
            return false;
        };
        client.is_server_compatible(VERSION.0, VERSION.1, 0)
            && tokio::time::timeout(timeout, send(client, run)).await == Ok(Some(true))
    }
}

async fn send(client: &Client, run: &[Message]) -> Option<bool> {
    let [first, middle @ .., last] = run else {
        return None;
    };
    let (id, subject) = (Uuid::now_v7().to_string(), first.topic());
    let numbered = |message, number: usize| {
        let mut headers = headers(message, Id::Given);
        headers.insert("Nats-Batch-Id", id.as_str());
        headers.insert("Nats-Batch-Sequence", number.to_string());
        headers.insert("Nats-Required-Api-Level", API_LEVEL);
        headers
    };
    let ask = async |message: &Message, headers: HeaderMap| {
        let request = Request::new()
            .headers(headers)
            .payload(message.0.payload.clone())
            .timeout(None);
        client.send_request(subject.clone(), request).await.ok()
    };

    if !ask(first, numbered(first, 1)).await?.payload.is_empty() {
        return None;
    }
    for (message, number) in middle.iter().zip(2..) {
        let (headers, payload) = (numbered(message, number), message.0.payload.clone());
        client
            .publish_with_headers(subject.clone(), headers, payload)
            .await
            .ok()?;
    }
    let mut commit = numbered(last, run.len());
    commit.insert("Nats-Batch-Commit", "1");
    let answer: Value = serde_json::from_slice(&ask(last, commit).await?.payload).ok()?;
    Some(answer["error"].is_null() && answer["batch"] == id && answer["count"] == run.len())
}
