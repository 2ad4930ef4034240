//! A batch to a topic.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use aws_sdk_sns::Client;
use aws_sdk_sns::error::{BuildError, ProvideErrorMetadata};
use aws_sdk_sns::types::{MessageAttributeValue, PublishBatchRequestEntry};
use outbox_broker::aws::{Resource, describe};
use outbox_broker::error::ConnectError;
use outbox_broker::sink::Failure;

use super::entry::Entry;
use super::{Answer, Target, failure};

/// How long a topic that had a subscription is taken to have one.
const TRUSTED_FOR: Duration = Duration::from_secs(10);

pub(in crate::sending) struct Topic {
    client: Client,
    arn: String,
    subscribed_until: Mutex<Instant>,
}

impl Target for Topic {
    async fn find(resource: &Resource, name: &str) -> Result<Self, ConnectError> {
        let config = resource.settings.load().await?;
        let client = Client::new(&config);
        let arn = match resource.account.as_ref().zip(config.region()) {
            Some((account, region)) => format!(
                "arn:{}:sns:{region}:{account}:{name}",
                partition(region.as_ref())
            ),
            None => look_up(&client, name).await?,
        };
        Ok(Self {
            client,
            arn,
            subscribed_until: Mutex::new(Instant::now()),
        })
    }

    async fn send(&self, entries: &[Entry]) -> Result<Answer, Failure> {
        self.require_subscription().await?;
        let entries: Result<_, _> = entries.iter().enumerate().map(request_entry).collect();
        let request = self
            .client
            .publish_batch()
            .topic_arn(&self.arn)
            .set_publish_batch_request_entries(Some(entries.map_err(Failure::outage)?));
        let answer = request.send().await.map_err(|error| match error.code() {
            Some(code) => failure(code, error.message()),
            None => Failure::outage(describe(&error)),
        })?;
        let failed = answer.failed().iter().map(|entry| {
            (
                entry.id.clone(),
                Err(failure(&entry.code, entry.message.as_deref())),
            )
        });
        Ok(answer
            .successful()
            .iter()
            .filter_map(|entry| Some((entry.id.clone()?, Ok(()))))
            .chain(failed)
            .collect())
    }
}

impl Topic {
    /// SNS confirms an event that nobody has subscribed to, and drops it.
    async fn require_subscription(&self) -> Result<(), Failure> {
        let subscribed_until = || {
            self.subscribed_until
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        {
            // One request asks again shortly before the time is up, so that the others need not.
            let (mut until, now) = (subscribed_until(), Instant::now());
            match until.checked_duration_since(now) {
                Some(left) if left > TRUSTED_FOR / 5 => return Ok(()),
                Some(_) => *until = now + TRUSTED_FOR / 2,
                None => {}
            }
        }
        let listed = self
            .client
            .list_subscriptions_by_topic()
            .topic_arn(&self.arn)
            .send()
            .await;
        let has_one = listed.as_ref().is_ok_and(|listed| {
            listed.subscriptions().iter().any(|one| {
                one.subscription_arn()
                    .is_some_and(|arn| arn.starts_with("arn:"))
            })
        });
        *subscribed_until() = Instant::now() + if has_one { TRUSTED_FOR } else { Duration::ZERO };
        match listed {
            Ok(_) if has_one => Ok(()),
            Ok(_) => Err(Failure::outage(
                "the topic has no confirmed subscription, so SNS would drop the event: subscribe to it",
            )),
            Err(error) => Err(Failure::outage(format_args!(
                "cannot list the topic's subscriptions: {}",
                describe(&error)
            ))),
        }
    }
}

/// SNS has no call that gives a topic by its name, but for the one that creates it.
async fn look_up(client: &Client, name: &str) -> Result<String, ConnectError> {
    let mut topics = client.list_topics().into_paginator().items().send();
    while let Some(topic) = topics.next().await {
        let topic = topic.map_err(|error| {
            ConnectError::new(format_args!(
                "cannot list the topics, which the option `account` would spare: {}",
                describe(&error)
            ))
        })?;
        if let Some(arn) = topic
            .topic_arn
            .filter(|arn| arn.rsplit(':').next() == Some(name))
        {
            return Ok(arn);
        }
    }
    Err(ConnectError::new(format_args!(
        "the topic {name} does not exist: create it, or check the region and `account`"
    )))
}

fn partition(region: &str) -> &'static str {
    let known = [
        ("cn-", "aws-cn"),
        ("us-gov-", "aws-us-gov"),
        ("eusc-", "aws-eusc"),
    ];
    known
        .into_iter()
        .find(|(start, _)| region.starts_with(start))
        .map_or("aws", |(_, partition)| partition)
}

fn request_entry((index, entry): (usize, &Entry)) -> Result<PublishBatchRequestEntry, BuildError> {
    let mut request = PublishBatchRequestEntry::builder()
        .id(index.to_string())
        .message(&entry.body)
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
