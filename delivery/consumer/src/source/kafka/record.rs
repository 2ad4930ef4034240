//! A record as a message.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Headers};

use crate::message::Message;

pub(super) fn message(record: &BorrowedMessage<'_>) -> Message {
    // The client panics on a name that is not UTF-8, and has no other way to read one. Such a header is left out.
    let headers = record.headers().into_iter().flat_map(|headers| {
        (0..headers.count()).filter_map(move |index| {
            catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok()?
        })
    });
    let mut headers: Vec<_> = headers
        .map(|header| (header.key, header.value.unwrap_or_default()))
        .collect();
    if headers.is_empty() {
        // It is all that a tombstone has.
        headers.extend(record.key().map(|key| ("key", key)));
    }
    Message::new(&headers, record.payload().unwrap_or_default()).at(format_args!(
        "{} {} {}",
        record.topic(),
        record.partition(),
        record.offset()
    ))
}
