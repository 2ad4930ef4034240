//! Kafka, through librdkafka. An event is confirmed once all in-sync replicas have it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use outbox_broker::address::Address;
use outbox_broker::error::{AddressError, ConnectError};
use outbox_broker::kafka::{self, Role};
use outbox_broker::link::Link;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::{ClientConfig, ClientContext};
use tokio::sync::RwLock;

use super::failure::Failure;
use super::transport::{Sending, Transport};
use crate::message::Message;

pub(super) struct Kafka {
    config: ClientConfig,
    link: Link<FutureProducer<Quiet>>,
    last_error: Quiet,
    /// Shared by a topic's publishes, and taken whole to send one alone.
    turns: Mutex<HashMap<Box<str>, Arc<RwLock<()>>>>,
}

impl Kafka {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let config = settings(address)?;
        Ok(Self {
            config,
            link: Link::default(),
            last_error: Quiet::default(),
            turns: Mutex::default(),
        })
    }

    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let create = || async {
            self.config
                .create_with_context(self.last_error.clone())
                .map_err(ConnectError::new)
        };
        let producer = self.link.get(create).await.map_err(Failure::outage)?;
        let turn = Arc::clone(
            self.turns
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(message.topic().into())
                .or_default(),
        );
        let mut outcome = {
            let _shared = turn.read().await;
            produce(&producer, message).await
        };
        // The broker refuses a whole batch for one record, so only a record that fails alone is rejected.
        if matches!(outcome, Err(Refusal::Remote(code)) if is_about_the_record(code)) {
            let _alone = turn.write().await;
            outcome = produce(&producer, message).await;
        }
        let Err(Refusal::Local(code) | Refusal::Remote(code)) = outcome else {
            return Ok(());
        };
        if is_about_the_record(code) {
            return Err(Failure::rejection(code));
        }
        if producer.client().fatal_error().is_some() {
            self.link.reset(&producer).await;
        }
        Err(self.outage(code, &message.topic()))
    }

    fn outage(&self, code: Code, topic: &str) -> Failure {
        match (
            code,
            &*self
                .last_error
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        ) {
            (Code::UnknownTopic | Code::UnknownTopicOrPartition, _) => {
                Failure::outage(format_args!("the topic {topic} does not exist: create it"))
            }
            (Code::TopicAuthorizationFailed, _) => Failure::outage(format_args!(
                "this login may not write to the topic {topic}: grant it that in an ACL"
            )),
            (Code::MessageTimedOut, Some(cause)) => {
                Failure::outage(format_args!("{code}; the last error was: {cause}"))
            }
            _ => Failure::outage(code),
        }
    }
}

impl Transport for Kafka {
    fn send<'a>(&'a self, run: &'a [Message]) -> Sending<'a> {
        Box::pin(self.publish(&run[0]))
    }
}

fn settings(address: &mut Address) -> Result<ClientConfig, AddressError> {
    let timeout = address.timeout()?.as_millis().to_string();
    let mut config = ClientConfig::new();
    config
        .set("enable.idempotence", "true")
        // As the Java client, so that other producers of a topic choose the same partition for a key.
        .set("partitioner", "murmur2_random")
        .set("linger.ms", "1")
        .set("message.timeout.ms", timeout)
        .set("topic.metadata.propagation.max.ms", "2000");
    kafka::configure(address, &mut config)?;

    let native = kafka::effective(address, &config)?;
    let value = |name| native.get(name).unwrap_or_default();
    let faults = [
        (
            value("request.required.acks") == "0",
            "`acks=0`, which confirms events that the broker never got",
        ),
        (
            !value("transactional.id").is_empty(),
            "`transactional.id`, since the relay opens no transaction",
        ),
        (
            value("delivery.report.only.error") == "true",
            "`delivery.report.only.error`, which confirms no event",
        ),
    ];
    if let Some((_, fault)) = faults.into_iter().find(|(found, _)| *found) {
        return Err(address.error(format!("cannot have {fault}: remove it")));
    }
    kafka::refuse_ignored(address, &config, Role::Producer)?;
    Ok(config)
}

enum Refusal {
    Local(Code),
    Remote(Code),
}

async fn produce(producer: &FutureProducer<Quiet>, message: &Message) -> Result<(), Refusal> {
    let mut headers = OwnedHeaders::new_with_capacity(10);
    for (name, value) in message.attributes() {
        headers = headers.insert(Header {
            key: &["ce_", name].concat(),
            value: Some(&*value),
        });
    }
    for (key, value) in message.plain_headers() {
        headers = headers.insert(Header {
            key,
            value: Some(value),
        });
    }
    let code = |error: KafkaError| error.rdkafka_error_code().unwrap_or(Code::Unknown);
    let topic = message.topic();
    let record = FutureRecord::to(&topic)
        .key(message.key())
        .payload(message.payload())
        .headers(headers);
    let delivery = producer
        .send_result(record)
        .map_err(|(error, _)| Refusal::Local(code(error)))?;
    match delivery.await {
        Ok(Ok(_)) => Ok(()),
        Ok(Err((error, _))) => Err(Refusal::Remote(code(error))),
        Err(_) => Err(Refusal::Local(Code::BrokerDestroy)),
    }
}

fn is_about_the_record(code: Code) -> bool {
    matches!(
        code,
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge | Code::InvalidRecord
    )
}

/// Keeps the last error for the relay's own, rate-limited warning. A failed publish says only that it timed out.
#[derive(Clone, Default)]
struct Quiet(Arc<Mutex<Option<String>>>);

impl ClientContext for Quiet {
    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(Code::AllBrokersDown) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason.to_owned());
        }
    }
}
