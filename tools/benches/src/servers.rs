//! One node of each broker, ready for the aggregate `order`.

use std::any::Any;

use outbox_testbed::{KafkaSetup, NatsVersion};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};

pub const TOPIC: &str = "outbox.event.order";

/// It ends when it is dropped.
pub struct Broker {
    pub name: &'static str,
    pub url: String,
    _server: Box<dyn Any>,
}

impl Broker {
    pub const ALL: [usize; 3] = [0, 1, 2];

    pub async fn start(number: usize) -> Self {
        match number {
            0 => Self::nats().await,
            1 => Self::kafka().await,
            _ => Self::rabbitmq(),
        }
    }

    pub async fn nats() -> Self {
        let server = outbox_testbed::Nats::of_version(NatsVersion::Newest, &[]);
        let url = format!("nats://127.0.0.1:{}", server.port);
        let context = async_nats::jetstream::new(async_nats::connect(&url).await.unwrap());
        let config =
            serde_json::json!({ "name": "order", "subjects": [TOPIC], "allow_atomic": true });
        let answer: serde_json::Value = context
            .request("STREAM.CREATE.order", &config)
            .await
            .unwrap();
        assert_eq!(answer["config"]["allow_atomic"], true, "{answer}");
        Self {
            name: "NATS",
            url,
            _server: Box::new(server),
        }
    }

    pub async fn kafka() -> Self {
        let nodes = outbox_testbed::Kafka::cluster(&[KafkaSetup::default()]);
        let host = format!("127.0.0.1:{}", nodes[0].port);
        let admin: AdminClient<_> = rdkafka::ClientConfig::new()
            .set("bootstrap.servers", &host)
            .create()
            .unwrap();
        let topics = [NewTopic::new(TOPIC, 4, TopicReplication::Fixed(1))];
        let created = admin.create_topics(&topics, &AdminOptions::new()).await;
        created.unwrap().remove(0).unwrap();
        Self {
            name: "Kafka",
            url: format!("kafka://{host}"),
            _server: Box::new(nodes),
        }
    }

    /// Whoever reads binds a queue.
    pub fn rabbitmq() -> Self {
        let server = outbox_testbed::RabbitMq::start("");
        let url = format!("amqp://127.0.0.1:{}", server.port);
        Self {
            name: "RabbitMQ",
            url,
            _server: Box::new(server),
        }
    }

    pub fn host(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }
}
