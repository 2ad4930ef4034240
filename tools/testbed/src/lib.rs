//! Throw-away servers on free loopback ports, for tests and benchmarks.
//!
//! A server and its files go away when it is dropped, and also when its owner is killed.

mod aws;
mod cargo;
mod certificates;
mod debezium;
mod download;
mod kafka;
mod languages;
mod mysql;
mod nats;
mod postgres;
mod program;
mod proxy;
mod rabbitmq;
mod requests;
mod server;

pub use aws::{AWS_ENVIRONMENT, Aws};
pub use cargo::{cargo, cargo_at, root};
pub use certificates::Authority;
pub use debezium::Debezium;
pub use download::{Download, NatsVersion};
pub use kafka::{Kafka, KafkaListener, KafkaSetup};
pub use languages::{node, node_tool, python};
pub use mysql::{MySql, Vendor};
pub use nats::Nats;
pub use postgres::{PgBouncer, Postgres};
pub use program::Program;
pub use proxy::Proxy;
pub use rabbitmq::RabbitMq;
pub use requests::{Fault, Protocol};
pub use server::{Server, free_port, is_listening, run, wait_until};
