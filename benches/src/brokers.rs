//! Draining to each broker, against its client sending the same messages from memory, with confirms.

use std::time::Instant;

use futures_util::StreamExt;
use lapin::options::{
    BasicPublishOptions, ConfirmSelectOptions, QueueBindOptions, QueueDeclareOptions,
    QueuePurgeOptions,
};
use lapin::types::{AMQPValue, FieldTable};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};

use crate::report::Figure;
use crate::rig::{Database, payload, rounds};

const TOPIC: &str = "outbox.event.order";

fn headers(key: &str) -> [(&'static str, String); 8] {
    [
        ("ce-specversion", "1.0".into()),
        ("ce-id", uuid::Uuid::now_v7().to_string()),
        ("ce-source", "outbox".into()),
        ("ce-type", "Placed".into()),
        ("ce-subject", "order".into()),
        ("ce-time", "2026-03-03T10:00:00.123456Z".into()),
        ("ce-partitionkey", key.into()),
        ("ce-dataversion", "1".into()),
    ]
}

async fn compare<F: Future<Output = ()>>(
    name: &str,
    to: &str,
    events: u32,
    send: impl Fn(String) -> F,
    purge: impl AsyncFn(),
) -> [Figure; 2] {
    let database = Database::migrated().await;
    let measure = async |side| {
        purge().await;
        database.reset().await;
        let (events, key) = if side == 2 {
            (events / 50, "0")
        } else {
            (events, "n")
        };
        if side == 1 {
            let started = Instant::now();
            futures_util::stream::iter(0..events)
                .for_each_concurrent(2048, |key| send(key.to_string()))
                .await;
            return f64::from(events) / started.elapsed().as_secs_f64();
        }
        database.fill(events, key).await;
        f64::from(events) / database.drain(to, "poll").await.0
    };
    let [relay, client, hot] = rounds(3, measure).await;
    [
        Figure::ratio(
            &format!("Draining to {name}, against its client from memory"),
            relay,
            client,
            0.5,
        ),
        Figure::rate(&format!("One key, to {name}"), hot),
    ]
}

async fn nats(body: &str) -> [Figure; 2] {
    let server = outbox_testbed::Nats::start(&[]);
    let url = format!("nats://127.0.0.1:{}", server.port);
    let context = async_nats::jetstream::new(async_nats::connect(&url).await.unwrap());
    let config = async_nats::jetstream::stream::Config {
        name: "order".into(),
        subjects: vec![TOPIC.into()],
        ..Default::default()
    };
    let stream = context.create_stream(config).await.unwrap();
    let send = async |key: String| {
        let (mut map, headers) = (async_nats::HeaderMap::new(), headers(&key));
        map.insert("Nats-Msg-Id", headers[1].1.as_str());
        headers
            .into_iter()
            .for_each(|(name, value)| map.insert(name, value));
        context
            .publish_with_headers(TOPIC, map, body.to_owned().into())
            .await
            .unwrap()
            .await
            .unwrap();
    };
    compare("NATS", &url, 100_000, send, async || {
        assert!(stream.purge().await.unwrap().success)
    })
    .await
}

async fn rabbitmq(body: &str) -> [Figure; 2] {
    let server = outbox_testbed::RabbitMq::start("");
    let url = format!("amqp://127.0.0.1:{}", server.port);
    let connection = lapin::Connection::connect(&url, lapin::ConnectionProperties::default())
        .await
        .unwrap();
    let (channel, none) = (
        connection.create_channel().await.unwrap(),
        FieldTable::default,
    );
    channel
        .queue_declare(
            "order".into(),
            QueueDeclareOptions {
                durable: true,
                ..Default::default()
            },
            none(),
        )
        .await
        .unwrap();
    channel
        .queue_bind(
            "order".into(),
            "amq.topic".into(),
            TOPIC.into(),
            QueueBindOptions::default(),
            none(),
        )
        .await
        .unwrap();
    channel
        .confirm_select(ConfirmSelectOptions::default())
        .await
        .unwrap();
    let send = async |key: String| {
        let mut table = none();
        for (name, value) in headers(&key) {
            table.insert(name.into(), AMQPValue::LongString(value.into()));
        }
        let properties = lapin::BasicProperties::default()
            .with_delivery_mode(2)
            .with_headers(table);
        let options = BasicPublishOptions {
            mandatory: true,
            ..Default::default()
        };
        channel
            .basic_publish(
                "amq.topic".into(),
                TOPIC.into(),
                options,
                body.as_bytes(),
                properties,
            )
            .await
            .unwrap()
            .await
            .unwrap();
    };
    let purge = async || {
        assert!(
            channel
                .queue_purge("order".into(), QueuePurgeOptions::default())
                .await
                .is_ok()
        )
    };
    compare("RabbitMQ", &url, 25_000, send, purge).await
}

async fn kafka(body: &str) -> [Figure; 2] {
    let mock = rdkafka::mocking::MockCluster::new(1).unwrap();
    mock.create_topic(TOPIC, 4, 1).unwrap();
    let mut config = rdkafka::ClientConfig::new();
    let producer: FutureProducer = config
        .set("bootstrap.servers", mock.bootstrap_servers())
        .set("enable.idempotence", "true")
        .create()
        .unwrap();
    let send = async |key: String| {
        let add = |all: OwnedHeaders, (key, value): (&str, String)| {
            all.insert(Header {
                key,
                value: Some(&value),
            })
        };
        let headers = headers(&key).into_iter().fold(OwnedHeaders::new(), add);
        producer
            .send_result(
                FutureRecord::to(TOPIC)
                    .key(&key)
                    .payload(body)
                    .headers(headers),
            )
            .unwrap()
            .await
            .unwrap()
            .unwrap();
    };
    compare(
        "Kafka's mock",
        &format!("kafka://{}", mock.bootstrap_servers()),
        200_000,
        send,
        async || (),
    )
    .await
}

pub async fn run() -> Vec<Figure> {
    let body = payload();
    [nats(&body).await, rabbitmq(&body).await, kafka(&body).await]
        .into_iter()
        .flatten()
        .collect()
}
