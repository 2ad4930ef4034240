//! Draining to a FIFO queue on ElasticMQ, against AWS's client sending full batches from memory.

use std::time::Instant;

use aws_sdk_sqs::types::{MessageAttributeValue, QueueAttributeName, SendMessageBatchRequestEntry};
use futures_util::StreamExt;
use outbox_broker::address::Address;
use outbox_broker::aws::{BATCH, Resource};
use outbox_testbed::Aws;

use crate::brokers::headers;
use crate::report::Figure;
use crate::rig::{Database, payload, rounds};

const EVENTS: u32 = 10_000;

fn entry(index: usize) -> SendMessageBatchRequestEntry {
    let key = uuid::Uuid::now_v7().to_string();
    let mut entry = SendMessageBatchRequestEntry::builder()
        .id(index.to_string())
        .message_body(payload())
        .message_group_id(&key)
        .message_deduplication_id(&key);
    for (name, value) in headers(&key) {
        entry = entry.message_attributes(
            name,
            MessageAttributeValue::builder()
                .data_type("String")
                .string_value(value)
                .build()
                .unwrap(),
        );
    }
    entry.build().unwrap()
}

pub async fn run() -> Vec<Figure> {
    let (emulator, database) = (Aws::elasticmq(), Database::migrated().await);
    let url = format!(
        "sqs://order.fifo?endpoint=http://127.0.0.1:{}",
        emulator.port
    );
    let resource = Resource::new(&mut Address::parse(&url, std::iter::empty()).unwrap()).unwrap();
    let client = aws_sdk_sqs::Client::new(&resource.settings.load().await.unwrap());
    let measure = async |side| {
        let created = client
            .create_queue()
            .queue_name("order.fifo")
            .attributes(QueueAttributeName::FifoQueue, "true");
        let queue = created.send().await.unwrap().queue_url.unwrap();
        let seconds = if side == 0 {
            database.fill(EVENTS, "n").await;
            database.drain(&url, "poll").await.0
        } else {
            let started = Instant::now();
            let send = async |_| {
                let request = client
                    .send_message_batch()
                    .queue_url(&queue)
                    .set_entries(Some((0..BATCH).map(entry).collect()));
                assert_eq!(request.send().await.unwrap().successful.len(), BATCH);
            };
            futures_util::stream::iter((0..EVENTS).step_by(BATCH))
                .for_each_concurrent(32, send)
                .await;
            started.elapsed().as_secs_f64()
        };
        client.delete_queue().queue_url(queue).send().await.unwrap();
        f64::from(EVENTS) / seconds
    };
    let [relay, client] = rounds(3, measure).await;
    vec![Figure::ratio(
        "Draining to SQS on ElasticMQ, against its client from memory",
        relay,
        client,
        0.5,
    )]
}
