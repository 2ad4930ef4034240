//! Why a consumer could not start, or could not take an event.

use outbox_runtime::DatabaseError;

/// Why a call failed. No message holds a password or a payload.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum Error {
    /// A URL or a setting is wrong.
    #[error("{what} {problem}")]
    #[non_exhaustive]
    Setting { what: String, problem: String },
    /// At the start, the broker could not be reached, or lacked something.
    #[error("cannot read from {broker}: {cause}")]
    #[non_exhaustive]
    Source { broker: String, cause: String },
    /// The consumer's tables are missing.
    #[error(
        "the consumer's tables are not in this database, are out of date, or are not on its search path: as their owner, run \
         `outbox migrate` or `outbox_runtime::migrate`"
    )]
    #[non_exhaustive]
    NotMigrated,
    /// The role lacks a privilege.
    #[error("the database role lacks privileges; as the owner, run: {fix}")]
    #[non_exhaustive]
    Privilege { fix: String },
    /// A statement failed, or had no answer in time. `error` is the driver's own, if it gave one.
    #[error("the database failed: {cause}")]
    #[non_exhaustive]
    Database {
        cause: String,
        error: Option<DatabaseError>,
    },
    /// As many events are parked as [`max_parked`](crate::Consumer::max_parked) allows.
    #[error(
        "{limit} events are parked, which is the limit, so no more are taken: see `outbox inbox list`, and retry or \
         discard them"
    )]
    #[non_exhaustive]
    Full { limit: u64 },
    /// A webhook's request is not known to come from the relay. Answer 401.
    #[error("the request is refused, since {cause}")]
    #[non_exhaustive]
    Signature { cause: &'static str },
    /// The consumer has been shut down.
    #[error("the consumer has stopped: make a new one, and deliver the event again")]
    #[non_exhaustive]
    Stopped,
    /// A task of the consumer itself has panicked.
    #[error(
        "a task of the consumer has panicked, and no event is lost: start it again, and report the panic's message"
    )]
    #[non_exhaustive]
    Panicked,
}

impl Error {
    outbox_broker::error_constructors!();
}
