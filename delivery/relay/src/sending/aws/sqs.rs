//! A batch to a queue.

use aws_sdk_sqs::error::{BuildError, ProvideErrorMetadata};
use aws_sdk_sqs::types::{MessageAttributeValue, SendMessageBatchRequestEntry};
use outbox_broker::aws::{Resource, describe};
use outbox_broker::error::ConnectError;
use outbox_broker::sink::Failure;
pub(in crate::sending) use outbox_broker::sqs::Queue;

use super::entry::Entry;
use super::{Answer, Target, failure};

impl Target for Queue {
    async fn find(resource: &Resource, name: &str) -> Result<Self, ConnectError> {
        Self::find(resource, name).await
    }

    async fn send(&self, entries: &[Entry]) -> Result<Answer, Failure> {
        let entries: Result<_, _> = entries.iter().enumerate().map(request_entry).collect();
        let request = self
            .client
            .send_message_batch()
            .queue_url(&self.url)
            .set_entries(Some(entries.map_err(Failure::outage)?));
        let answer = request.send().await.map_err(|error| match error.code() {
            Some(code) => failure(code, error.message()),
            None => Failure::outage(describe(&error)),
        })?;
        let failed = answer.failed.into_iter().map(|entry| {
            (
                entry.id,
                Err(failure(&entry.code, entry.message.as_deref())),
            )
        });
        Ok(answer
            .successful
            .into_iter()
            .map(|entry| (entry.id, Ok(())))
            .chain(failed)
            .collect())
    }
}

fn request_entry(
    (index, entry): (usize, &Entry),
) -> Result<SendMessageBatchRequestEntry, BuildError> {
    let mut request = SendMessageBatchRequestEntry::builder()
        .id(index.to_string())
        .message_body(&entry.body)
        .set_message_group_id(entry.group.clone())
        .set_message_deduplication_id(entry.deduplication_id.clone());
    for (name, value) in &entry.attributes {
        request = request.message_attributes(
            name,
            MessageAttributeValue::builder()
                .data_type("String")
                .string_value(value)
                .build()?,
        );
    }
    request.build()
}
