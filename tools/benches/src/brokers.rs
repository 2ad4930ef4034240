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
use crate::servers::{Broker, TOPIC};

pub fn headers(key: &str) -> [(&'static str, String); 8] {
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

/// `events` on as many keys, and `busy` on one. With none of those, the broker takes one at a time anyway.
async fn compare<F: Future<Output = ()>>(
    Broker { name, url, .. }: &Broker,
    (events, busy): (u32, Option<u32>),
    send: impl Fn(String) -> F,
    purge: impl AsyncFn(),
) -> Vec<Figure> {
    const SINGLES: u32 = 2000;
    let database = Database::migrated().await;
    let by_relay = async |events: u32, key, to: &str| {
        database.fill(events, key).await;
        f64::from(events) / database.drain(to, "poll").await.0
    };
    let by_client = async |events: u32, in_flight: usize| {
        let started = Instant::now();
        futures_util::stream::iter(0..events)
            .for_each_concurrent(in_flight, |key| {
                send((key as usize % in_flight).to_string())
            })
            .await;
        f64::from(events) / started.elapsed().as_secs_f64()
    };
    let measure = async |side| {
        purge().await;
        database.reset().await;
        match side {
            0 => by_relay(events, "n", url).await,
            1 => by_client(events, 2048).await,
            2 => by_relay(busy.unwrap_or(SINGLES), "0", url).await,
            3 => by_client(SINGLES, 1).await,
            _ if busy.is_some() => {
                by_relay(2 * SINGLES, "0", &format!("{url}?events_per_key=1")).await
            }
            _ => 0.0,
        }
    };
    let [relay, client, hot, in_order, singly] = rounds(3, measure).await;
    let mut figures = vec![
        Figure::ratio(
            &format!("Draining to {name}, against its client from memory"),
            relay,
            client,
            0.5,
        ),
        Figure::comparison(
            &format!("One key to {name}, against its client awaiting each event"),
            hot,
            in_order,
        ),
    ];
    let what = format!("One key to {name}, against the relay with one event in flight");
    figures.extend(busy.map(|_| Figure::ratio(&what, hot, singly, 10.0)));
    figures
}

async fn nats(body: &str) -> Vec<Figure> {
    let broker = Broker::nats().await;
    let context = async_nats::jetstream::new(async_nats::connect(&broker.url).await.unwrap());
    let stream = context.get_stream("order").await.unwrap();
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
    compare(&broker, (100_000, Some(100_000)), send, async || {
        assert!(stream.purge().await.unwrap().success)
    })
    .await
}

async fn rabbitmq(body: &str) -> Vec<Figure> {
    let broker = Broker::rabbitmq();
    let connection =
        lapin::Connection::connect(&broker.url, lapin::ConnectionProperties::default())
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
    compare(&broker, (25_000, None), send, purge).await
}

async fn kafka(body: &str) -> Vec<Figure> {
    let broker = Broker::kafka().await;
    let mut config = rdkafka::ClientConfig::new();
    let producer: FutureProducer = config
        .set("bootstrap.servers", broker.host())
        .set("linger.ms", "1")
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
    compare(&broker, (200_000, Some(100_000)), send, async || ()).await
}

pub async fn run() -> Vec<Figure> {
    let body = payload();
    [nats(&body).await, rabbitmq(&body).await, kafka(&body).await]
        .into_iter()
        .flatten()
        .collect()
}
