//! A destination that the application implements, and what a refusal means for the event.

use std::fmt::{self, Display};
use std::time::{Duration, Instant};

use crate::error::{ConnectError, printable};
use crate::message::Message;

/// A destination of your own.
///
/// ```
/// # use outbox_broker::{message::Message, sink::{Failure, Sink}};
/// struct Archive(tokio::sync::mpsc::Sender<Vec<u8>>);
///
/// impl Sink for Archive {
///     async fn publish(&self, message: &Message) -> Result<(), Failure> {
///         self.0.send(message.payload().to_vec()).await.map_err(Failure::outage)
///     }
/// }
/// ```
pub trait Sink: Send + Sync + 'static {
    /// Returns `Ok` only once the event is safe with the receiver, since the relay then deletes it.
    ///
    /// Calls for different keys overlap, and those for one key do not. A call that takes a minute is dropped, and
    /// counts as an outage. It must not block the thread.
    fn publish(&self, message: &Message) -> impl Future<Output = Result<(), Failure>> + Send;

    /// The most calls under way for each aggregate.
    fn concurrency(&self) -> usize {
        64
    }

    /// Names where the events go, without a secret. A relay refuses to run beside one whose sink gives another name,
    /// since each would get a part of the events. The default is the name of the type.
    fn destination(&self) -> String {
        std::any::type_name::<Self>().to_owned()
    }

    /// Called before the first publish of a relay. An error is why the relay cannot start.
    #[doc(hidden)]
    fn __start(&self) -> impl Future<Output = Result<(), String>> + Send {
        async { Ok(()) }
    }
}

/// Why an event was not published.
#[derive(Clone, Debug)]
pub struct Failure {
    #[doc(hidden)]
    pub verdict: Verdict,
    #[doc(hidden)]
    pub reason: String,
    /// Until when the receiver has asked to be left alone.
    #[doc(hidden)]
    pub paused_until: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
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

    #[doc(hidden)]
    pub fn timeout(limit: Duration) -> Self {
        Self::outage(ConnectError::timeout(limit))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Failure {}
