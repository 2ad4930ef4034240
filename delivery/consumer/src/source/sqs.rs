//! SQS. A FIFO queue gives out a group's messages in order, and no more of them while any is in flight. A message whose
//! visibility timeout runs out comes again together with those behind it, which the claims make harmless.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_sqs::config::timeout::TimeoutConfig;
use aws_sdk_sqs::types::{
    ChangeMessageVisibilityBatchRequestEntry, DeleteMessageBatchRequestEntry, QueueAttributeName,
};
use futures_util::future::select_all;
use futures_util::{StreamExt, TryStreamExt};
use outbox_broker::address::Address;
use outbox_broker::aws::{BATCH, Resource, describe};
use outbox_broker::error::{AddressError, ConnectError};
use outbox_broker::sqs::Queue;
use outbox_runtime::OwnedEnvelope;

use super::intake::Intake;
use super::reader::{Reader, Subscription};
use super::session::Session;
use crate::message::Message;

/// Each request brings at most ten messages, so several are under way.
const RECEIVERS: usize = 8;
const OTHER_REQUESTS: usize = 32;
const LONGEST_POLL_SECONDS: u8 = 20;
const LONGEST_VISIBILITY_SECONDS: u16 = 12 * 60 * 60;

pub(super) struct Sqs {
    resource: Resource,
    visibility_seconds: u16,
}

/// One instance's hold on the queue's messages.
struct Reading<'a> {
    sqs: &'a Sqs,
    queue: Queue,
    session: Session,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    received: u64,
    /// The receipt handle of each message that is not deleted yet, by its position in the session.
    handles: BTreeMap<u64, String>,
}

impl Sqs {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let seconds = address
            .number("visibility_s")?
            .unwrap_or(30)
            .try_into()
            .ok();
        let visibility_seconds = seconds.filter(|seconds| *seconds <= LONGEST_VISIBILITY_SECONDS);
        let visibility_seconds = visibility_seconds
            .ok_or_else(|| address.error("needs a number up to 43,200 for `visibility_s`"))?;
        let resource = Resource::new(address)?;
        if resource.name.contains('{') {
            return Err(
                address.error("must name one queue: write its name in place of `{aggregate}`")
            );
        }
        Ok(Self {
            resource,
            visibility_seconds,
        })
    }

    /// A redrive policy counts every restart against a message, and then lets the rest of its group overtake it.
    async fn queue(&self) -> Result<Queue, ConnectError> {
        let queue = Queue::find(&self.resource, &self.resource.name).await?;
        let request = queue
            .client
            .get_queue_attributes()
            .queue_url(&queue.url)
            .attribute_names(QueueAttributeName::RedrivePolicy);
        let found = request
            .send()
            .await
            .map_err(|error| ConnectError::new(describe(&error)))?;
        match found
            .attributes()
            .and_then(|all| all.get(&QueueAttributeName::RedrivePolicy))
        {
            Some(policy) if !policy.is_empty() => Err(ConnectError::new(
                "the queue has a redrive policy, which would move events away and break their order: remove it, since the \
                 consumer parks what fails in its own database",
            )),
            _ => Ok(queue),
        }
    }
}

#[async_trait]
impl Reader for Sqs {
    fn needs_lease(&self) -> bool {
        false
    }

    async fn prepare(&self, _: &Subscription) -> Result<(), ConnectError> {
        self.queue().await.map(drop)
    }

    async fn read(&self, _: &Subscription, intake: &Intake) -> Result<(), ConnectError> {
        let reading = Reading {
            sqs: self,
            queue: self.queue().await?,
            session: Session::default(),
            held: Mutex::default(),
        };
        intake.report(None);
        let outcome = tokio::select! {
            (outcome, ..) = select_all((0..RECEIVERS).map(|_| Box::pin(reading.receive(intake)))) => outcome,
            outcome = reading.delete_finished(intake) => outcome,
            outcome = reading.keep_hidden() => outcome,
        };
        // If this fails, the next reader waits for the timeout.
        drop(reading.hide_for(0).await);
        outcome
    }
}

