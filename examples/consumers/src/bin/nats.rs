//! Consumes from NATS JetStream.

use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::{self, stream};
use futures_util::TryStreamExt;
use outbox_runtime::Envelope;

#[tokio::main]
async fn main() -> Result<(), consumers::Error> {
    let pool = consumers::open_database().await?;
    let jetstream = jetstream::new(async_nats::connect(std::env::var("BROKER_URL")?).await?);
    let stream = stream::Config {
        name: "shop".into(),
        subjects: vec!["outbox.event.>".into()],
        ..Default::default()
    };
    // With more than one unacknowledged, a redelivery would come after later events.
    let consumer = pull::Config {
        durable_name: Some("invoicing".into()),
        max_ack_pending: 1,
        ..Default::default()
    };
    let consumer = jetstream
        .get_or_create_stream(stream)
        .await?
        .get_or_create_consumer("invoicing", consumer)
        .await?;

    let mut messages = consumer.messages().await?;
    while let Some(message) = messages.try_next().await? {
        let headers = message.headers.iter().flat_map(async_nats::HeaderMap::iter);
        let headers = headers.filter_map(|(name, values)| Some((name, values.first()?.as_str())));
        consumers::handle(&pool, &Envelope::from_headers(headers, &message.payload)?).await?;
        message.ack().await?;
    }
    Ok(())
}
