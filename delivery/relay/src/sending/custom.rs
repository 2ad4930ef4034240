//! A destination that the application implements.

use std::time::Duration;

use futures_util::future::BoxFuture;

use super::failure::Failure;
use super::transport::{Sending, Transport};
use crate::message::Message;

const TIMEOUT: Duration = Duration::from_secs(60);

/// A destination of your own.
///
/// ```
/// use outbox_relay::{Failure, Message, Sink};
///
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

pub(super) struct Custom<S>(pub S);

impl<S: Sink> Transport for Custom<S> {
    fn start(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(self.0.__start())
    }

    fn send<'a>(&'a self, message: &'a Message) -> Sending<'a> {
        let publishing = self.0.publish(message);
        Box::pin(async {
            tokio::time::timeout(TIMEOUT, publishing)
                .await
                .unwrap_or_else(|_| Err(Failure::timeout(TIMEOUT)))
        })
    }
}
