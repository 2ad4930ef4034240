//! A driver's error, without the driver in its type.

use std::error::Error;
use std::fmt;

/// An error from the database or its driver. Its message holds the driver's, so it has no `source`: use
/// [`downcast_ref`](Self::downcast_ref).
pub struct DatabaseError {
    message: String,
    code: Option<ErrorCode>,
    source: Box<dyn Error + Send + Sync>,
}

/// A [`DatabaseError`]'s code, as the source of another crate's error. A consumer finds it there, and the message is not
/// told twice.
#[derive(Debug, thiserror::Error)]
#[error("the database's code is {0}")]
pub struct ErrorCode(pub String);

impl DatabaseError {
    /// The SQLSTATE of PostgreSQL or MySQL, or SQLite's extended result code, if the driver gave one. MySQL's error
    /// number is in the driver's own error.
    pub fn code(&self) -> Option<&str> {
        self.code.as_ref().map(|code| code.0.as_str())
    }

    #[doc(hidden)]
    pub fn __code(&self) -> Option<&(dyn Error + 'static)> {
        self.code.as_ref().map(|code| code as _)
    }

    /// The driver's own error, such as `sqlx::Error`. Its `Debug` form may quote the row.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.source.downcast_ref()
    }

    /// For an [`Executor`](crate::Executor) of your own. `code` is as [`code`](Self::code) gives it. The message is
    /// `source`'s, so that must not quote the row.
    pub fn new(code: Option<String>, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        let source = source.into();
        Self {
            message: source.to_string(),
            code: code.map(ErrorCode),
            source,
        }
    }

    #[cfg(feature = "tokio-postgres07")]
    pub(crate) fn with_message(self, message: String) -> Self {
        Self { message, ..self }
    }
    fn remedy(&self) -> Option<&'static str> {
        const GRANT: &str = "grant this role the privilege, or connect as one that has it";
        const KEY_LOCKS: &str =
            "grant a writer INSERT and UPDATE on that table, and a relay SELECT and DELETE";
        if self.is_denied_by_mysql() {
            return Some(if self.message.contains("outbox_key_locks") {
                KEY_LOCKS
            } else {
                GRANT
            });
        }
        if self.is_missing_in_mysql() {
            return Some(
                "run `outbox_runtime::migrate` or `outbox migrate` first, and check the database's name",
            );
        }
        if self.is_mysql(1213, "Deadlock found") {
            return Some("the server has rolled all of it back, so run it again from its start");
        }
        match self.code()? {
            "42P01" => Some(
                "run `outbox_runtime::migrate` or `outbox migrate` first, and check the search path",
            ),
            "1" if self.message.contains("no such table") => {
                Some("run `outbox_runtime::migrate` or `outbox migrate` first")
            }
            "42501" => Some(GRANT),
            "25P02" => Some("an earlier statement failed, so roll the transaction back"),
            _ => None,
        }
    }

    /// MySQL has one SQLSTATE for many errors. sqlx writes the number before it, and other drivers give only the text.
    pub(crate) fn is_mysql(&self, number: u16, text: &str) -> bool {
        self.message.contains(&format!(": {number} (")) || self.message.contains(text)
    }

    pub(crate) fn is_missing_in_mysql(&self) -> bool {
        self.is_mysql(1146, "' doesn't exist")
    }

    pub(crate) fn is_denied_by_mysql(&self) -> bool {
        self.is_mysql(1142, "command denied to user")
    }
}

impl fmt::Display for DatabaseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.remedy()
            .map_or(Ok(()), |remedy| write!(f, "; {remedy}"))
    }
}

/// Leaves out the driver's details, where PostgreSQL quotes the failing row.
impl fmt::Debug for DatabaseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DatabaseError")
            .field("message", &self.to_string())
            .field("code", &self.code())
            .finish_non_exhaustive()
    }
}

impl Error for DatabaseError {}

/// The source of a [`DatabaseError`] for a statement that is past MySQL's `max_allowed_packet`.
#[derive(Debug, thiserror::Error)]
#[error("a statement of {size} bytes is past the server's `max_allowed_packet`")]
pub(crate) struct PacketTooLarge {
    pub size: usize,
}
