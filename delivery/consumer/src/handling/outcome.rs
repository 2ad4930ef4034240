//! The outcomes of a delivery, and the ways in which a transaction fails.

use std::fmt::{self, Write};

use outbox_runtime::{DecodeError, DecodeErrorKind};

use crate::database::parked::{ParkStatus, State};
use crate::error::Error;
use crate::handler::PermanentError;
use crate::settings::Settings;

const MAX_ERROR_BYTES: usize = 4000;

/// The result of a delivery. After any of these, acknowledge the message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The handler's transaction has committed.
    Handled,
    /// The event was handled, parked or discarded before.
    Duplicate,
    /// The event's type is not in the handler's set.
    Skipped,
    /// The event is stored behind an earlier event of its key.
    Waiting,
    /// The event is stored, and holds back its key. If the handler has failed, the event is tried again.
    #[non_exhaustive]
    Parked {
        /// Why the event is parked. The text may quote the payload.
        error: String,
    },
}

/// Why a transaction has not committed.
pub(crate) enum TxError {
    /// An event could not be handled. In a batch, any of the events may be the cause.
    Fault(Fault),
    /// The database has asked for another try, as after a deadlock.
    Conflict(Error),
    /// The handler was holding up other keys, and was cancelled. The caller must store the key's events.
    Displaced,
    /// The database cannot be used, or the consumer is stopping.
    Outage(Error),
}

#[derive(Clone)]
pub(crate) struct Fault {
    remedy: Remedy,
    text: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Remedy {
    Retry,
    Operator,
    Upgrade,
}

impl From<Error> for TxError {
    fn from(error: Error) -> Self {
        Self::Outage(error)
    }
}

impl Fault {
    pub fn new(remedy: Remedy, text: impl fmt::Display) -> Self {
        let mut short = Short(String::new());
        if write!(short, "{text}").is_err() {
            short.0.push('…');
        }
        Self {
            remedy,
            text: short.0,
        }
    }

    pub fn of_handler(error: &(dyn std::error::Error + 'static)) -> Self {
        let is_permanent = causes(error).any(<dyn std::error::Error>::is::<PermanentError>);
        let remedy = if is_permanent {
            Remedy::Operator
        } else {
            Remedy::Retry
        };
        let mut fault = Self::new(remedy, error);
        for cause in causes(error).skip(1) {
            let cause = Self::new(remedy, cause).text;
            if !fault.text.contains(&cause) {
                fault = Self::new(remedy, format_args!("{}: {cause}", fault.text));
            }
        }
        fault
    }

    /// An unknown type waits for an upgrade: the event was stored because another build reads that type.
    pub fn of_decoder(error: &DecodeError) -> Self {
        match (error.kind(), error.detail()) {
            (DecodeErrorKind::NewerVersion, _) => Self::newer(error.event_type(), error.version()),
            (DecodeErrorKind::UnknownType, _) => Self::lacking(error.event_type()),
            (DecodeErrorKind::Malformed, Some(detail)) => {
                Self::new(Remedy::Operator, format_args!("{error} ({detail})"))
            }
            _ => Self::new(Remedy::Operator, error),
        }
    }

    pub fn newer(event_type: &str, version: u32) -> Self {
        let fix = "it goes on by itself once a consumer runs that reads it";
        Self::new(
            Remedy::Upgrade,
            format_args!("{event_type} v{version} is newer than this build: {fix}"),
        )
    }

    pub fn lacking(event_type: &str) -> Self {
        Self::new(
            Remedy::Upgrade,
            format_args!(
                "this build lacks {event_type}, which another of its name has read: it goes on by itself once that one runs, \
                 or once this one has `Consumer::ignore({event_type:?})`"
            ),
        )
    }

    /// The status that this fault gives to an event that has already failed `attempts` times.
    pub fn park_status(self, attempts: u32, settings: &Settings) -> ParkStatus {
        let (state, attempts) = match self.remedy {
            Remedy::Retry if settings.max_attempts.is_none_or(|most| attempts + 1 < most) => {
                (State::Retrying, attempts + 1)
            }
            Remedy::Retry | Remedy::Operator => (State::Parked, attempts + 1),
            Remedy::Upgrade => (State::Newer, attempts),
        };
        let backoff =
            outbox_runtime::__private::Backoff::new(settings.first_retry, settings.longest_retry);
        let due_in = (state == State::Retrying).then(|| backoff.after(attempts));
        ParkStatus {
            state,
            error: self.text,
            attempts,
            crashes: 0,
            due_in,
        }
    }
}

/// The error and its sources.
pub(crate) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source()).take(16)
}

/// Stops formatting at `MAX_ERROR_BYTES`, so that a very long error costs little.
struct Short(String);

impl Write for Short {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(MAX_ERROR_BYTES - self.0.len());
        self.0.push_str(&text[..fits]);
        if fits == text.len() {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}
