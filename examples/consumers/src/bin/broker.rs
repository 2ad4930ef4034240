//! Consumes from the Kafka, RabbitMQ or NATS at `BROKER_URL`, until Ctrl-C.

use consumers::Invoicing;
use outbox_consumer::{BoxError, Consumer, Source};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let url = std::env::var("BROKER_URL")
        .map_err(|_| "set BROKER_URL to kafka://…, amqp://… or nats://…")?;
    let pool = consumers::open_database().await?;
    let shutdown = async { drop(tokio::signal::ctrl_c().await) };
    Ok(Consumer::new(pool, Source::parse(&url)?, Invoicing)
        .run_until(shutdown)
        .await?)
}
