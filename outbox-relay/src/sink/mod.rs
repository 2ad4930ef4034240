//! Where events go.

mod address;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "kafka")]
mod kafka;
mod link;
#[cfg(feature = "nats")]
mod nats;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
mod stdout;
mod waves;

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use self::address::Address;
use crate::error::printable;
use crate::schedule::Appetite;
use crate::{Error, Message};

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
}

/// Why an event was not published.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) verdict: Verdict,
    pub(crate) reason: String,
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
            if character.is_ascii() { character.to_string() } else { character.escape_unicode().to_string() }
        };
        Self { verdict: Verdict::Outage, reason: printable(&reason.to_string()).chars().map(escape).collect() }
    }

    /// The receiver refuses this one event for good, so it is parked. The reason is stored with it, and not logged.
    pub fn rejection(reason: impl Display) -> Self {
        Self { verdict: Verdict::Rejection, ..Self::outage(reason) }
    }

    fn timeout(limit: Duration) -> Self {
        Self::outage(format_args!("no answer within {limit:?}"))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Failure {}

/// A broker, a webhook, standard output, or a [`Sink`]. It displays without credentials.
#[derive(Clone)]
pub struct Destination {
    transport: Arc<dyn Transport>,
    name: Arc<str>,
    pub(crate) appetite: Appetite,
}

impl Destination {
    /// Reads `kafka://`, `amqp://`, `nats://`, `http://`, their TLS forms with an `s`, or `stdout`.
    ///
    /// It connects when it first publishes, so a broker that is down is an outage and not an error.
    pub fn parse(url: &str) -> Result<Self, Error> {
        Self::with_options(url, [("", ""); 0])
    }

    /// As [`parse`](Self::parse), with options. Except for HTTP, the URL's query gives options too.
    ///
    /// | For | Option | Meaning |
    /// |---|---|---|
    /// | all | `timeout_ms` | how long to wait for a confirm; the default is 10,000 |
    /// | all | `concurrency` | the most keys in flight for each aggregate |
    /// | all | `ca_file` | trusted authorities, as PEM |
    /// | all | `cert_file`, `key_file` | a client certificate and its key, as PEM |
    /// | Kafka | any other | passed to librdkafka |
    /// | RabbitMQ | `exchange` | the default is `amq.topic` |
    /// | RabbitMQ | `heartbeat` and the like | the parameters of RabbitMQ's own URIs |
    /// | NATS | `credentials_file` | a `.creds` file |
    /// | HTTP | `header.NAME` | a header for every request |
    /// | HTTP | `signing_secret` | signs as Standard Webhooks specifies; white space separates several secrets |
    ///
    /// An option that would have no effect is an error.
    pub fn with_options(
        url: &str,
        options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self, Error> {
        let mut address = Address::parse(url, options.into_iter().map(|(name, value)| (name.into(), value.into())))?;
        crate::install_tls_provider();
        let keys = address.number("concurrency")?;
        let (transport, default_keys, run): (Arc<dyn Transport>, _, _) = match address.kind() {
            "stdout" => (Arc::new(stdout::Stdout::new()), 4096, 512),
            #[cfg(feature = "http")]
            "http" => (Arc::new(http::Webhook::new(&mut address)?), 32, 1),
            #[cfg(feature = "kafka")]
            "kafka" => (Arc::new(kafka::Kafka::new(&mut address)?), 4096, 1),
            #[cfg(feature = "nats")]
            "nats" => (Arc::new(nats::Nats::new(&mut address)?), 2048, 1),
            #[cfg(feature = "rabbitmq")]
            "rabbitmq" => (Arc::new(rabbitmq::RabbitMq::new(&mut address)?), 2048, 1),
            feature => return Err(address.error(format!("needs the feature `{feature}` of outbox-relay"))),
        };
        address.finish()?;
        Ok(Self {
            transport,
            name: address.to_string().into(),
            appetite: Appetite { keys: keys.unwrap_or(default_keys), run },
        })
    }

    /// Publishes one message, so that a [`Sink`] of your own can wrap this destination.
    pub async fn publish(&self, message: &Message) -> Result<(), Failure> {
        self.send(std::slice::from_ref(message)).await
    }

    pub(crate) async fn send(&self, run: &[Message]) -> Result<(), Failure> {
        match run[0].fault() {
            Some(fault) => Err(Failure::rejection(fault)),
            None => self.transport.send(run).await,
        }
    }
}

impl<S: Sink> From<S> for Destination {
    fn from(sink: S) -> Self {
        let appetite = Appetite { keys: sink.concurrency().max(1), run: 1 };
        Self { transport: Arc::new(Custom(sink)), name: std::any::type_name::<S>().into(), appetite }
    }
}

impl Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Destination").field(&self.name).finish()
    }
}

type Sending<'a> = BoxFuture<'a, Result<(), Failure>>;

trait Transport: Send + Sync {
    /// Publishes events of one key, in order. A run is never empty, nor longer than the destination's appetite.
    fn send<'a>(&'a self, run: &'a [Message]) -> Sending<'a>;
}

struct Custom<S>(S);

impl<S: Sink> Transport for Custom<S> {
    fn send<'a>(&'a self, run: &'a [Message]) -> Sending<'a> {
        Box::pin(within(Duration::from_secs(60), self.0.publish(&run[0])))
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(Failure::timeout(limit)))
}
