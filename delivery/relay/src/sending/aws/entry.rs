//! An event within the limits that SQS and SNS set on a message.

use sha2::{Digest, Sha256};

use crate::message::Message;

const LONGEST_ID: usize = 128;

pub(in crate::sending) struct Entry {
    pub body: String,
    /// At most ten, each of the type `String`.
    pub attributes: Vec<(String, String)>,
    /// These two are for FIFO alone.
    pub group: Option<String>,
    pub deduplication_id: Option<String>,
}

impl Entry {
    pub fn new(message: &Message, is_fifo: bool) -> Self {
        // These are the only characters that JSON may hold and a body may not. They stand in strings, where the
        // escapes mean the same.
        let body = String::from_utf8_lossy(message.payload())
            .replace('\u{fffe}', r"\ufffe")
            .replace('\u{ffff}', r"\uffff");
        Self {
            body,
            attributes: message
                .packed_headers()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            group: is_fifo.then(|| group(message)),
            // With the row's number, AWS drops a repeated delivery and keeps a replay.
            deduplication_id: is_fifo
                .then(|| format!("{}:{}", message.id(), message.0.receipt.seq)),
        }
    }

    /// As AWS counts them.
    pub fn bytes(&self) -> usize {
        self.body.len()
            + self
                .attributes
                .iter()
                .map(|(name, value)| name.len() + "String".len() + value.len())
                .sum::<usize>()
    }
}

/// An id has only ASCII letters, digits and punctuation. A digest has no slash, so it is no other key's own text.
fn group(message: &Message) -> String {
    let text = [message.aggregate(), "/", message.key()].concat();
    if text.len() <= LONGEST_ID && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        text
    } else {
        hex::encode(Sha256::digest(text))
    }
}

#[test]
fn any_event_keeps_to_the_limits_of_aws() {
    let headers = ["traceparent", "tracestate", "AWS.a", "b", "c"].into_iter();
    for key in ["7", "a b", "é", &"k".repeat(1024)] {
        let message = Message::new("order", key, "Noted", 1, "\"\u{ffff}\"");
        let entry = Entry::new(
            &headers
                .clone()
                .fold(message, |message, name| message.with_header(name, "")),
            true,
        );
        assert_eq!(
            (entry.attributes.len(), entry.body.as_str()),
            (10, r#""\uffff""#)
        );
        assert!(
            entry
                .attributes
                .iter()
                .all(|(_, value)| !value.is_empty() && value.is_ascii())
        );
        for id in [entry.group.unwrap(), entry.deduplication_id.unwrap()] {
            assert!(
                id.len() <= LONGEST_ID && id.bytes().all(|byte| byte.is_ascii_graphic()),
                "{id}"
            );
        }
    }
}
