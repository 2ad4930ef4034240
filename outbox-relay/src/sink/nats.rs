//! NATS JetStream. An event is confirmed once a stream has stored it.

use std::error::Error as _;
use std::time::Duration;

use async_nats::jetstream::context::{ContextBuilder, PublishError, PublishErrorKind};
use async_nats::jetstream::{self, Context, ErrorCode};
use async_nats::{ConnectOptions, HeaderMap, ServerAddr};

use super::link::Link;
use super::{Address, Failure, Sending, Transport, within};
use crate::{Error, Message};

pub(super) struct Nats {
    servers: Vec<ServerAddr>,
    options: ConnectOptions,
    timeout: Duration,
    link: Link<Context>,
}

impl Nats {
    pub fn new(address: &mut Address) -> Result<Self, Error> {
        let servers = address.hosts.split(',').map(str::parse).collect::<Result<_, _>>();
        let servers = servers.map_err(|error| address.error(format!("has a wrong host: {error}")))?;
        let mut options = ConnectOptions::new().name("outbox").require_tls(address.tls).max_reconnects(1);
        options = match address.login.take() {
            Some((user, Some(password))) => options.user_and_password(user, password),
            Some((token, None)) => options.token(token),
            None => options,
        };
        if let Some(path) = address.options.get("ca_file") {
            options = options.add_root_certificates(path.into());
        }
        address.file("ca_file")?;
        if let Some(credentials) = address.file("credentials_file")? {
            options = options
                .credentials(&credentials)
                .map_err(|error| address.error(format!("has wrong credentials: {error}")))?;
        }
        Ok(Self { servers, options, timeout: address.timeout()?, link: Link::new() })
    }

    async fn connect(&self) -> Result<Context, Failure> {
        let client = self.options.clone().connect(&self.servers).await.map_err(Failure::outage)?;
        Ok(ContextBuilder::new().timeout(self.timeout).max_ack_inflight(1 << 20).build(client))
    }

    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let context = self.link.get(|| within(self.timeout, self.connect())).await?;
        let mut headers = HeaderMap::new();
        // With the row's number, JetStream drops a repeated delivery and keeps a replay.
        headers.insert("Nats-Msg-Id", format!("{}:{}", message.id(), message.0.receipt.seq));
        message.headers().for_each(|(name, value)| headers.insert(&*name, &*value));
        let stored =
            async { context.publish_with_headers(message.topic(), headers, message.0.payload.clone()).await?.await };
        let Err(error) = stored.await else { return Ok(()) };
        Err(match (error.kind(), refusal(&error)) {
            (PublishErrorKind::MaxPayloadExceeded, _) => Failure::rejection(error),
            (PublishErrorKind::StreamNotFound, _) => {
                Failure::outage(format_args!("no stream takes the subject {}: create one", message.topic()))
            }
            (_, Some(refusal)) => match refusal.error_code() {
                ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM | ErrorCode::STREAM_HEADER_EXCEEDS_MAXIMUM => {
                    Failure::rejection(refusal)
                }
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
    fn send<'a>(&'a self, run: &'a [Message]) -> Sending<'a> {
        Box::pin(self.publish(&run[0]))
    }
}

fn refusal(error: &PublishError) -> Option<&jetstream::Error> {
    error.source()?.downcast_ref()
}
