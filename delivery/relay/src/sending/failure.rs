//! What a destination's refusal means for the event.

use std::fmt::{self, Display};
use std::time::{Duration, Instant};

use outbox_broker::error::{ConnectError, printable};

/// Why an event was not published.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) verdict: Verdict,
    pub(crate) reason: String,
    /// Until when the receiver has asked to be left alone.
    pub(crate) paused_until: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Outage,
    Rejection,
    Closed,
}

impl Failure {
    /// The event may succeed later, so it is retried for ever. When in doubt, use this. The reason is logged.
    pub fn outage(reason: impl Display) -> Self {
        // The database's encoding may lack a character.
        let escape = |character: char| {
            if character.is_ascii() {
                character.to_string()
            } else {
                character.escape_unicode().to_string()
            }
        };
        Self {
            verdict: Verdict::Outage,
            reason: printable(&reason.to_string()).chars().map(escape).collect(),
            paused_until: None,
        }
    }

    /// The receiver refuses this one event for good, so it is parked. The reason is stored with it, and not logged.
    pub fn rejection(reason: impl Display) -> Self {
        Self {
            verdict: Verdict::Rejection,
            ..Self::outage(reason)
        }
    }

    pub(super) fn timeout(limit: Duration) -> Self {
        Self::outage(ConnectError::timeout(limit))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Failure {}
