//! Why a call to the store failed.

use std::fmt;

use outbox_runtime::{DatabaseError, DecodeError, DecodeErrorKind, EnqueueError, EventId};

/// The error of your own projection or key store.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call to the store failed. After a failed append, roll the transaction back, unless it was a
/// [`Conflict`](Self::Conflict) or a [`Duplicate`](Self::Duplicate).
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum Error {
    /// The stream is not at the expected version. Nothing was appended, and the transaction can go on.
    #[non_exhaustive]
    Conflict {
        aggregate: &'static str,
        expected: u64,
    },
    /// An event's own aggregate or key is not the stream's.
    #[non_exhaustive]
    WrongStream {
        aggregate: &'static str,
        event_type: String,
        part: &'static str,
    },
    /// An event could not be written or enqueued.
    Write(EnqueueError),
    /// An event could not be read. None is ever skipped.
    #[non_exhaustive]
    Read { id: EventId, source: DecodeError },
    /// The key store failed, or does not have a key. Nothing reads as erased because of this.
    Keys(BoxError),
    /// A projection's own code failed, and its work was rolled back.
    #[non_exhaustive]
    Projection {
        name: &'static str,
        event: Option<EventId>,
        source: BoxError,
    },
    /// A projection did not reach an append in time.
    #[non_exhaustive]
    Timeout { name: &'static str },
    /// A row was not written by this crate, or has been changed.
    Damaged,
    /// The database failed.
    Database(DatabaseError),
    /// The stream, or the same append, has an event with this `#[outbox(id)]`. Nothing was appended, and the transaction
    /// can go on.
    #[non_exhaustive]
    Duplicate {
        aggregate: &'static str,
        id: EventId,
    },
    /// A command's id is empty, is longer than 255 bytes, or has a control character.
    InvalidCommandId,
    /// This version of a projection has passed over events of a type that it now reads, so its tables lack them.
    #[non_exhaustive]
    NeedsRebuild {
        name: &'static str,
        event_type: String,
    },
    /// Nothing was ever written for the subject of a shred.
    UnknownSubject,
    /// A stream has taken this command's id for a different command. Nothing was appended.
    #[non_exhaustive]
    CommandIdReused { aggregate: &'static str },
    /// Running this projection would leave wrong or forbidden rows in its tables.
    #[non_exhaustive]
    UnsafeProjection {
        name: &'static str,
        problem: &'static str,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conflict {
                aggregate,
                expected,
            } => {
                write!(
                    f,
                    "the {aggregate} stream is not at version {expected}: load it again, and decide again"
                )
            }
            Self::WrongStream {
                aggregate,
                event_type,
                part,
            } => write!(
                f,
                "{event_type} has another {part} than the {aggregate} stream that it was to be appended to: make them equal"
            ),
            Self::Write(error) => error.fmt(f),
            // The decoder's own advice is to skip it, which a fold must not do.
            Self::Read { id, source } if source.kind() == DecodeErrorKind::UnknownType => write!(
                f,
                "cannot read the event {id}: {} is not in this set of events: add it to the set, even if nothing is done with it",
                source.event_type().escape_debug()
            ),
            Self::Read { id, source } => write!(f, "cannot read the event {id}: {source}"),
            Self::Keys(error) => write!(f, "cannot use the key store: {error}"),
            Self::Projection {
                name,
                event: None,
                source,
            } => write!(f, "the projection {name} failed: {source}"),
            Self::Projection {
                name,
                event: Some(id),
                source,
            } => {
                write!(
                    f,
                    "the projection {name} failed at the event {id}: {source}"
                )
            }
            Self::Timeout { name } => write!(
                f,
                "the projection {name} has not reached the append in time: check that its projector runs, in `outbox status`"
            ),
            Self::Damaged => f.write_str(
                "a row of the event store has an unexpected form: restore it from a backup",
            ),
            Self::Database(error) if lacks_a_column(error) => write!(
                f,
                "cannot use the event store: {error}; if `outbox_events` is a table of your own, rename it, and then give \
                 its name to `outbox_main_events`"
            ),
            Self::Database(error) => write!(f, "cannot use the event store: {error}"),
            Self::Duplicate { aggregate, id } => write!(
                f,
                "nothing was appended, since the {aggregate} stream would hold the id {id} twice: leave that event out, or give it another id"
            ),
            Self::InvalidCommandId => f.write_str(
                "a command's id cannot be stored: give it 1 to 255 bytes, without control characters",
            ),
            Self::UnknownSubject => f.write_str(
                "nothing was shredded, since this subject has never had a key: check its spelling, or call `shred_if_known`",
            ),
            Self::CommandIdReused { aggregate } => write!(
                f,
                "the {aggregate} stream has taken this id for another command, in this transaction or with other events: give each command an id of its own"
            ),
            Self::UnsafeProjection { name, problem } => write!(f, "the projection {name} {problem}"),
            Self::NeedsRebuild { name, event_type } => write!(
                f,
                "the projection {name} now reads {}, but has passed over such events: raise its `VERSION` to rebuild it",
                event_type.escape_debug()
            ),
        }
    }
}

fn lacks_a_column(error: &DatabaseError) -> bool {
    error.code() == Some("42703")
        || error.code() == Some("1") && error.to_string().contains(" column")
}

/// The message holds the cause, so the source is what is behind that.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Keys(cause) | Self::Projection { source: cause, .. } => cause.source(),
            Self::Database(cause) | Self::Write(EnqueueError::Database(cause)) => cause.__code(),
            _ => None,
        }
    }
}

impl From<EnqueueError> for Error {
    fn from(error: EnqueueError) -> Self {
        Self::Write(error)
    }
}

impl From<DatabaseError> for Error {
    fn from(error: DatabaseError) -> Self {
        Self::Database(error)
    }
}
