//! RabbitMQ, with a durable queue for each aggregate: a classic one, or a quorum queue.

use lapin::options::{BasicGetOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Connection, ConnectionProperties};
use outbox_testbed::Proxy;

use super::{Broker, Delivery, LIMIT};

pub struct RabbitMq<const QUORUM: bool = false> {
    pub server: outbox_testbed::RabbitMq,
    pub proxy: Proxy,
}

pub async fn connect(port: u16) -> lapin::Result<(Connection, Channel)> {
    let connection = Connection::connect(
        &format!("amqp://127.0.0.1:{port}"),
        ConnectionProperties::default(),
    )
    .await?;
    let channel = connection.create_channel().await?;
    Ok((connection, channel))
}

pub fn delivery(message: &lapin::message::Delivery) -> Delivery {
    let properties = &message.properties;
    assert_eq!(*properties.delivery_mode(), Some(2), "it is persistent");
    // A quorum queue adds this one, as a number.
    let headers = properties
        .headers()
        .iter()
        .flatten()
        .filter(|(name, _)| name.as_str() != "x-delivery-count");
    let headers = headers.map(|(name, value)| {
        (
            name.to_string(),
            value.as_long_string().unwrap().as_bytes().to_vec(),
        )
    });
    let content_type = properties
        .content_type()
        .iter()
        .map(|value| ("content-type".to_owned(), value.as_str().into()));
    Delivery {
        headers: headers.chain(content_type).collect(),
        body: message.data.clone(),
    }
}

impl<const QUORUM: bool> RabbitMq<QUORUM> {
    pub fn on(server: outbox_testbed::RabbitMq) -> Self {
        Self {
            proxy: Proxy::speaking(outbox_testbed::Protocol::Amqp, server.port),
            server,
        }
    }

    /// Declares a queue, and binds it to an aggregate's events.
    pub async fn bind(&self, queue: &str, aggregate: &str, mut arguments: FieldTable) {
        let (_connection, channel) = connect(self.server.port).await.unwrap();
        if QUORUM {
            arguments.insert(
                "x-queue-type".into(),
                AMQPValue::LongString("quorum".into()),
            );
        }
        let durable = QueueDeclareOptions {
            durable: true,
            ..QueueDeclareOptions::default()
        };
        channel
            .queue_declare(queue.into(), durable, arguments)
            .await
            .unwrap();
        let (key, options) = (
            format!("outbox.event.{aggregate}"),
            QueueBindOptions::default(),
        );
        channel
            .queue_bind(
                queue.into(),
                "amq.topic".into(),
                key.into(),
                options,
                FieldTable::default(),
            )
            .await
            .unwrap();
    }
}

impl<const QUORUM: bool> Broker for RabbitMq<QUORUM> {
    async fn start() -> Self {
        Self::on(outbox_testbed::RabbitMq::start(&format!(
            "max_message_size = {LIMIT}"
        )))
    }

    fn url(&self) -> String {
        format!(
            "amqp://guest:guest@127.0.0.1:{}?timeout_ms=3000",
            self.proxy.port
        )
    }

    async fn create(&mut self, aggregate: &str) {
        self.bind(aggregate, aggregate, FieldTable::default()).await;
    }

    async fn take(&mut self, aggregate: &str) -> Vec<Delivery> {
        let (_connection, channel) = connect(self.server.port).await.unwrap();
        let mut deliveries = Vec::new();
        while let Some(message) = channel
            .basic_get(aggregate.into(), BasicGetOptions { no_ack: true })
            .await
            .unwrap()
        {
            deliveries.push(delivery(&message));
        }
        deliveries
    }

    async fn raise_limit(&mut self, _aggregate: &str) {
        // Each new channel reads it.
        let raise = format!(
            "application:set_env(rabbit, max_message_size, {}).",
            3 * LIMIT
        );
        self.server.control(&["eval", &raise]);
    }

    fn stop(&mut self) {
        self.server.server.kill();
    }

    fn restart(&mut self) {
        self.server.server.start();
    }

    fn go_silent(&mut self) {
        self.proxy.silence();
    }
}
