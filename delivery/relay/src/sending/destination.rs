//! Chooses a transport by its URL.

use std::convert::Infallible;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use outbox_broker::address::{Address, Kind};
use outbox_broker::error::{AddressError, Problem};

use super::Sink;
use super::custom::Custom;
use super::transport::Transport;
use crate::error::Error;
use crate::identity::{Identity, ascii};
use crate::message::Message;
use crate::ordering::schedule::Concurrency;
use outbox_broker::sink::Failure;

/// JetStream takes no longer batch, unless its operator says so.
const LONGEST_RUN: usize = 1000;

/// A broker, a webhook, standard output, or a [`Sink`]. It displays without credentials.
#[derive(Clone)]
pub struct Destination {
    transport: Arc<dyn Transport>,
    name: Arc<str>,
    identity: Arc<Mutex<Identity>>,
    pub(crate) concurrency: Concurrency,
}

impl Destination {
    /// Reads `kafka://`, `amqp://`, `nats://`, `http://`, their TLS forms with an `s`, `sqs://`, `sns://` or `stdout`.
    ///
    /// It connects to nothing yet, so a broker that is down is an outage and not an error.
    pub fn parse(url: &str) -> Result<Self, Error> {
        Self::with_options(url, [("", ""); 0])
    }

    /// As [`parse`](Self::parse), with options. Except for HTTP, the URL's query gives options too.
    ///
    /// | For | Option | Meaning |
    /// |---|---|---|
    /// | all | `timeout_ms` | how long to wait for a confirm; the default is 10,000 |
    /// | all | `concurrency` | the most keys in flight for each aggregate |
    /// | all but AWS | `ca_file` | trusted authorities, as PEM |
    /// | all but AWS | `cert_file`, `key_file` | a client certificate and its key, as PEM |
    /// | brokers | `broker_name` | relays with one name count as reaching one broker, whatever it calls itself |
    /// | Kafka, NATS | `events_per_key` | the most events of one key in flight; the default is 1,000 |
    /// | Kafka | `token_file` | a file with a token for OAUTHBEARER |
    /// | Kafka | any other | passed to librdkafka |
    /// | RabbitMQ | `exchange` | the default is `amq.topic` |
    /// | RabbitMQ | `heartbeat` and the like | the parameters of RabbitMQ's own URIs |
    /// | NATS | `credentials_file` | a `.creds` file |
    /// | NATS | `inspect_streams` | `false` takes a stream's answer on trust, for a login that may only publish |
    /// | SQS, SNS | `region`, `endpoint`, `account` | in place of AWS's usual settings |
    /// | SQS, SNS | `unordered` | `true` allows a queue or a topic that is not FIFO |
    /// | HTTP | `header.NAME` | a header for every request |
    /// | HTTP | `signing_secret` | signs as Standard Webhooks specifies; white space separates several secrets |
    ///
    /// An option that would have no effect is an error.
    pub fn with_options(
        url: &str,
        options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self, Error> {
        let options = options
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        Address::parse(url, options)
            .and_then(Self::at)
            .map_err(wrong_setting)
    }

    fn at(mut address: Address) -> Result<Self, AddressError> {
        outbox_broker::tls::install_provider();
        let keys = address.number("concurrency")?;
        let identity = identify(&mut address);
        let events_per_key = match address.kind() {
            Kind::Stdout => LONGEST_RUN,
            Kind::Kafka | Kind::Nats => address.number("events_per_key")?.unwrap_or(LONGEST_RUN),
            _ => 1,
        };
        let (transport, default_keys): (Arc<dyn Transport>, _) = match address.kind() {
            Kind::Stdout => (Arc::new(super::stdout::Stdout::new()), 4096),
            #[cfg(feature = "http")]
            Kind::Http => (Arc::new(super::http::Webhook::new(&mut address, keys)?), 32),
            #[cfg(feature = "kafka")]
            Kind::Kafka => (Arc::new(super::kafka::Kafka::new(&mut address)?), 4096),
            #[cfg(feature = "nats")]
            Kind::Nats => (Arc::new(super::nats::Nats::new(&mut address)?), 2048),
            #[cfg(feature = "rabbitmq")]
            Kind::RabbitMq => (
                Arc::new(super::rabbitmq::RabbitMq::new(&mut address)?),
                2048,
            ),
            #[cfg(feature = "sns")]
            Kind::Sns => (
                Arc::new(super::aws::Aws::<super::aws::sns::Topic>::new(
                    &mut address,
                )?),
                320,
            ),
            #[cfg(feature = "sqs")]
            Kind::Sqs => (
                Arc::new(super::aws::Aws::<super::aws::sqs::Queue>::new(
                    &mut address,
                )?),
                320,
            ),
            #[allow(
                unreachable_patterns,
                reason = "it is for builds without every feature"
            )]
            kind => {
                return Err(address.error(format!(
                    "needs the feature `{}` of outbox-relay",
                    kind.name()
                )));
            }
        };
        address.finish()?;
        Ok(Self {
            transport,
            name: address.to_string().into(),
            identity: Arc::new(identity.into()),
            concurrency: Concurrency {
                keys: keys.unwrap_or(default_keys),
                events_per_key,
            },
        })
    }

    /// Publishes one message, so that a [`Sink`] of your own can wrap this destination.
    pub async fn publish(&self, message: &Message) -> Result<(), Failure> {
        self.send(std::slice::from_ref(message)).await.map(drop)
    }

    pub(crate) async fn start(&self) -> Result<(), Error> {
        self.transport
            .start()
            .await
            .map_err(|cause| Error::setting("the destination", format!("cannot start: {cause}")))
    }

    pub(crate) fn identity(&self) -> MutexGuard<'_, Identity> {
        self.identity.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps what the broker calls itself in the identity. A NATS server has another name after each restart.
    pub(crate) async fn follow_cluster(&self) -> Infallible {
        let is_named_by_user = self.identity().cluster.is_some();
        loop {
            if !is_named_by_user && let Some(cluster) = self.transport.cluster().await {
                self.identity().cluster = Some(ascii(&cluster));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Publishes events of one key, and gives how many of the first are confirmed. A failure is the first one's.
    pub(crate) async fn send(&self, run: &[Message]) -> Result<usize, Failure> {
        if let Some(fault) = run[0].fault() {
            return Err(Failure::rejection(fault));
        }
        match run[1..]
            .iter()
            .take_while(|at| at.fault().is_none())
            .count()
        {
            0 => self.transport.send(&run[0]).await.map(|()| 1),
            more => self.transport.send_run(&run[..=more]).await,
        }
    }
}

impl<S: Sink> From<S> for Destination {
    fn from(sink: S) -> Self {
        let concurrency = Concurrency {
            keys: sink.concurrency().max(1),
            events_per_key: 1,
        };
        let name = sink.destination();
        Self {
            transport: Arc::new(Custom(sink)),
            identity: Arc::new(Identity::new(&name, &["sink", &name], "").into()),
            name: name.into(),
            concurrency,
        }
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

fn identify(address: &mut Address) -> Identity {
    let (name, kind) = (address.to_string(), address.kind().name());
    match address.kind() {
        Kind::Stdout => Identity::new(&name, &[kind], ""),
        Kind::Http => {
            let query = address.url.split_once('?').map_or("", |(_, query)| query);
            Identity::new(
                &name,
                &[kind, &address.hosts.to_lowercase(), &address.path, query],
                "",
            )
        }
        Kind::Sns | Kind::Sqs => {
            let option = |name| address.options.get(name).map_or("", String::as_str);
            Identity::new(
                &name,
                &[kind, &address.hosts, option("account"), option("region")],
                "",
            )
        }
        Kind::Kafka | Kind::Nats | Kind::RabbitMq => {
            let vhost = percent_encoding::percent_decode_str(&address.path).decode_utf8_lossy();
            let exchange = address
                .options
                .get("exchange")
                .map_or("amq.topic", String::as_str);
            let route = [kind, if vhost.is_empty() { "/" } else { &vhost }, exchange];
            let mut identity = Identity::new(&name, &route, &address.hosts);
            identity.cluster = address.options.remove("broker_name").as_deref().map(ascii);
            identity
        }
    }
}

fn wrong_setting(error: AddressError) -> Error {
    let what = error
        .address
        .map_or("the destination".to_owned(), |address| {
            format!("the destination {address}")
        });
    let problem = match error.problem {
        Problem::UnknownScheme => {
            "must be `stdout`, or start with `kafka://`, `amqp://`, `nats://`, `http://`, a TLS form, `sqs://` or `sns://`".to_owned()
        }
        Problem::UnusedPath => {
            "has a path, which it does not use: remove it; the relay's topic setting names where events go".to_owned()
        }
        Problem::UnknownOption(name) => format!("has no option `{name}`: see the manual's page on destinations"),
        Problem::Other(problem) => problem,
    };
    Error::setting(what, problem)
}
