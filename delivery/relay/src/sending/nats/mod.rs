//! NATS JetStream. An event is confirmed once a stream has stored it, and keeps it.

mod batches;
mod headers;
mod streams;

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::context::{ContextBuilder, PublishError, PublishErrorKind};
use async_nats::jetstream::publish::PublishAck;
use async_nats::jetstream::{self, Context, ErrorCode};
use futures_util::future::BoxFuture;
use outbox_broker::address::Address;
use outbox_broker::error::{AddressError, ConnectError};
use outbox_broker::link::Link;
use outbox_broker::nats::Connector;

use self::batches::Batches;
use self::headers::{Id, headers};
use self::streams::{Obstacle, Retention, Streams};
use super::transport::{SHORTEST_RUN, Sending, Transport};
use crate::message::Message;
use outbox_broker::sink::Failure;

pub(super) struct Nats {
    connector: Connector,
    timeout: Duration,
    link: Link<Context>,
    batches: Batches,
    /// `None` if the user vouches for them.
    streams: Option<Streams>,
}

impl Nats {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let streams = match address.options.remove("inspect_streams").as_deref() {
            None | Some("true") => Some(Streams::default()),
            Some("false") => None,
            Some(_) => return Err(address.error("needs `true` or `false` for `inspect_streams`")),
        };
        Ok(Self {
            streams,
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

    async fn retention(
        &self,
        context: &Arc<Context>,
        message: &Message,
    ) -> Result<Retention, Failure> {
        let Some(streams) = &self.streams else {
            return Ok(Retention::Always);
        };
        match streams
            .retention(&context.client(), &message.topic(), self.timeout)
            .await
        {
            Ok(retention) => Ok(retention),
            Err(Obstacle::Refused(failure)) => Err(failure),
            Err(Obstacle::Silent(failure)) => {
                self.link.reset(context).await;
                Err(failure)
            }
        }
    }

    async fn publish_run(&self, run: &[Message]) -> Result<usize, Failure> {
        let context = self.context().await?;
        if run.len() >= SHORTEST_RUN
            && self.retention(&context, &run[0]).await? != Retention::NoStream
            && self
                .batches
                .store(&context.client(), run, self.timeout)
                .await
        {
            return Ok(run.len());
        }
        self.publish(&run[0]).await.map(|()| 1)
    }

    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let context = self.context().await?;
        let retention = self.retention(&context, message).await?;
        let ack = self.store(&context, message, retention).await?;
        let Some(streams) = self
            .streams
            .as_ref()
            .filter(|_| retention == Retention::NoStream)
        else {
            return Ok(());
        };
        // A stream that could not be found has answered, so the event counts only once that one is inspected.
        streams.set_domain(&message.topic(), ack.domain).await;
        match self.retention(&context, message).await? {
            Retention::Always => Ok(()),
            Retention::ByInterest => self
                .store(&context, message, Retention::ByInterest)
                .await
                .map(drop),
            Retention::NoStream => Err(Failure::outage(format_args!(
                "cannot inspect the stream {}, which may be another account's: set the option `inspect_streams=false` if \
                 it has no interest retention",
                ack.stream
            ))),
        }
    }

    async fn store(
        &self,
        context: &Arc<Context>,
        message: &Message,
        retention: Retention,
    ) -> Result<PublishAck, Failure> {
        let mut outcome = store(context, message, Id::Given).await;
        let may_be_dropped =
            retention == Retention::ByInterest && outcome.as_ref().is_ok_and(|ack| ack.duplicate);
        if is_undecided(&outcome) || may_be_dropped {
            outcome = store(context, message, Id::LeftOut).await;
        }
        let error = match outcome {
            Ok(ack) if ack.sequence == 0 => {
                return Err(Failure::outage(
                    "the stream has answered without storing the event",
                ));
            }
            Ok(ack) => return Ok(ack),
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
                self.link.reset(context).await;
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

    fn cluster(&self) -> BoxFuture<'_, Option<String>> {
        Box::pin(async {
            let server = self.context().await.ok()?.client().server_info();
            Some(server.cluster.unwrap_or(server.server_id))
        })
    }
}

async fn store(context: &Context, message: &Message, id: Id) -> Result<PublishAck, PublishError> {
    let (headers, payload) = (headers(message, id), message.0.payload.clone());
    context
        .publish_with_headers(message.topic(), headers, payload)
        .await?
        .await
}

/// A replicated stream notes an id before it stores the message, and keeps the note if it then refuses. For the whole
/// window it calls that id a duplicate of sequence 0, or from 2.11 on a conflict. So the event must go without its id.
fn is_undecided(outcome: &Result<PublishAck, PublishError>) -> bool {
    match outcome {
        Ok(ack) => ack.sequence == 0,
        Err(error) => refusal(error).is_some_and(|found| {
            found.error_code() == ErrorCode::STREAM_DUPLICATE_MESSAGE_CONFLICT
        }),
    }
}

fn refusal(error: &PublishError) -> Option<&jetstream::Error> {
    error.source()?.downcast_ref()
}
