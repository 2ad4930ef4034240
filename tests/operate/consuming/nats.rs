//! NATS, where a place is a stream for both aggregates.

use std::cell::RefCell;
use std::time::Duration;

use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use async_nats::jetstream::{Context, stream};
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

use super::case::Case;
use super::instance::NAME;
use super::site::{Log, Record, Site, topic};
use crate::brokers::{self, Broker};
use crate::rig::eventually;

pub struct Nats<const SERVER: u8 = 0>(RefCell<brokers::nats::Nats<SERVER>>);

impl<const SERVER: u8> Nats<SERVER> {
    fn port(&self) -> u16 {
        self.0.borrow().nodes[0].port
    }

    async fn context(&self) -> Context {
        brokers::nats::connect(self.port()).await.unwrap()
    }

    async fn create_durable(&self, place: &str, config: pull::Config) {
        let config = pull::Config {
            durable_name: Some(NAME.to_owned()),
            ..config
        };
        self.context()
            .await
            .create_consumer_on_stream(config, place)
            .await
            .unwrap();
    }
}

impl<const SERVER: u8> Site for Nats<SERVER> {
    const MISSING: &str = "no stream takes the subject";

    async fn start() -> Self {
        Self(RefCell::new(brokers::nats::Nats::start().await))
    }

    async fn create(&self, place: &str) {
        let config = stream::Config {
            name: place.to_owned(),
            subjects: vec![topic(place, "*")],
            num_replicas: self.0.borrow().nodes.len(),
            ..stream::Config::default()
        };
        let create = async || Ok(self.context().await.create_stream(config.clone()).await?);
        eventually("the stream is created", create).await;
    }

    fn url(&self, place: &str) -> String {
        format!(
            "nats://127.0.0.1:{}?topic={place}.{{aggregate}}&timeout_ms=5000",
            self.port()
        )
    }

    async fn publish(&self, place: &str, records: &[Record]) {
        let (context, mut acknowledgements) = (self.context().await, Vec::new());
        for record in records {
            let mut headers = async_nats::HeaderMap::new();
            for (name, value) in &record.headers {
                headers.insert(*name, value.as_str());
            }
            let (subject, body) = (
                topic(place, record.aggregate),
                record.body.clone().unwrap_or_default(),
            );
            acknowledgements.push(
                context
                    .publish_with_headers(subject, headers, body.into())
                    .await
                    .unwrap(),
            );
        }
        for acknowledgement in acknowledgements {
            acknowledgement.await.unwrap();
        }
    }

    async fn is_acknowledged(&self, place: &str) -> bool {
        let stream = self
            .context()
            .await
            .get_stream_no_info(place)
            .await
            .unwrap();
        let info = stream.consumer_info(NAME).await;
        info.is_ok_and(|info| (info.num_pending, info.num_ack_pending) == (0, 0))
    }

    async fn until_readers(&self, _: &str, _: usize) {}

    /// It lacks one of the subjects, too.
    async fn create_foreign(&self, place: &str) {
        let config = pull::Config {
            filter_subject: topic(place, "order"),
            ack_wait: Duration::from_secs(1),
            max_ack_pending: 100,
            max_batch: 7,
            ..pull::Config::default()
        };
        self.create_durable(place, config).await;
    }

    async fn delete(&self, place: &str) {
        self.context()
            .await
            .delete_consumer_from_stream(NAME, place)
            .await
            .unwrap();
    }

    fn stop(&self) {
        self.0.borrow_mut().stop();
    }

    fn restart(&self) {
        self.0.borrow_mut().restart();
    }
}

impl<const SERVER: u8> Log for Nats<SERVER> {
    async fn expire(&self, place: &str, last: u32) {
        let stream = self.context().await.get_stream(place).await.unwrap();
        stream.purge().sequence(u64::from(last) + 1).await.unwrap();
    }

    async fn make_anew(&self, place: &str) {
        self.context().await.delete_stream(place).await.unwrap();
        self.create(place).await;
    }
}

/// An earlier reader has fetched the durable's first message, and has not acknowledged it.
pub async fn from_now_on<const SERVER: u8>(case: Case<'_, Nats<SERVER>>) {
    case.publish("old", 1..=100).await;
    let config = pull::Config {
        deliver_policy: DeliverPolicy::New,
        ack_wait: Duration::from_secs(2),
        ..pull::Config::default()
    };
    case.site.create_durable(case.place, config).await;
    case.publish("a", 1..=2).await;
    let durable = case
        .site
        .context()
        .await
        .get_consumer_from_stream::<pull::Config, _, _>(NAME, case.place)
        .await;
    durable
        .unwrap()
        .batch()
        .max_messages(1)
        .messages()
        .await
        .unwrap()
        .next()
        .await
        .unwrap()
        .unwrap();
    let instance = case.start().await;
    case.expect("a", 2).await;
    case.finish([instance]).await;
    assert_eq!(case.rig.count("effects").await, 2);
}

/// Other subjects come and go in its stream, also while it is stopped.
pub async fn shared(case: Case<'_, Nats>) {
    let others = vec![Record::event("audit", "Seen", 1, "x", 1); 20];
    for round in 0..2 {
        let instance = case.start().await;
        case.publish("a", round + 1..=round + 1).await;
        case.expect("a", round + 1).await;
        case.site.publish(case.place, &others).await;
        let end = 21 * (round + 1);
        case.site.expire(case.place, end.cast_unsigned() - 10).await;
        case.rig
            .until_rows(&format!("outbox_inbox_positions WHERE position > {end}"), 1)
            .await;
        case.finish([instance]).await;
        case.site.expire(case.place, end.cast_unsigned()).await;
    }
}

/// A header is not UTF-8, as the server and Go's client allow. Rust's client drops its connection over that.
pub async fn binary_header<const SERVER: u8>(case: Case<'_, Nats<SERVER>>) {
    let instance = case.start().await;
    let headers = b"NATS/1.0\r\n\xff: \xfe\r\n\r\n";
    let (subject, size) = (topic(case.place, "order"), headers.len());
    let command = format!("CONNECT {{\"headers\":true}}\r\nHPUB {subject} {size} {size}\r\n");
    let mut socket = tokio::net::TcpStream::connect(("127.0.0.1", case.site.port()))
        .await
        .unwrap();
    socket
        .write_all(&[command.as_bytes(), headers, b"\r\n"].concat())
        .await
        .unwrap();
    case.publish("a", 1..=2).await;
    case.expect("a", 2).await;
    case.until_stored("parked", 1).await;
    case.finish([instance]).await;
    assert_eq!(case.rig.count("outbox_inbox_parked").await, 1);
}

pub async fn lossy_durable(case: Case<'_, Nats>) {
    let config = pull::Config {
        max_deliver: 3,
        ..pull::Config::default()
    };
    case.site.create_durable(case.place, config).await;
    case.spawn()
        .until_logged("has a `max_deliver`, at which it would drop events")
        .await;
}
