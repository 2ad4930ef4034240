//! One record to librdkafka.

use std::sync::{Arc, Mutex, PoisonError};

use outbox_broker::error::ConnectError;
use outbox_broker::kafka::Tokens;
use rdkafka::client::OAuthToken;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, ClientContext};

use crate::message::Message;

pub(super) enum Refusal {
    Local(Code),
    Remote(Code),
    /// librdkafka reports a batch as delivered once a later one is stored, and gives it no offset. But a partition that
    /// does not know the producer yet stores a later batch without the earlier.
    NoOffset,
}

pub(super) fn create(
    config: &ClientConfig,
    last_error: &Quiet,
) -> Result<FutureProducer<Quiet>, ConnectError> {
    config
        .create_with_context(last_error.clone())
        .map_err(ConnectError::new)
}

pub(super) async fn produce(
    producer: &FutureProducer<Quiet>,
    message: &Message,
    partition: i32,
) -> Result<(), Refusal> {
    delivered(enqueue(producer, message, partition)?).await
}

pub(super) fn enqueue(
    producer: &FutureProducer<Quiet>,
    message: &Message,
    partition: i32,
) -> Result<DeliveryFuture, Refusal> {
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
    let topic = message.topic();
    let record = FutureRecord::to(&topic)
        .key(message.key())
        .payload(message.payload())
        .headers(headers)
        .partition(partition);
    producer
        .send_result(record)
        .map_err(|(error, _)| Refusal::Local(code(&error)))
}

pub(super) async fn delivered(delivery: DeliveryFuture) -> Result<(), Refusal> {
    match delivery.await {
        Ok(Ok(delivery)) if delivery.offset >= 0 => Ok(()),
        Ok(Ok(_)) => Err(Refusal::NoOffset),
        Ok(Err((error, _))) => Err(Refusal::Remote(code(&error))),
        Err(_) => Err(Refusal::Local(Code::BrokerDestroy)),
    }
}

pub(super) fn code(error: &KafkaError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Unknown)
}

/// Keeps the last error for the relay's own, rate-limited warning. A failed publish says only that it timed out. It
/// also gives the client its tokens.
#[derive(Clone)]
pub(super) struct Quiet(Arc<Mutex<Option<String>>>, Tokens);

impl Quiet {
    pub fn new(tokens: Tokens) -> Self {
        Self(Arc::default(), tokens)
    }

    pub fn last(&self) -> Option<String> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl ClientContext for Quiet {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(
        &self,
        _: Option<&str>,
    ) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.1.current()
    }

    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(Code::AllBrokersDown) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason.to_owned());
        }
    }
}
