//! A message as its stream holds it. The client's own call for that fails on headers that the server allows.

use std::time::SystemTime;

use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::RawMessage;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use outbox_broker::error::ConnectError;
use serde_json::{Value, json};

use super::durable::Durable;
use crate::message::Message;

const NO_MESSAGE: u64 = 10037;

pub(super) struct Stored {
    pub sequence: u64,
    pub subject: String,
    pub time: SystemTime,
    pub message: Message,
    /// If not, the client drops its connection whenever the durable delivers it.
    pub is_deliverable: bool,
}

/// The first message from `sequence` on whose subject fits `filter`.
pub(super) async fn next(
    durable: &Durable,
    filter: &str,
    sequence: u64,
) -> Result<Option<Stored>, ConnectError> {
    let unread = |error: &dyn std::fmt::Display| {
        durable.error(format_args!("has messages that cannot be read: {error}"))
    };
    let request = json!({"seq": sequence, "next_by_subj": filter});
    let answer = durable
        .context
        .request(format!("STREAM.MSG.GET.{}", durable.stream), &request)
        .await;
    let mut answer: Value = answer.map_err(|error| unread(&error))?;
    match answer["error"]["description"].as_str() {
        _ if answer["error"]["err_code"] == NO_MESSAGE => return Ok(None),
        Some(refusal) => return Err(unread(&refusal)),
        None => {}
    }
    let message = answer
        .get_mut("message")
        .map(Value::take)
        .unwrap_or_default();
    let mut raw: RawMessage = serde_json::from_value(message).map_err(|error| unread(&error))?;
    let decode = |text: &str| STANDARD.decode(text).map_err(|error| unread(&error));
    let payload = decode(&std::mem::take(&mut raw.payload))?;
    let headers = decode(raw.headers.as_deref().unwrap_or_default())?;
    let headers = String::from_utf8_lossy(&headers);
    let headers = headers
        .lines()
        .skip(1)
        .filter_map(|line| line.split_once(':'));
    let headers: Vec<_> = headers.map(|(name, value)| (name, value.trim())).collect();
    Ok(Some(Stored {
        sequence: raw.sequence,
        subject: raw.subject.clone(),
        time: raw.time.into(),
        message: Message::new(&headers, &payload),
        is_deliverable: StreamMessage::try_from(raw).is_ok(),
    }))
}
