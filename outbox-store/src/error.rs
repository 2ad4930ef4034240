//! Why a call to the store failed.

use outbox_runtime::{DatabaseError, DecodeError, EnqueueError, EventId};

/// The error of your own projection or key store.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call to the store failed. After a failed append, roll the transaction back, unless it was a
/// [`Conflict`](Self::Conflict).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum Error {
    /// The stream is not at the expected version. Nothing was appended, and the transaction can go on.
    #[error("the {aggregate} stream is not at version {expected}: load it again, and decide again")]
    #[non_exhaustive]
    Conflict { aggregate: &'static str, expected: u64 },
    /// An event's own aggregate or key is not the stream's.
    #[error(
        "{event_type} has another {part} than the {aggregate} stream that it was to be appended to: make them equal"
    )]
    #[non_exhaustive]
    WrongStream { aggregate: &'static str, event_type: String, part: &'static str },
    /// An event could not be written or enqueued.
    #[error(transparent)]
    Write(#[from] EnqueueError),
    /// An event could not be read. None is ever skipped.
    #[error("cannot read the event {id}: {source}")]
    #[non_exhaustive]
    Read { id: EventId, source: DecodeError },
    /// The key store failed, or does not have a key. Nothing reads as erased because of this.
    #[error("cannot use the key store: {0}")]
    Keys(#[source] BoxError),
    /// A projection's own code failed, and its work was rolled back.
    #[error("the projection {name} failed{}: {source}", .event.map(|id| format!(" at the event {id}")).unwrap_or_default())]
    #[non_exhaustive]
    Projection { name: &'static str, event: Option<EventId>, source: BoxError },
    /// A projection did not reach an append in time.
    #[error(
        "the projection {name} has not reached the append in time: check that its projector runs, in `outbox status`"
    )]
    #[non_exhaustive]
    Timeout { name: &'static str },
    /// A row was not written by this crate, or has been changed.
    #[error("a row of the event store has an unexpected form: restore it from a backup")]
    Damaged,
    /// The database failed.
    #[error("cannot use the event store: {0}")]
    Database(#[from] DatabaseError),
}
