//! Kafka, through librdkafka. An event is confirmed once all in-sync replicas have it, and it has an offset.

mod partitions;
mod producer;
mod runs;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use outbox_broker::address::Address;
use outbox_broker::error::{AddressError, ConnectError};
use outbox_broker::kafka::{self, Role, Tokens};
use outbox_broker::link::Link;
use rdkafka::ClientConfig;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{FutureProducer, Producer};
use tokio::sync::RwLock;

use self::partitions::{Available, Partitioner, partitioner};
use self::producer::{Quiet, Refusal, produce};
use self::runs::Runs;
use super::transport::{SHORTEST_RUN, Sending, Transport};
use crate::message::Message;
use outbox_broker::sink::Failure;

pub(super) struct Kafka {
    config: ClientConfig,
    link: Link<FutureProducer<Quiet>>,
    last_error: Quiet,
    runs: Option<Runs>,
    partitioner: Partitioner,
    timeout: Duration,
    topics: Mutex<HashMap<String, Arc<Topic>>>,
}

#[derive(Default)]
struct Topic {
    /// Shared by its publishes, and taken whole to send one alone.
    turn: RwLock<()>,
    partitions: Link<Available>,
}

impl Kafka {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let timeout = address.timeout()?;
        let (config, tokens) = settings(address, timeout)?;
        let last_error = Quiet::new(tokens);
        let native = kafka::effective(address, &config)?;
        let value = |name| native.get(name).unwrap_or_default();
        let partitioner = partitioner(&value("partitioner")).ok_or_else(|| {
            address.error(
                "cannot have `partitioner=random`, which spreads a key over partitions: remove it",
            )
        })?;
        Ok(Self {
            runs: (value("enable.idempotence") == "true")
                .then(|| Runs::new(config.clone(), timeout, last_error.clone())),
            config,
            link: Link::default(),
            last_error,
            partitioner,
            timeout,
            topics: Mutex::default(),
        })
    }

    async fn producer(&self) -> Result<Arc<FutureProducer<Quiet>>, Failure> {
        let create = || async { producer::create(&self.config, &self.last_error) };
        self.link.get(create).await.map_err(Failure::outage)
    }

    /// Gives the message's topic and its partition there.
    async fn place(
        &self,
        producer: &Arc<FutureProducer<Quiet>>,
        message: &Message,
    ) -> Result<(Arc<Topic>, i32), Failure> {
        let topic = {
            let mut topics = self.topics.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(topics.entry(message.topic()).or_default())
        };
        let count = || async {
            let counted =
                Available::count(Arc::clone(producer), message.topic(), self.timeout).await;
            counted.map_err(|code| ConnectError::new(self.outage(code, &message.topic())))
        };
        let available = topic.partitions.get(count).await.map_err(Failure::outage)?;
        available.refresh(producer, message);
        let used = available.used(message).await.map_err(Failure::outage)?;
        let partition = (self.partitioner)(message.key().as_bytes()) % used.max(1);
        Ok((topic, partition.cast_signed()))
    }

    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let producer = self.producer().await?;
        let (topic, partition) = self.place(&producer, message).await?;
        let mut outcome = {
            let _shared = topic.turn.read().await;
            produce(&producer, message, partition).await
        };
        // The broker refuses a whole batch for one record, so only a record that fails alone is rejected.
        if matches!(outcome, Err(Refusal::Remote(code)) if is_about_the_record(code)) {
            let _alone = topic.turn.write().await;
            outcome = produce(&producer, message, partition).await;
        }
        let code = match outcome {
            Ok(()) => return Ok(()),
            Err(Refusal::NoOffset) => {
                return Err(Failure::outage("the broker has given the event no offset"));
            }
            Err(Refusal::Local(code) | Refusal::Remote(code)) => code,
        };
        if is_about_the_record(code) {
            return Err(Failure::rejection(code));
        }
        if producer.client().fatal_error().is_some() {
            self.link.reset(&producer).await;
        }
        Err(self.outage(code, &message.topic()))
    }

    async fn publish_run(&self, run: &[Message]) -> Result<usize, Failure> {
        let Some(runs) = self.runs.as_ref().filter(|_| run.len() >= SHORTEST_RUN) else {
            return self.publish(&run[0]).await.map(|()| 1);
        };
        let (_, partition) = self.place(&self.producer().await?, &run[0]).await?;
        let confirmed = runs.send(run, partition).await;
        confirmed.ok_or_else(|| self.outage(Code::MessageTimedOut, &run[0].topic()))
    }

    fn outage(&self, code: Code, topic: &str) -> Failure {
        match (code, self.last_error.last()) {
            (Code::UnknownTopic | Code::UnknownTopicOrPartition, _) => {
                Failure::outage(format_args!("the topic {topic} does not exist: create it"))
            }
            (Code::TopicAuthorizationFailed, _) => Failure::outage(format_args!(
                "this login may not write to the topic {topic}: grant it that in an ACL"
            )),
            (
                Code::MessageTimedOut | Code::OperationTimedOut | Code::BrokerTransportFailure,
                Some(cause),
            ) => Failure::outage(format_args!("{code}; the last error was: {cause}")),
            _ => Failure::outage(code),
        }
    }
}

impl Transport for Kafka {
    fn send<'a>(&'a self, message: &'a Message) -> Sending<'a> {
        Box::pin(self.publish(message))
    }

    fn send_run<'a>(&'a self, run: &'a [Message]) -> BoxFuture<'a, Result<usize, Failure>> {
        Box::pin(self.publish_run(run))
    }

    fn cluster(&self) -> BoxFuture<'_, Option<String>> {
        Box::pin(async {
            let producer = self.producer().await.ok()?;
            let ask = move || {
                producer
                    .client()
                    .fetch_cluster_id(Duration::from_millis(500))
            };
            tokio::task::spawn_blocking(ask).await.ok()?
        })
    }
}

fn settings(
    address: &mut Address,
    timeout: Duration,
) -> Result<(ClientConfig, Tokens), AddressError> {
    let mut config = ClientConfig::new();
    config
        .set("enable.idempotence", "true")
        // As the Java client, so that other producers of a topic choose the same partition for a key.
        .set("partitioner", "murmur2_random")
        .set("linger.ms", "1")
        .set("message.timeout.ms", timeout.as_millis().to_string())
        .set("topic.metadata.propagation.max.ms", "2000");
    let tokens = kafka::configure(address, &mut config)?;

    let native = kafka::effective(address, &config)?;
    let value = |name| native.get(name).unwrap_or_default();
    let faults = [
        (
            value("request.required.acks") == "0",
            "`acks=0`, which confirms events that the broker never got",
        ),
        (
            value("request.required.acks") == "1",
            "`acks=1`, which confirms events that only the leader has",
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
    Ok((config, tokens))
}

fn is_about_the_record(code: Code) -> bool {
    matches!(
        code,
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge | Code::InvalidRecord
    )
}
