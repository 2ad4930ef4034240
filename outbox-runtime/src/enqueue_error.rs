//! Why an event was not enqueued.

use std::error::Error;

use crate::decode_error::DecodeError;
use crate::driver::error::{DatabaseError, PacketTooLarge};
use crate::transaction::NoTransaction;

// Each message holds its cause. `r#source` keeps thiserror from returning that from `source()` as well.
/// Why an event was not enqueued. Every kind but [`Database`](Self::Database) is found before anything is written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum EnqueueError {
    /// `Serialize` failed, or a float is NaN or infinite.
    #[error("{event_type} cannot be written as JSON: {source}; correct the value")]
    #[non_exhaustive]
    Serialize {
        event_type: &'static str,
        r#source: Box<dyn Error + Send + Sync>,
    },
    /// The type refuses the JSON that it wrote, so no consumer could read it.
    #[error("the event was not enqueued, because its own type cannot read it back: {source}")]
    #[non_exhaustive]
    Unreadable { r#source: DecodeError },
    /// The payload is past the limit.
    #[error(
        "{event_type} has a payload of {size} bytes, past the limit of {limit}: store large data elsewhere and \
         send a reference, or raise the limit with `#[outbox(payload_limit = …)]` if the broker allows more"
    )]
    #[non_exhaustive]
    PayloadTooLarge {
        event_type: &'static str,
        size: usize,
        limit: usize,
    },
    /// The partition key is the empty string.
    #[error("{event_type} has an empty partition key: give its `#[outbox(key)]` field a value")]
    #[non_exhaustive]
    EmptyKey { event_type: &'static str },
    /// The partition key is too long, holds NUL, or is neither a string nor an integer.
    #[error("the partition key of {event_type} {reason}")]
    #[non_exhaustive]
    InvalidKey {
        event_type: &'static str,
        reason: &'static str,
    },
    /// The `#[outbox(id)]` field is not a UUID.
    #[error(
        "the `#[outbox(id)]` field of {event_type} is not written as a UUID: use a `Uuid`, or remove the mark"
    )]
    #[non_exhaustive]
    InvalidId { event_type: &'static str },
    /// The `#[outbox(occurred_at)]` field is not a time.
    #[error(
        "the `#[outbox(occurred_at)]` field of {event_type} is not a time in the years 1 to 9999: use \
         `SystemTime`, or a type that is written as RFC 3339 with an offset"
    )]
    #[non_exhaustive]
    InvalidTime { event_type: &'static str },
    /// The time to schedule it for is too late.
    #[error("{event_type} is scheduled for after the year 9999: check the unit of the time")]
    #[non_exhaustive]
    InvalidDueTime { event_type: &'static str },
    /// A header could not be carried by every broker.
    #[error("the header {name:?} of {event_type} {reason}")]
    #[non_exhaustive]
    InvalidHeader {
        event_type: &'static str,
        name: String,
        reason: &'static str,
    },
    /// A member of a set is marked `decode_only`.
    #[error(
        "{event_type} is marked `decode_only`, so it cannot be written: write the event that has replaced it"
    )]
    #[non_exhaustive]
    DecodeOnly { event_type: &'static str },
    /// The connection is not in a transaction.
    #[error(
        "the connection has no open transaction, so the event would commit alone: call `begin()` on it first, or \
         with Diesel enqueue inside `transaction`"
    )]
    NoTransaction,
    /// MySQL or SQLite has ended the transaction by itself, and has rolled back or committed what came before.
    #[error("the event was not enqueued: {}", NoTransaction::Ended)]
    TransactionEnded,
    /// The insert is past MySQL's `max_allowed_packet`. The transaction can go on, unless that limit is below 128 KiB.
    #[error(
        "the insert into the outbox has {size} bytes, past the server's `max_allowed_packet`: enqueue fewer or \
         smaller events at once, or raise that setting"
    )]
    #[non_exhaustive]
    PacketTooLarge { size: usize },
    /// The database refused the insert.
    #[error("cannot insert into the outbox: {0}")]
    Database(DatabaseError),
}

impl From<DatabaseError> for EnqueueError {
    fn from(error: DatabaseError) -> Self {
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(&PacketTooLarge { size }), _) => Self::PacketTooLarge { size },
            (_, Some(NoTransaction::NotBegun)) => Self::NoTransaction,
            (_, Some(NoTransaction::Ended)) => Self::TransactionEnded,
            (None, None) => Self::Database(error),
        }
    }
}
