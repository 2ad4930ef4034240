//! Chooses a reader by its URL.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::sync::Arc;

use outbox_broker::address::{Address, Kind};
use outbox_broker::error::{AddressError, Problem};
use outbox_broker::topic::TopicTemplate;
use outbox_runtime::__private::Member;

use super::reader::{Reader, Subscription};
use crate::error::Error;

const SCHEMES: &str = "must start with `kafka://`, `amqp://`, `nats://`, a TLS form or `sqs://`";

/// A broker to read from. It displays without credentials.
#[derive(Clone)]
pub struct Source {
    pub(crate) reader: Option<Arc<dyn Reader>>,
    topic: TopicTemplate,
    name: Arc<str>,
}

impl Source {
    /// Reads `kafka://`, `amqp://` or `nats://`, their TLS forms with an `s`, or `sqs://`. It connects to nothing yet.
    pub fn parse(url: &str) -> Result<Self, Error> {
        Self::with_options(url, [("", ""); 0])
    }

    /// As [`parse`](Self::parse), with options. The URL's query gives options too.
    ///
    /// | For | Option | Meaning |
    /// |---|---|---|
    /// | all | `topic` | the relay's; the default is `outbox.event.{aggregate}` |
    /// | all | `timeout_ms` | how long to wait for the broker; the default is 10,000 |
    /// | all | `ca_file`, `cert_file`, `key_file` | trusted authorities, a client certificate and its key, as PEM |
    /// | Kafka | any other | passed to librdkafka |
    /// | RabbitMQ | `exchange` | the default is `amq.topic` |
    /// | RabbitMQ | `queue_type` | `quorum`, the default, or `classic` |
    /// | RabbitMQ | `prefetch` | the most unacknowledged messages; the default is 1,000 |
    /// | RabbitMQ | `heartbeat` and the like | the parameters of RabbitMQ's own URIs |
    /// | NATS | `credentials_file` | a `.creds` file |
    /// | SQS | `region`, `endpoint`, `account`, `unordered` | as the relay's |
    /// | SQS | `visibility_s` | how soon another instance gets the messages of one that has died; the default is 30 |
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

    /// For a consumer that is a relay's sink, or that gets its events through [`deliver`](crate::Consumer::deliver).
    pub fn none() -> Self {
        Self {
            reader: None,
            topic: TopicTemplate::default(),
            name: "no broker".into(),
        }
    }

    pub(crate) fn subscription(&self, name: &'static str, members: &[Member]) -> Subscription {
        let topics: BTreeSet<_> = members
            .iter()
            .map(|member| self.topic.fill(member.aggregate))
            .collect();
        Subscription {
            name,
            topics: Vec::from_iter(topics),
        }
    }

    fn at(mut address: Address) -> Result<Self, AddressError> {
        outbox_broker::tls::install_provider();
        let topic = address
            .options
            .remove("topic")
            .map(TopicTemplate)
            .unwrap_or_default();
        topic
            .check()
            .map_err(|problem| address.error(format!("has a `topic` that {problem}")))?;
        let reader: Arc<dyn Reader> = match address.kind() {
            #[cfg(feature = "kafka")]
            Kind::Kafka => Arc::new(super::kafka::Kafka::new(&mut address)?),
            #[cfg(feature = "nats")]
            Kind::Nats => Arc::new(super::nats::Nats::new(&mut address)?),
            #[cfg(feature = "rabbitmq")]
            Kind::RabbitMq => Arc::new(super::rabbitmq::RabbitMq::new(&mut address)?),
            #[cfg(feature = "sqs")]
            Kind::Sqs => Arc::new(super::sqs::Sqs::new(&mut address)?),
            Kind::Sns => return Err(address.error(
                "cannot be read: subscribe a queue to the topic, and write `sqs://` with its name",
            )),
            Kind::Http | Kind::Stdout => {
                return Err(address.error(format!(
                    "{SCHEMES}; for a webhook, use `Source::none` and `Consumer::deliver`"
                )));
            }
            #[allow(
                unreachable_patterns,
                reason = "it is for builds without every feature"
            )]
            kind => {
                return Err(address.error(format!(
                    "needs the feature `{}` of outbox-consumer",
                    kind.name()
                )));
            }
        };
        address.finish()?;
        Ok(Self {
            reader: Some(reader),
            topic,
            name: address.to_string().into(),
        })
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}

fn wrong_setting(error: AddressError) -> Error {
    let what = error.address.map_or("the source".to_owned(), |address| {
        format!("the source {address}")
    });
    let problem = match error.problem {
        Problem::UnknownScheme => SCHEMES.to_owned(),
        Problem::UnusedPath => {
            "has a path, which it does not use: remove it; the option `topic` names what is read"
                .to_owned()
        }
        Problem::UnknownOption(name) => {
            format!("has no option `{name}`: see the manual's page on consumers")
        }
        Problem::Other(problem) => problem,
    };
    Error::setting(what, problem)
}
