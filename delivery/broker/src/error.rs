//! Why an address is refused, or a broker was not reached.

use std::fmt::Display;
use std::time::Duration;

/// The caller puts it into words, since it knows what the address is for.
#[derive(Debug)]
pub struct AddressError {
    /// Without credentials. It is missing if the URL could not be read that far.
    pub address: Option<String>,
    pub problem: Problem,
}

#[derive(Debug)]
pub enum Problem {
    UnknownScheme,
    UnusedPath,
    UnknownOption(String),
    /// The rest of a sentence whose subject is the address.
    Other(String),
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(String);

impl ConnectError {
    pub fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }

    pub fn timeout(limit: Duration) -> Self {
        Self(format!("no answer within {limit:?}"))
    }
}

/// Another system's words, made fit for a text column, a log and a terminal.
pub fn printable(text: &str) -> String {
    let mut clean = String::new();
    for character in text.chars().take(1000) {
        if character.is_control() {
            clean.extend(character.escape_default())
        } else {
            clean.push(character)
        }
    }
    clean
}

/// Gives the relay's and the consumer's `Error` the constructors for the variants that both have.
#[macro_export]
macro_rules! error_constructors {
    () => {
        pub(crate) fn setting(what: impl Into<String>, problem: impl Into<String>) -> Self {
            let (what, problem) = (what.into(), problem.into());
            Self::Setting { what, problem }
        }

        pub(crate) fn database(cause: impl std::fmt::Display) -> Self {
            let cause = cause.to_string();
            Self::Database { cause, error: None }
        }

        pub(crate) fn driver(error: outbox_runtime::DatabaseError) -> Self {
            let (cause, error) = (error.to_string(), Some(error));
            Self::Database { cause, error }
        }
    };
}
