//! What a caller says about a request to change a stream.

use std::fmt;

use outbox_runtime::{EnqueueError, Row};

use crate::error::Error;

const MAX_ID_BYTES: usize = 255;

/// An id that makes a retry safe, and headers for the events. Both are optional.
#[derive(Clone, Default)]
#[must_use]
pub struct Command {
    id: Option<String>,
    headers: Vec<(String, String)>,
}

impl Command {
    /// With no id and no headers.
    pub fn new() -> Self {
        Self::default()
    }

    /// A stream takes each id once. A retry appends nothing, and gets the first [`Appended`](crate::Appended).
    ///
    /// It has 1 to 255 bytes, without control characters.
    pub fn id(self, id: impl ToString) -> Self {
        Self {
            id: Some(id.to_string()),
            ..self
        }
    }

    /// Gives each event a header, such as the actor, within the limits of [`Row::with_header`]. It is never shredded.
    pub fn header(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    pub(crate) fn checked_id(&self) -> Result<Option<&str>, Error> {
        match self.id.as_deref() {
            Some(id)
                if !(1..=MAX_ID_BYTES).contains(&id.len()) || id.contains(char::is_control) =>
            {
                Err(Error::InvalidCommandId)
            }
            id => Ok(id),
        }
    }

    pub(crate) fn add_headers(&self, row: Row) -> Result<Row, EnqueueError> {
        self.headers
            .iter()
            .try_fold(row, |row, (name, value)| row.with_header(name, value))
    }
}

/// Leaves out the headers' values, which do not belong in logs.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
