//! Consumes from Kafka.

use outbox_runtime::Envelope;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::message::Headers;
use rdkafka::{ClientConfig, Message};

#[tokio::main]
async fn main() -> Result<(), consumers::Error> {
    let pool = consumers::open_database().await?;
    let consumer: StreamConsumer = ClientConfig::new()
        .set(
            "bootstrap.servers",
            std::env::var("BROKER_URL")?.trim_start_matches("kafka://"),
        )
        .set("group.id", "invoicing")
        .set("auto.offset.reset", "earliest")
        // By default an offset is stored before its event is handled.
        .set("enable.auto.offset.store", "false")
        .create()?;
    consumer.subscribe(&["outbox.event.order"])?;

    loop {
        let message = consumer.recv().await?;
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        let headers = headers.filter_map(|header| Some((header.key, header.value?)));
        consumers::handle(
            &pool,
            &Envelope::from_headers(headers, message.payload().unwrap_or_default())?,
        )
        .await?;
        consumer.store_offset_from_message(&message)?;
    }
}
