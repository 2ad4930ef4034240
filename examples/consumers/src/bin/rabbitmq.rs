//! Consumes from RabbitMQ.

use futures_util::TryStreamExt;
use lapin::options::{
    BasicAckOptions, BasicConsumeOptions, BasicQosOptions, QueueBindOptions, QueueDeclareOptions,
};
use lapin::types::FieldTable;
use lapin::{Connection, ConnectionProperties};
use outbox_runtime::Envelope;

#[tokio::main]
async fn main() -> Result<(), consumers::Error> {
    let pool = consumers::open_database().await?;
    let connection = Connection::connect(
        &std::env::var("BROKER_URL")?,
        ConnectionProperties::default(),
    )
    .await?;
    let (channel, queue, none) = (
        connection.create_channel().await?,
        || "invoicing".into(),
        FieldTable::default,
    );
    channel
        .queue_declare(
            queue(),
            QueueDeclareOptions {
                durable: true,
                ..Default::default()
            },
            none(),
        )
        .await?;
    channel
        .queue_bind(
            queue(),
            "amq.topic".into(),
            "outbox.event.#".into(),
            QueueBindOptions::default(),
            none(),
        )
        .await?;
    channel.basic_qos(100, BasicQosOptions::default()).await?;

    // Two consumers of one queue would each get some of a key's events.
    let alone = BasicConsumeOptions {
        exclusive: true,
        ..Default::default()
    };
    let mut messages = channel
        .basic_consume(queue(), "".into(), alone, none())
        .await?;
    while let Some(message) = messages.try_next().await? {
        let headers = message.properties.headers().iter().flatten();
        let headers = headers
            .filter_map(|(name, value)| Some((name.as_str(), value.as_long_string()?.as_bytes())));
        consumers::handle(&pool, &Envelope::from_headers(headers, &message.data)?).await?;
        message.ack(BasicAckOptions::default()).await?;
    }
    Ok(())
}
