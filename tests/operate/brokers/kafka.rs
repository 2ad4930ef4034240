//! Apache Kafka, with a topic for each aggregate that every node replicates.

use std::time::Duration;

use outbox_testbed::{KafkaListener, KafkaSetup, Proxy, free_port, wait_until};
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewTopic, ResourceSpecifier, TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::metadata::Metadata;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use super::{Broker, Cluster, Delivery, LIMIT};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Kafka<const NODES: usize = 1> {
    pub nodes: Vec<outbox_testbed::Kafka>,
    pub proxies: Vec<Proxy>,
}

pub fn topic(aggregate: &str) -> String {
    format!("outbox.event.{aggregate}")
}

pub fn delivery(record: &BorrowedMessage) -> Delivery {
    let headers = record.headers().unwrap().iter();
    let headers = headers.map(|header| (header.key.to_owned(), header.value.unwrap().to_vec()));
    let delivery = Delivery {
        headers: headers.collect(),
        body: record.payload().unwrap().to_vec(),
    };
    assert_eq!(record.key().unwrap(), delivery.envelope().key().as_bytes());
    delivery
}

impl<const NODES: usize> Kafka<NODES> {
    pub fn start_with(setup: &KafkaSetup) -> Self {
        let (mut proxies, mut setups) = (Vec::new(), vec![setup.clone(); NODES]);
        for setup in &mut setups {
            let port = free_port();
            let proxy = Proxy::speaking(outbox_testbed::Protocol::Kafka, port);
            let advertised = format!("127.0.0.1:{}", proxy.port);
            setup.listeners.push(KafkaListener {
                name: "PROXIED",
                protocol: "PLAINTEXT",
                port,
                advertised,
            });
            proxies.push(proxy);
        }
        Self {
            nodes: outbox_testbed::Kafka::cluster(&setups),
            proxies,
        }
    }

    pub fn config(&self) -> ClientConfig {
        let hosts: Vec<_> = self
            .nodes
            .iter()
            .map(|node| format!("127.0.0.1:{}", node.port))
            .collect();
        ClientConfig::new()
            .set("bootstrap.servers", hosts.join(","))
            .clone()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    pub fn metadata(&self) -> Metadata {
        self.admin().inner().fetch_metadata(None, PATIENCE).unwrap()
    }

    /// The leader of each partition of an aggregate's topic.
    fn leaders(&self, aggregate: &str) -> Vec<i32> {
        let metadata = self.metadata();
        let topics = metadata
            .topics()
            .iter()
            .filter(|found| found.name() == topic(aggregate));
        topics
            .flat_map(|found| {
                found
                    .partitions()
                    .iter()
                    .map(rdkafka::metadata::MetadataPartition::leader)
            })
            .collect()
    }

    pub async fn create_with(&self, aggregate: &str, partitions: i32) {
        wait_until("every node has joined", || {
            self.metadata().brokers().len() == NODES
        });
        let (name, limit) = (topic(aggregate), LIMIT.to_string());
        let replicas = TopicReplication::Fixed(NODES.try_into().unwrap());
        let topics = [NewTopic::new(&name, partitions, replicas).set("max.message.bytes", &limit)];
        self.admin()
            .create_topics(&topics, &AdminOptions::new())
            .await
            .unwrap()
            .remove(0)
            .unwrap();
        wait_until("the topic shows", || !self.leaders(aggregate).is_empty());
    }

    pub async fn grow(&self, aggregate: &str, partitions: usize) {
        let name = topic(aggregate);
        let change = [rdkafka::admin::NewPartitions::new(&name, partitions)];
        self.admin()
            .create_partitions(&change, &AdminOptions::new())
            .await
            .unwrap()
            .remove(0)
            .unwrap();
        wait_until("the partitions show", || {
            self.leaders(aggregate).len() == partitions
        });
    }

    /// Every record of an aggregate's topic, with its partition.
    pub fn records(&self, aggregate: &str) -> Vec<(i32, Delivery)> {
        let mut config = self.config();
        config
            .set("group.id", "test")
            .set("enable.partition.eof", "true")
            .set("enable.auto.commit", "false");
        let (consumer, mut partitions): (BaseConsumer, _) =
            (config.create().unwrap(), TopicPartitionList::new());
        for (partition, _) in (0..).zip(self.leaders(aggregate)) {
            partitions
                .add_partition_offset(&topic(aggregate), partition, Offset::Beginning)
                .unwrap();
        }
        consumer.assign(&partitions).unwrap();
        let (mut records, mut ended) = (Vec::new(), 0);
        while ended < partitions.count() {
            match consumer.poll(PATIENCE).unwrap() {
                Ok(record) => records.push((record.partition(), delivery(&record))),
                Err(KafkaError::PartitionEOF(_)) => ended += 1,
                // It has tried a node that is down.
                Err(error) => eprintln!("{error}"),
            }
        }
        records
    }
}

impl<const NODES: usize> Broker for Kafka<NODES> {
    async fn start() -> Self {
        Self::start_with(&KafkaSetup::default())
    }

    fn url(&self) -> String {
        let hosts: Vec<_> = self
            .proxies
            .iter()
            .map(|proxy| format!("127.0.0.1:{}", proxy.port))
            .collect();
        format!("kafka://{}?timeout_ms=3000", hosts.join(","))
    }

    async fn create(&mut self, aggregate: &str) {
        self.create_with(aggregate, 4).await;
    }

    async fn take(&mut self, aggregate: &str) -> Vec<Delivery> {
        self.records(aggregate)
            .into_iter()
            .map(|(_, delivery)| delivery)
            .collect()
    }

    async fn raise_limit(&mut self, aggregate: &str) {
        let (name, limit) = (topic(aggregate), (3 * LIMIT).to_string());
        let change =
            [AlterConfig::new(ResourceSpecifier::Topic(&name)).set("max.message.bytes", &limit)];
        self.admin()
            .alter_configs(&change, &AdminOptions::new())
            .await
            .unwrap()
            .remove(0)
            .unwrap();
        let is_raised = async || {
            let topics = [ResourceSpecifier::Topic(&name)];
            let found = self
                .admin()
                .describe_configs(&topics, &AdminOptions::new())
                .await
                .unwrap()
                .remove(0)
                .unwrap();
            found.get("max.message.bytes").unwrap().value.as_ref() == Some(&limit)
        };
        crate::rig::until("the broker has the new limit", is_raised).await;
    }

    fn stop(&mut self) {
        self.nodes[0].server.kill();
    }

    fn restart(&mut self) {
        self.nodes[0].server.start();
    }

    fn go_silent(&mut self) {
        self.proxies.iter().for_each(Proxy::silence);
    }
}

impl Cluster for Kafka<3> {
    async fn kill_leader(&mut self, aggregate: &str) {
        let leader = usize::try_from(self.leaders(aggregate)[0]).unwrap();
        self.nodes[leader].server.kill();
    }
}
