//! Why the relay, or an operator's command, could not go on.

use outbox_runtime::{DatabaseError, EventId, MigrateError};

/// Why a call failed. No message holds a password or a payload.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum Error {
    /// A URL or a setting is wrong.
    #[error("{what} {problem}")]
    #[non_exhaustive]
    Setting { what: String, problem: String },
    /// The database could not be reached.
    #[error(
        "cannot connect to {database}: {cause}; check the URL, and that the database is running"
    )]
    #[non_exhaustive]
    Connect { database: String, cause: String },
    /// The tables are missing, or older than this build.
    #[error("{}: run `outbox migrate`", if *.found == 0 {
        "the outbox's tables are not on this connection's search path".to_owned()
    } else {
        format!("the outbox's tables are at version {found}, and this build needs {needed}")
    })]
    #[non_exhaustive]
    NotMigrated { found: u32, needed: u32 },
    /// The tables are newer than this build.
    #[error(
        "the outbox's tables are at version {found}, and this build knows only {known}: upgrade it"
    )]
    #[non_exhaustive]
    Newer { found: u32, known: u32 },
    /// A live relay delivers this outbox to another destination. This one has published nothing beside it.
    #[error(
        "the relay `{relay}` delivers this outbox to {theirs}, and this one to {ours}, so each would get a part of the \
         events: stop that relay first, or give both the same destination"
    )]
    #[non_exhaustive]
    OtherDestination {
        relay: String,
        theirs: String,
        ours: String,
    },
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
    /// The tables could not be installed.
    #[error(transparent)]
    Migrate(#[from] MigrateError),
    /// No parked event has this id, nor, for a discard, a pending one.
    #[error(
        "no parked event has the id {id}: see `outbox dead list`, or `outbox status` for a pending one to discard"
    )]
    #[non_exhaustive]
    NotParked { id: EventId },
    /// A replay has stopped. The retained events are as they were.
    #[error("cannot replay the event {id}: {cause}; fix the destination, and replay again")]
    #[non_exhaustive]
    Replay { id: EventId, cause: String },
    /// Standard output was closed. What was not written is still in the outbox.
    #[error(
        "cannot write to standard output: {cause}; the events that were not written stay in the outbox"
    )]
    #[non_exhaustive]
    OutputClosed { cause: String },
    /// One of several schemas has failed.
    #[error("in the schema `{schema}`, {cause}")]
    #[non_exhaustive]
    InSchema { schema: String, cause: Box<Error> },
    /// A task of the relay has panicked. The undelivered events are still in the outbox.
    #[error(
        "a task of the relay has panicked, and no event is lost: start it again, and report the panic's message"
    )]
    #[non_exhaustive]
    Panicked,
}

impl Error {
    /// The driver's own error, which has the SQLSTATE. The message has its text, so it is not the `source`.
    pub(crate) fn database_error(&self) -> Option<&DatabaseError> {
        match self {
            Self::Database { error, .. } => error.as_ref(),
            Self::Migrate(MigrateError::Database(error)) => Some(error),
            Self::InSchema { cause, .. } => cause.database_error(),
            _ => None,
        }
    }

    /// The SQLSTATE, or SQLite's result code.
    pub(crate) fn code(&self) -> Option<&str> {
        self.database_error()?.code()
    }

    /// Whether a table or a column is missing, or is closed to this role.
    pub(crate) fn is_about_a_name(&self) -> bool {
        self.code()
            .is_some_and(|code| code.starts_with("42") || code == "1")
    }

    pub(crate) fn in_schema(self, schema: &str) -> Self {
        Self::InSchema {
            schema: outbox_broker::error::printable(schema),
            cause: Box::new(self),
        }
    }

    outbox_broker::error_constructors!();
}

pub(crate) fn check(is_sound: bool, setting: &str, problem: &str) -> Result<(), Error> {
    if is_sound {
        Ok(())
    } else {
        Err(Error::setting(setting, problem))
    }
}
