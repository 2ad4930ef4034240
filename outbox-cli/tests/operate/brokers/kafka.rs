//! librdkafka's mock cluster. `OUTBOX_TEST_KAFKA=host:port` sends the tests that need no control over the broker to
//! a real, disposable one.

use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::Headers;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use super::{Broker, Delivery, LIMIT};

const PATIENCE: Duration = Duration::from_secs(60);

/// If `REAL` is false, it is always the mock.
pub struct Kafka<const REAL: bool> {
    pub mock: MockCluster<'static, DefaultProducerContext>,
    real: Option<String>,
    limit: usize,
}

impl<const REAL: bool> Kafka<REAL> {
    fn hosts(&self) -> String {
        self.real.clone().unwrap_or_else(|| self.mock.bootstrap_servers())
    }

    fn config(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.hosts()).clone()
    }

    pub async fn create_with(&self, aggregate: &str, partitions: i32) {
        let topic = format!("outbox.event.{aggregate}");
        if self.real.is_some() {
            let topics = [NewTopic::new(&topic, partitions, TopicReplication::Fixed(1))];
            let admin: AdminClient<_> = self.config().create().unwrap();
            admin.create_topics(&topics, &AdminOptions::new()).await.unwrap().remove(0).unwrap();
        } else {
            // It exists if it has been withheld.
            let _ = self.mock.create_topic(&topic, partitions, 1);
            self.mock.topic_error(&topic, RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR).unwrap();
        }
    }

    /// Every record of an aggregate's topic, with its partition.
    pub fn records(&self, aggregate: &str) -> Vec<(i32, Delivery)> {
        let topic = format!("outbox.event.{aggregate}");
        let consumer: BaseConsumer = self
            .config()
            .set("group.id", "test")
            .set("enable.partition.eof", "true")
            .set("enable.auto.commit", "false")
            .create()
            .unwrap();
        let mut partitions = TopicPartitionList::new();
        for partition in consumer.fetch_metadata(Some(&topic), PATIENCE).unwrap().topics()[0].partitions() {
            partitions.add_partition_offset(&topic, partition.id(), Offset::Beginning).unwrap();
        }
        consumer.assign(&partitions).unwrap();
        let (mut records, mut ended) = (Vec::new(), 0);
        while ended < partitions.count() {
            match consumer.poll(PATIENCE).unwrap() {
                Err(KafkaError::PartitionEOF(_)) => ended += 1,
                record => {
                    let record = record.unwrap();
                    let headers = record
                        .headers()
                        .unwrap()
                        .iter()
                        .map(|header| (header.key.to_owned(), header.value.unwrap().to_vec()));
                    let delivery = Delivery { headers: headers.collect(), body: record.payload().unwrap().to_vec() };
                    assert_eq!(record.key().unwrap(), delivery.envelope().key().as_bytes());
                    records.push((record.partition(), delivery));
                }
            }
        }
        records
    }
}

impl<const REAL: bool> Broker for Kafka<REAL> {
    async fn start() -> Self {
        let real = std::env::var("OUTBOX_TEST_KAFKA").ok().filter(|_| REAL);
        Self { mock: MockCluster::new(1).unwrap(), real, limit: LIMIT }
    }

    fn url(&self) -> String {
        format!("kafka://{}?timeout_ms=3000&message.max.bytes={}", self.hosts(), self.limit)
    }

    async fn create(&mut self, aggregate: &str) {
        self.create_with(aggregate, 4).await;
    }

    fn withhold(&mut self, aggregate: &str) {
        let unknown = RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
        self.mock.topic_error(&format!("outbox.event.{aggregate}"), unknown).unwrap();
    }

    async fn take(&mut self, aggregate: &str) -> Vec<Delivery> {
        self.records(aggregate).into_iter().map(|(_, delivery)| delivery).collect()
    }

    async fn raise_limit(&mut self, _aggregate: &str) {
        self.limit *= 3;
    }

    fn stop(&mut self) {
        self.mock.broker_down(1).unwrap();
    }

    fn restart(&mut self) {
        self.mock.broker_up(1).unwrap();
    }

    fn go_silent(&mut self) {
        self.mock.broker_round_trip_time(1, Duration::from_secs(3600)).unwrap();
    }

    fn end_silence(&mut self) {
        self.mock.broker_round_trip_time(1, Duration::ZERO).unwrap();
    }
}