impl Reading<'_> {
    async fn receive(&self, intake: &Intake) -> Result<(), ConnectError> {
        let patience =
            self.sqs.resource.settings.timeout + Duration::from_secs(LONGEST_POLL_SECONDS.into());
        loop {
            let request = self
                .queue
                .client
                .receive_message()
                .queue_url(&self.queue.url)
                .message_attribute_names("All");
            let request = request
                .set_max_number_of_messages(BATCH.try_into().ok())
                .wait_time_seconds(LONGEST_POLL_SECONDS.into())
                .visibility_timeout(self.sqs.visibility_seconds.into());
            let patient = aws_sdk_sqs::Config::builder()
                .timeout_config(TimeoutConfig::builder().operation_timeout(patience).build());
            let answer = request
                .customize()
                .config_override(patient)
                .send()
                .await
                .map_err(|error| ConnectError::new(describe(&error)))?;
            // All are kept hidden from now on, though the intake may have no room for them yet.
            let track = |received: &aws_sdk_sqs::types::Message| {
                let mut held = self.held();
                let position = held.received;
                held.received += 1;
                held.handles.insert(
                    position,
                    received.receipt_handle().unwrap_or_default().to_owned(),
                );
                (message(received), self.session.track(position))
            };
            for (message, receipt) in answer.messages().iter().map(track).collect::<Vec<_>>() {
                intake.send(message, receipt).await;
            }
        }
    }

    async fn delete_finished(&self, intake: &Intake) -> Result<(), ConnectError> {
        loop {
            let is_last = tokio::select! {
                () = self.session.until_progress() => false,
                () = intake.closed() => true,
            };
            let finished = self.session.progress().finished.into_iter();
            let handles = finished
                .filter_map(|position| self.held().handles.remove(&position))
                .collect();
            // An entry fails if its message was given out again, and then that delivery is deleted.
            in_batches(handles, |batch| async move {
                let entry = |(id, handle)| {
                    DeleteMessageBatchRequestEntry::builder()
                        .id(id)
                        .receipt_handle(handle)
                        .build()
                        .ok()
                };
                let request = self
                    .queue
                    .client
                    .delete_message_batch()
                    .queue_url(&self.queue.url);
                let answer = request
                    .set_entries(batch.into_iter().map(entry).collect())
                    .send()
                    .await;
                answer
                    .map(drop)
                    .map_err(|error| ConnectError::new(describe(&error)))
            })
            .await?;
            if is_last {
                return Ok(());
            }
        }
    }

    async fn keep_hidden(&self) -> Result<(), ConnectError> {
        loop {
            tokio::time::sleep(Duration::from_secs(self.sqs.visibility_seconds.into()) / 3).await;
            self.hide_for(self.sqs.visibility_seconds).await?;
        }
    }

    async fn hide_for(&self, seconds: u16) -> Result<(), ConnectError> {
        let handles = self.held().handles.values().cloned().collect();
        in_batches(handles, |batch| async move {
            let entry = |(id, handle)| {
                ChangeMessageVisibilityBatchRequestEntry::builder()
                    .id(id)
                    .receipt_handle(handle)
                    .visibility_timeout(seconds.into())
                    .build()
                    .ok()
            };
            let request = self
                .queue
                .client
                .change_message_visibility_batch()
                .queue_url(&self.queue.url);
            let answer = request
                .set_entries(batch.into_iter().map(entry).collect())
                .send()
                .await;
            answer
                .map(drop)
                .map_err(|error| ConnectError::new(describe(&error)))
        })
        .await
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives `request` each batch of handles, each with an id.
async fn in_batches<F: Future<Output = Result<(), ConnectError>>>(
    handles: Vec<String>,
    request: impl Fn(Vec<(String, String)>) -> F,
) -> Result<(), ConnectError> {
    let numbered = |batch: &[String]| {
        batch
            .iter()
            .enumerate()
            .map(|(id, handle)| (id.to_string(), handle.clone()))
            .collect()
    };
    let batches: Vec<_> = handles.chunks(BATCH).map(numbered).collect();
    futures_util::stream::iter(batches)
        .map(Ok)
        .try_for_each_concurrent(OTHER_REQUESTS, request)
        .await
}

fn message(received: &aws_sdk_sqs::types::Message) -> Message {
    let attributes = received.message_attributes().into_iter().flatten();
    let attributes: Vec<_> = attributes
        .filter_map(|(name, value)| Some((name, value.string_value()?)))
        .collect();
    let body = received.body().unwrap_or_default().as_bytes();
    match OwnedEnvelope::from_sqs(attributes.iter().copied(), body) {
        Ok(envelope) => envelope.as_envelope().into(),
        Err(_) => Message::new(&attributes, body).at(received.message_id().unwrap_or_default()),
    }
}
