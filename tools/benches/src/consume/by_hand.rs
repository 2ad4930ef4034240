//! The usual loop on each broker's client. It fetches ahead, and does not wait for an acknowledgement's answer.

use futures_util::StreamExt;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use outbox_consumer::Handler;
use outbox_runtime::{Envelope, Inbox};
use rdkafka::Message;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::message::Headers;
use sqlx::{Connection, PgConnection};

use super::{Invoicing, TOPIC};

pub struct Loop {
    database: PgConnection,
    handler: Invoicing,
    events: u32,
    handled: u32,
}

impl Loop {
    pub async fn new(database: &str, events: u32) -> Self {
        Self {
            database: PgConnection::connect(database).await.unwrap(),
            handler: Invoicing::default(),
            events,
            handled: 0,
        }
    }

    async fn handle(&mut self, headers: impl Iterator<Item = (&str, &[u8])>, body: &[u8]) {
        let received = Envelope::from_headers(headers, body)
            .unwrap()
            .decode()
            .unwrap();
        let mut tx = self.database.begin().await.unwrap();
        if Inbox::new(Invoicing::NAME)
            .claim(&mut tx, received.id)
            .await
            .unwrap()
        {
            self.handler.handle(&mut tx, received).await.unwrap();
            self.handled += 1;
        }
        tx.commit().await.unwrap();
    }

    fn goes_on(&self) -> bool {
        self.handled < self.events
    }

    fn rate(&self) -> f64 {
        self.handler.rate(self.events)
    }
}

pub async fn nats(url: &str, mut work: Loop) -> f64 {
    let stream = async_nats::jetstream::new(async_nats::connect(url).await.unwrap())
        .get_stream("order")
        .await
        .unwrap();
    let mut durable: async_nats::jetstream::consumer::PullConsumer =
        stream.get_consumer(Invoicing::NAME).await.unwrap();
    let mut messages = durable.messages().await.unwrap();
    while work.goes_on() {
        let message = messages.next().await.unwrap().unwrap();
        let headers = message.headers.as_ref().unwrap().iter();
        work.handle(
            headers.map(|(name, values)| (name.as_ref(), values[0].as_str().as_bytes())),
            &message.payload,
        )
        .await;
        message.ack().await.unwrap();
    }
    let rate = work.rate();
    durable.info().await.unwrap();
    rate
}

pub async fn kafka(url: &str, mut work: Loop) -> f64 {
    let consumer: StreamConsumer = rdkafka::ClientConfig::new()
        .set("bootstrap.servers", url.trim_start_matches("kafka://"))
        .set("group.id", Invoicing::NAME)
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.offset.store", "false")
        .create()
        .unwrap();
    consumer.subscribe(&[TOPIC]).unwrap();
    while work.goes_on() {
        let message = consumer.recv().await.unwrap();
        let headers = message
            .headers()
            .unwrap()
            .iter()
            .map(|header| (header.key, header.value.unwrap()));
        work.handle(headers, message.payload().unwrap()).await;
        consumer.store_offset_from_message(&message).unwrap();
    }
    work.rate()
}

pub async fn rabbitmq(url: &str, mut work: Loop) -> f64 {
    let connection = lapin::Connection::connect(url, lapin::ConnectionProperties::default())
        .await
        .unwrap();
    let channel = connection.create_channel().await.unwrap();
    channel
        .basic_qos(1000, BasicQosOptions::default())
        .await
        .unwrap();
    let consuming = channel.basic_consume(
        Invoicing::NAME.into(),
        "".into(),
        BasicConsumeOptions::default(),
        Default::default(),
    );
    let mut messages = consuming.await.unwrap();
    while work.goes_on() {
        let message = messages.next().await.unwrap().unwrap();
        let headers = message.properties.headers().iter().flatten();
        let headers = headers
            .filter_map(|(name, value)| Some((name.as_str(), value.as_long_string()?.as_bytes())));
        work.handle(headers, &message.data).await;
        message.ack(BasicAckOptions::default()).await.unwrap();
    }
    let rate = work.rate();
    connection.close(200, "done".into()).await.unwrap();
    rate
}
