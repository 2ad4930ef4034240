//! Kafka, through librdkafka. An event is confirmed once all in-sync replicas have it.

mod producer;
mod runs;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use outbox_broker::address::Address;
use outbox_broker::error::AddressError;
use outbox_broker::kafka::{self, Role};
use outbox_broker::link::Link;
use rdkafka::ClientConfig;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{FutureProducer, Producer};
use tokio::sync::RwLock;

use self::producer::{Quiet, Refusal, produce};
use self::runs::Runs;
use super::failure::Failure;
use super::transport::{SHORTEST_RUN, Sending, Transport};
use crate::message::Message;

pub(super) struct Kafka {
    config: ClientConfig,
    link: Link<FutureProducer<Quiet>>,
    last_error: Quiet,
    runs: Option<Runs>,
    /// Shared by a topic's publishes, and taken whole to send one alone.
    turns: Mutex<HashMap<Box<str>, Arc<RwLock<()>>>>,
}

impl Kafka {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let timeout = address.timeout()?;
        let (config, last_error) = (settings(address, timeout)?, Quiet::default());
        let native = kafka::effective(address, &config)?;
        let is_idempotent = native
            .get("enable.idempotence")
            .is_ok_and(|is| is == "true");
        Ok(Self {
            runs: is_idempotent.then(|| Runs::new(config.clone(), timeout, last_error.clone())),
            config,
            link: Link::default(),
            last_error,
            turns: Mutex::default(),
        })
    }

    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let create = || async { producer::create(&self.config, &self.last_error) };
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
        match (code, self.last_error.last()) {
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
    fn send<'a>(&'a self, message: &'a Message) -> Sending<'a> {
        Box::pin(self.publish(message))
    }

    fn send_run<'a>(&'a self, run: &'a [Message]) -> BoxFuture<'a, Result<usize, Failure>> {
        Box::pin(async {
            match self.runs.as_ref().filter(|_| run.len() >= SHORTEST_RUN) {
                Some(runs) => runs
                    .send(run)
                    .await
                    .ok_or_else(|| self.outage(Code::MessageTimedOut, &run[0].topic())),
                None => self.publish(&run[0]).await.map(|()| 1),
            }
        })
    }
}

fn settings(address: &mut Address, timeout: Duration) -> Result<ClientConfig, AddressError> {
    let mut config = ClientConfig::new();
    config
        .set("enable.idempotence", "true")
        // As the Java client, so that other producers of a topic choose the same partition for a key.
        .set("partitioner", "murmur2_random")
        .set("linger.ms", "1")
        .set("message.timeout.ms", timeout.as_millis().to_string())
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

fn is_about_the_record(code: Code) -> bool {
    matches!(
        code,
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge | Code::InvalidRecord
    )
}
