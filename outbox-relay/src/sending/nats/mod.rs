//! NATS JetStream. An event is confirmed once a stream has stored it.

mod batches;
mod headers;

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::context::{ContextBuilder, PublishError, PublishErrorKind};
use async_nats::jetstream::{self, Context, ErrorCode};
use futures_util::future::BoxFuture;
use outbox_broker::address::Address;
use outbox_broker::error::{AddressError, ConnectError};
use outbox_broker::link::Link;
use outbox_broker::nats::Connector;

use self::batches::Batches;
use self::headers::{Id, headers};
use super::failure::Failure;
use super::transport::{SHORTEST_RUN, Sending, Transport};
use crate::message::Message;

pub(super) struct Nats {
    connector: Connector,
    timeout: Duration,
    link: Link<Context>,
    batches: Batches,
}

impl Nats {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        Ok(Self {
            connector: Connector::new(address)?,
            timeout: address.timeout()?,
            link: Link::default(),
            batches: Batches::default(),
        })
    }

    async fn connect(&self) -> Result<Context, ConnectError> {
        let client = self.connector.connect(self.timeout).await?;
        Ok(ContextBuilder::new()
            .timeout(self.timeout)
            .max_ack_inflight(1 << 20)
            .build(client))
    }

    async fn context(&self) -> Result<Arc<Context>, Failure> {
        self.link
            .get(|| self.connect())
            .await
            .map_err(Failure::outage)
    }

    async fn publish_run(&self, run: &[Message]) -> Result<usize, Failure> {
        let client = self.context().await?.client();
        if run.len() >= SHORTEST_RUN && self.batches.store(&client, run, self.timeout).await {
            return Ok(run.len());
        }
        self.publish(&run[0]).await.map(|()| 1)
    }

    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let context = self.context().await?;
        let mut outcome = store(&context, message, Id::Given).await;
        if is_undecided(&outcome) {
            outcome = store(&context, message, Id::LeftOut).await;
        }
        let error = match outcome {
            Ok(0) => {
                return Err(Failure::outage(
                    "the stream has answered without storing the event",
                ));
            }
            Ok(_) => return Ok(()),
            Err(error) => error,
        };
        Err(match (error.kind(), refusal(&error)) {
            (PublishErrorKind::MaxPayloadExceeded, _) => Failure::rejection(error),
            (PublishErrorKind::StreamNotFound, _) => Failure::outage(format_args!(
                "no stream takes the subject {}: create one",
                message.topic()
            )),
            (_, Some(refusal)) => match refusal.error_code() {
                ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM
                | ErrorCode::STREAM_HEADER_EXCEEDS_MAXIMUM => Failure::rejection(refusal),
                _ => Failure::outage(refusal),
            },
            (_, None) => {
                self.link.reset(&context).await;
                Failure::outage(error)
            }
        })
    }
}

impl Transport for Nats {
    fn send<'a>(&'a self, message: &'a Message) -> Sending<'a> {
        Box::pin(self.publish(message))
    }

    fn send_run<'a>(&'a self, run: &'a [Message]) -> BoxFuture<'a, Result<usize, Failure>> {
        Box::pin(self.publish_run(run))
    }
}

/// Gives the message's sequence in its stream.
async fn store(context: &Context, message: &Message, id: Id) -> Result<u64, PublishError> {
    Ok(context
        .publish_with_headers(
            message.topic(),
            headers(message, id),
            message.0.payload.clone(),
        )
        .await?
        .await?
        .sequence)
}

/// A replicated stream notes an id before it stores the message, and keeps the note if it then refuses. For the whole
/// window it calls that id a duplicate of sequence 0, or from 2.11 on a conflict. So the event must go without its id.
fn is_undecided(outcome: &Result<u64, PublishError>) -> bool {
    match outcome {
        Ok(sequence) => *sequence == 0,
        Err(error) => refusal(error).is_some_and(|found| {
            found.error_code() == ErrorCode::STREAM_DUPLICATE_MESSAGE_CONFLICT
        }),
    }
}

fn refusal(error: &PublishError) -> Option<&jetstream::Error> {
    error.source()?.downcast_ref()
}
