//! NATS JetStream. There is a durable on each stream that has one of the topics.

mod durable;
mod pull;
mod start;
mod stored;

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::jetstream::context::{ContextBuilder, GetStreamByNameErrorKind};
use async_trait::async_trait;
use futures_util::future::select_all;
use outbox_broker::address::Address;
use outbox_broker::error::{AddressError, ConnectError};
use outbox_broker::nats::Connector;

use self::durable::Durable;
use super::intake::Intake;
use super::reader::{Reader, Subscription};

pub(super) struct Nats {
    connector: Connector,
    timeout: Duration,
}

impl Nats {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        Ok(Self {
            connector: Connector::new(address)?,
            timeout: address.timeout()?,
        })
    }

    async fn durables(&self, subscription: &Subscription) -> Result<Vec<Durable>, ConnectError> {
        let advise = |error| {
            ConnectError::new(format_args!(
                "{error}; check the URL, and that the broker is running"
            ))
        };
        let client = self.connector.connect(self.timeout).await.map_err(advise)?;
        let context = ContextBuilder::new().timeout(self.timeout).build(client);
        let mut streams = BTreeMap::<_, Vec<_>>::new();
        for topic in &subscription.topics {
            let stream =
                context
                    .stream_by_subject(topic)
                    .await
                    .map_err(|error| match error.kind() {
                        GetStreamByNameErrorKind::NotFound => ConnectError::new(format_args!(
                            "no stream takes the subject {topic}: create one"
                        )),
                        _ => ConnectError::new(format_args!(
                            "cannot look for streams: {error}; check that JetStream is on"
                        )),
                    })?;
            streams.entry(stream).or_default().push(topic.clone());
        }
        let durable = |(stream, topics)| Durable {
            context: context.clone(),
            stream,
            name: subscription.name,
            topics,
        };
        Ok(streams.into_iter().map(durable).collect())
    }
}

#[async_trait]
impl Reader for Nats {
    fn needs_lease(&self) -> bool {
        true
    }

    async fn prepare(&self, subscription: &Subscription) -> Result<(), ConnectError> {
        for durable in self.durables(subscription).await? {
            durable.ensure().await?;
        }
        Ok(())
    }

    async fn read(&self, subscription: &Subscription, intake: &Intake) -> Result<(), ConnectError> {
        let durables = self.durables(subscription).await?;
        let reading = durables
            .iter()
            .map(|durable| Box::pin(pull::read(durable, intake, self.timeout)));
        let (outcome, _, others) = select_all(reading).await;
        if intake.is_closed() {
            futures_util::future::try_join_all(others).await?;
        }
        outcome
    }
}
