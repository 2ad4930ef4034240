//! Kafka, where a place is a group and topics of one partition.

use std::cell::RefCell;
use std::time::Duration;

use futures_util::future::join_all;
use outbox_testbed::KafkaSetup;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::case::Case;
use super::site::{AGGREGATES, Log, Record, Site, topic};
use crate::rig::{eventually, until};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Kafka {
    node: RefCell<outbox_testbed::Kafka>,
    config: ClientConfig,
    admin: AdminClient<DefaultClientContext>,
}

impl Kafka {
    fn port(&self) -> u16 {
        self.node.borrow().port
    }

    async fn create_topic(&self, name: &str) {
        let topics = [NewTopic::new(name, 1, TopicReplication::Fixed(1))];
        let create = async || {
            let mut created = self
                .admin
                .create_topics(&topics, &AdminOptions::new())
                .await?;
            created.remove(0).map_err(|(_, code)| code)?;
            Ok(())
        };
        eventually("the topic is created", create).await;
        let is_led = async || {
            let found = self.admin.inner().fetch_metadata(Some(name), PATIENCE);
            found.is_ok_and(|found| {
                found.topics()[0]
                    .partitions()
                    .iter()
                    .any(|partition| partition.leader() >= 0)
            })
        };
        until("the topic has a leader", is_led).await;
    }
}

impl Site for Kafka {
    const MISSING: &str = "does not exist: create it";

    async fn start() -> Self {
        let setup = KafkaSetup {
            settings: "auto.create.topics.enable=false".to_owned(),
            ..KafkaSetup::default()
        };
        let (node, mut config) = (
            outbox_testbed::Kafka::cluster(&[setup]).remove(0),
            ClientConfig::new(),
        );
        config.set("bootstrap.servers", format!("127.0.0.1:{}", node.port));
        Self {
            node: RefCell::new(node),
            admin: config.create().unwrap(),
            config,
        }
    }

    async fn create(&self, place: &str) {
        for aggregate in AGGREGATES {
            self.create_topic(&topic(place, aggregate)).await;
        }
    }

    fn url(&self, place: &str) -> String {
        format!(
            "kafka://127.0.0.1:{}?topic={place}.{{aggregate}}&group.id={place}&timeout_ms=5000\
             &session.timeout.ms=4000&max.poll.interval.ms=4000&heartbeat.interval.ms=300",
            self.port()
        )
    }

    async fn publish(&self, place: &str, records: &[Record]) {
        let producer: FutureProducer = self
            .config
            .clone()
            .set("enable.idempotence", "true")
            .create()
            .unwrap();
        let sent = records.iter().map(|record| {
            let headers =
                record
                    .headers
                    .iter()
                    .fold(OwnedHeaders::new(), |headers, (key, value)| {
                        headers.insert(Header {
                            key,
                            value: Some(value),
                        })
                    });
            let topic = topic(place, record.aggregate);
            let mut message = FutureRecord::to(&topic).key("key").headers(headers);
            message.payload = record.body.as_ref();
            producer
                .send_result(message)
                .map_err(|(error, _)| error)
                .unwrap()
        });
        for outcome in join_all(sent).await {
            outcome.unwrap().unwrap();
        }
    }

    async fn is_acknowledged(&self, place: &str) -> bool {
        let consumer: BaseConsumer = self.config.clone().set("group.id", place).create().unwrap();
        let look = move |topics: [String; 2]| {
            let mut partitions = TopicPartitionList::new();
            for topic in &topics {
                partitions.add_partition(topic, 0);
            }
            let committed = consumer.committed_offsets(partitions, PATIENCE).unwrap();
            committed.elements().iter().all(|partition| {
                let ends = consumer.fetch_watermarks(partition.topic(), 0, PATIENCE);
                ends.is_ok_and(|(_, end)| end == 0 || partition.offset() == Offset::Offset(end))
            })
        };
        let topics = AGGREGATES.map(|aggregate| topic(place, aggregate));
        tokio::task::spawn_blocking(move || look(topics))
            .await
            .unwrap()
    }

