//! RabbitMQ, with persistent, mandatory and confirmed messages.
//!
//! The broker acknowledges a message that no queue took, after returning it. lapin attaches a returned message to
//! whichever confirm comes next, so messages go in waves, and a wave's returns are matched by id once all of its
//! confirms are in. Each routing key has a channel of its own, since one bad message closes its channel.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::tcp::OwnedTLSConfig;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties, DefaultConnectionBuilder};

use super::link::Link;
use super::waves::{Shore, Waves};
use super::{Address, Failure, Sending, Transport, within};
use crate::{Error, Message};

pub(super) struct RabbitMq {
    broker: Arc<Broker>,
    routes: Mutex<HashMap<Box<str>, Waves<Message>>>,
}

struct Broker {
    uri: AMQPUri,
    certificates: Option<String>,
    exchange: ShortString,
    timeout: Duration,
    link: Link<Connection>,
}

impl RabbitMq {
    pub fn new(address: &mut Address) -> Result<Self, Error> {
        // The parser's own message quotes the URL.
        let mut uri: AMQPUri =
            address.url.parse().map_err(|_| address.error("is not `amqp://user:password@host:port/vhost`"))?;
        if uri.vhost.is_empty() {
            "/".clone_into(&mut uri.vhost);
        }
        let exchange = address.options.remove("exchange").unwrap_or_else(|| "amq.topic".to_owned());
        let exchange =
            ShortString::try_new(exchange).map_err(|_| address.error("has an exchange name past 255 bytes"))?;
        let (certificates, timeout) = (address.file("ca_file")?, address.timeout()?);
        let broker = Arc::new(Broker { uri, certificates, exchange, timeout, link: Link::new() });
        Ok(Self { broker, routes: Mutex::default() })
    }
}

impl Transport for RabbitMq {
    fn send<'a>(&'a self, run: &'a [Message]) -> Sending<'a> {
        let mut routes = self.routes.lock().unwrap_or_else(PoisonError::into_inner);
        let route = routes.entry(run[0].aggregate().into());
        Box::pin(
            route.or_insert_with(|| Waves::spawn(|shore| Arc::clone(&self.broker).serve(shore))).send(run[0].clone()),
        )
    }
}

impl Broker {
    async fn serve(self: Arc<Self>, mut shore: Shore<Message>) {
        let mut channel = None;
        loop {
            // A broker allows only so many channels.
            let Ok(wave) = tokio::time::timeout(Duration::from_secs(60), shore.next()).await else {
                channel = None;
                continue;
            };
            let Some(wave) = wave else { return };
            let (messages, replies): (Vec<_>, Vec<_>) = wave.into_iter().unzip();
            let outcomes = self.wave(&mut channel, &messages).await;
            for (index, reply) in replies.into_iter().enumerate() {
                let _ = reply.send(match &outcomes {
                    Ok(outcomes) => outcomes[index].clone(),
                    Err(failure)
                        if size_limit(&failure.reason).is_some_and(|limit| messages[index].payload().len() > limit) =>
                    {
                        Err(Failure::rejection(failure))
                    }
                    Err(failure) => Err(failure.clone()),
                });
            }
        }
    }

    async fn connect(&self) -> Result<Connection, Failure> {
        let builder = DefaultConnectionBuilder::new().map_err(Failure::outage)?.with_uri(self.uri.clone());
        let builder = builder.with_properties(ConnectionProperties::default().with_connection_name("outbox".into()));
        let tls = OwnedTLSConfig { identity: None, cert_chain: self.certificates.clone() };
        builder.with_tls_config(tls).connect().await.map_err(Failure::outage)
    }

    async fn wave(
        &self,
        kept: &mut Option<Channel>,
        messages: &[Message],
    ) -> Result<Vec<Result<(), Failure>>, Failure> {
        let connection = self.link.get(|| within(self.timeout, self.connect())).await?;
        let work = async {
            let channel = match kept.take().filter(|channel| channel.status().connected()) {
                Some(channel) => channel,
                None => {
                    let channel = connection.create_channel().await?;
                    channel.confirm_select(ConfirmSelectOptions::default()).await?;
                    channel
                }
            };
            let outcomes = self.publish(&channel, messages).await?;
            *kept = Some(channel);
            Ok::<_, lapin::Error>(outcomes)
        };
        let outcome = tokio::time::timeout(self.timeout, work).await;
        if outcome.is_err() || !connection.status().connected() {
            self.link.reset(&connection).await;
        }
        outcome.map_err(|_| Failure::timeout(self.timeout))?.map_err(Failure::outage)
    }

    async fn publish(&self, channel: &Channel, messages: &[Message]) -> lapin::Result<Vec<Result<(), Failure>>> {
        let (topic, options) = (messages[0].topic(), BasicPublishOptions { mandatory: true, ..Default::default() });
        let sends = messages.iter().map(|message| async {
            let (exchange, key) = (self.exchange.clone(), topic.as_str().into());
            channel.basic_publish(exchange, key, options, message.payload(), properties(message)).await?.await
        });
        let mut confirms = futures_util::future::join_all(sends).await;
        // Later messages fail only with "the channel is closed", so the broker's own error comes first.
        if let Some(index) =
            confirms.iter().position(|confirm| confirm.as_ref().is_err_and(lapin::Error::is_amqp_error))
        {
            confirms.swap(0, index);
        }
        let confirms = confirms.into_iter().collect::<lapin::Result<Vec<_>>>()?;
        let acknowledged: Vec<bool> = confirms.iter().map(Confirmation::is_ack).collect();
        let returned =
            confirms.into_iter().filter_map(Confirmation::take_message).chain(channel.wait_for_confirms().await?);
        let returned: HashSet<_> =
            returned.filter_map(|message| Some(message.properties.message_id().as_ref()?.to_string())).collect();
        let outcomes = messages.iter().zip(acknowledged).map(|(message, acknowledged)| {
            if !returned.is_empty() && returned.contains(&message.id().to_string()) {
                Err(Failure::outage(format_args!("no queue is bound to {} for {topic}: bind one", self.exchange)))
            } else if acknowledged {
                Ok(())
            } else {
                Err(Failure::outage("the broker did not take the message; a queue may be full"))
            }
        });
        Ok(outcomes.collect())
    }
}

/// Names fit a short string: the relay and the table limit them.
fn properties(message: &Message) -> BasicProperties {
    let mut headers = FieldTable::default();
    for (name, value) in message.headers().filter(|(name, _)| name != "content-type") {
        headers.insert((*name).into(), AMQPValue::LongString((*value).into()));
    }
    BasicProperties::default()
        .with_delivery_mode(2)
        .with_content_type("application/json".into())
        .with_message_id(message.id().to_string().into())
        .with_headers(headers)
}

/// Reads "message size 9 is larger than configured max size 8". The broker does not say which message it means.
fn size_limit(error: &str) -> Option<usize> {
    let (_, rest) = error.split_once("is larger than")?;
    rest.split(|character: char| !character.is_ascii_digit()).find_map(|number| number.parse().ok())
}
