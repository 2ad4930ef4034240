//! SQS and SNS. An event is confirmed once the answer to its batch lists it as successful.
//!
//! A batch can fail in part, and AWS goes on with its later entries. So a key has one event in flight, and a batch holds
//! events of different keys.

mod entry;
#[cfg(feature = "sns")]
pub(super) mod sns;
#[cfg(feature = "sqs")]
pub(super) mod sqs;

use std::collections::HashMap;
use std::sync::Arc;

use outbox_broker::address::Address;
use outbox_broker::aws::{BATCH, Resource, refusal};
use outbox_broker::error::{AddressError, ConnectError};
use outbox_broker::link::Link;
use outbox_broker::sink::{Failure, Verdict};

use self::entry::Entry;
use super::batch::{Batcher, Batches, Reply, outcome};
use super::transport::{Sending, Transport};
use crate::message::Message;

/// What SNS takes in one request by default. SQS takes 1 MiB, and a larger event goes alone.
const BATCH_BYTES: usize = 256 * 1024;

/// One queue or topic.
pub(super) trait Target: Send + Sync + Sized + 'static {
    fn find(
        resource: &Resource,
        name: &str,
    ) -> impl Future<Output = Result<Self, ConnectError>> + Send;

    /// Each entry's id in the request is its index.
    fn send(&self, entries: &[Entry]) -> impl Future<Output = Result<Answer, Failure>> + Send;
}

/// What came of each entry that an answer lists, by its id.
type Answer = HashMap<String, Result<(), Failure>>;

pub(super) struct Aws<T> {
    resource: Arc<Resource>,
    batcher: Batcher<Message>,
    _target: std::marker::PhantomData<T>,
}

impl<T: Target> Aws<T> {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        Ok(Self {
            resource: Arc::new(Resource::new(address)?),
            batcher: Batcher::new(),
            _target: std::marker::PhantomData,
        })
    }
}

impl<T: Target> Transport for Aws<T> {
    fn send<'a>(&'a self, message: &'a Message) -> Sending<'a> {
        let serve = |batches| serve::<T>(Arc::clone(&self.resource), batches);
        Box::pin(outcome(self.batcher.send(message.clone(), serve)))
    }
}

/// Cuts what has gathered into requests, which run side by side.
async fn serve<T: Target>(resource: Arc<Resource>, mut batches: Batches<Message>) {
    let mut links = HashMap::<String, Arc<Link<T>>>::new();
    while let Some(gathered) = batches.next().await {
        let mut requests = HashMap::<_, Vec<(Vec<Entry>, Vec<Reply>)>>::new();
        for (message, reply) in gathered {
            let entry = Entry::new(&message, resource.is_fifo);
            let own = requests
                .entry(resource.name.replace("{aggregate}", message.aggregate()))
                .or_default();
            let has_room = |entries: &[Entry]| {
                entries.len() < BATCH
                    && entries
                        .iter()
                        .chain([&entry])
                        .map(Entry::bytes)
                        .sum::<usize>()
                        <= BATCH_BYTES
            };
            match own.last_mut().filter(|(entries, _)| has_room(entries)) {
                Some((entries, replies)) => {
                    entries.push(entry);
                    replies.push(reply);
                }
                None => own.push((vec![entry], vec![reply])),
            }
        }
        for (name, own) in requests {
            for (entries, replies) in own {
                let (link, resource, name) = (
                    Arc::clone(links.entry(name.clone()).or_default()),
                    Arc::clone(&resource),
                    name.clone(),
                );
                tokio::spawn(async move {
                    let outcomes = match link.get(|| T::find(&resource, &name)).await {
                        Ok(target) => publish(&*target, &entries).await,
                        Err(error) => vec![Err(Failure::outage(error)); entries.len()],
                    };
                    replies
                        .into_iter()
                        .zip(outcomes)
                        .for_each(|(reply, outcome)| drop(reply.send(outcome)));
                });
            }
        }
    }
}

async fn publish(target: &impl Target, entries: &[Entry]) -> Vec<Result<(), Failure>> {
    let unlisted = || Err(Failure::outage("the answer says nothing of the event"));
    match target.send(entries).await {
        Ok(mut answer) => (0..entries.len())
            .map(|index| answer.remove(&index.to_string()).unwrap_or_else(unlisted))
            .collect(),
        // A whole batch is refused for one entry, so only an entry that fails alone is rejected.
        Err(failure) if failure.verdict == Verdict::Rejection && entries.len() > 1 => {
            let alone = entries.chunks(1).map(async |entry| {
                target
                    .send(entry)
                    .await?
                    .remove("0")
                    .unwrap_or_else(unlisted)
            });
            futures_util::future::join_all(alone.collect::<Vec<_>>()).await
        }
        Err(failure) => vec![Err(failure); entries.len()],
    }
}

/// Only an event's size or contents are a rejection. AWS has the same codes for mistakes that would park every event.
fn failure(code: &str, message: Option<&str>) -> Failure {
    let text = [code, message.unwrap_or_default()]
        .join(" ")
        .to_ascii_lowercase();
    let is_too_long = [
        "message too long",
        "messagetoolong",
        "must be shorter than",
        "cannot be longer than",
    ]
    .iter()
    .any(|words| text.contains(words));
    if is_too_long
        || ["BatchRequestTooLong", "InvalidMessageContents"]
            .iter()
            .any(|end| code.ends_with(end))
    {
        Failure::rejection(refusal(code, message))
    } else {
        Failure::outage(refusal(code, message))
    }
}