    async fn until_readers(&self, place: &str, readers: usize) {
        until(
            &format!("the group {place} has {readers} members"),
            async || {
                tokio::time::sleep(Duration::from_millis(100)).await;
                let found = self.admin.inner().fetch_group_list(Some(place), PATIENCE);
                found.is_ok_and(|found| {
                    found.groups().iter().any(|group| match readers {
                        0 => group.state() == "Empty",
                        _ => group.state() == "Stable" && group.members().len() == readers,
                    })
                })
            },
        )
        .await;
    }

    /// A group has no settings but those of its members.
    async fn create_foreign(&self, _: &str) {}

    async fn delete(&self, place: &str) {
        let deleted = self
            .admin
            .delete_groups(&[place], &AdminOptions::new())
            .await;
        deleted.unwrap().remove(0).unwrap();
    }

    fn stop(&self) {
        self.node.borrow_mut().server.kill();
    }

    fn restart(&self) {
        self.node.borrow_mut().server.start();
    }
}

impl Log for Kafka {
    async fn expire(&self, place: &str, last: u32) {
        let mut ends = TopicPartitionList::new();
        ends.add_partition_offset(&topic(place, "order"), 0, Offset::Offset(last.into()))
            .unwrap();
        self.admin
            .delete_records(&ends, &AdminOptions::new())
            .await
            .unwrap();
    }

    async fn make_anew(&self, place: &str) {
        let name = topic(place, "order");
        let deleted = self
            .admin
            .delete_topics(&[&name], &AdminOptions::new())
            .await;
        deleted.unwrap().remove(0).unwrap();
        self.create_topic(&name).await;
    }
}

pub async fn new_protocol(mut case: Case<'_, Kafka>) {
    let (start, _) = case.setup.source.split_once("&session").unwrap();
    case.setup.source = format!("{start}&group.protocol=consumer");
    for last in [3, 6] {
        let mut instance = case.start().await;
        case.publish("a", last - 2..=last).await;
        case.expect("a", last).await;
        instance.signal("TERM");
        instance.succeeds().await;
    }
}

/// A header's name is not UTF-8, as librdkafka allows in C. Its Rust client cannot send that.
pub async fn binary_header(case: Case<'_, Kafka>) {
    let instance = case.start().await;
    let request = produce(&topic(case.place, "order"), b"\xff\xfe");
    let mut socket = tokio::net::TcpStream::connect(("127.0.0.1", case.site.port()))
        .await
        .unwrap();
    socket.write_all(&request).await.unwrap();
    socket.read_i32().await.unwrap();
    case.publish("a", 1..=2).await;
    case.expect("a", 2).await;
    case.until_stored("parked", 1).await;
    case.finish([instance]).await;
}

/// A Produce request of version 3, for one record that has nothing but a header with a short name.
fn produce(topic: &str, header: &[u8]) -> Vec<u8> {
    let varint = |bytes: &[u8]| [&[u8::try_from(2 * bytes.len()).unwrap()], bytes].concat();
    let sized = |bytes: &[u8]| [&u32::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat();
    let (one, absent) = (1_i32.to_be_bytes(), [0xff; 14]);
    // No attributes and no deltas, a null key and value, and one header with an empty value.
    let record = varint(&[&[0, 0, 0, 1, 1, 2], &varint(header)[..], &[0]].concat());
    // No attributes, no last delta, no times and no producer.
    let checked = [&[0; 6][..], &[0xff; 16], &absent, &one, &record].concat();
    let crc32c = !checked.iter().fold(!0_u32, |crc, byte| {
        (0..8).fold(crc ^ u32::from(*byte), |crc, _| {
            (crc >> 1) ^ (0x82f6_3b78 * (crc & 1))
        })
    });
    let batch = sized(&[&absent[..4], &[2], &crc32c.to_be_bytes(), &checked].concat());
    let batch = sized(&[&[0; 8], &batch[..]].concat());
    // The key and the version, a correlation id, no client or transaction, one acknowledgement and a timeout.
    let head = [
        &[0, 0, 0, 3][..],
        &one,
        &absent[..4],
        &[0, 1],
        &30_000_i32.to_be_bytes(),
    ]
    .concat();
    sized(
        &[
            &head[..],
            &one,
            &sized(topic.as_bytes())[2..],
            &one,
            &[0; 4],
            &batch,
        ]
        .concat(),
    )
}
