//! NATS JetStream. An event is confirmed once a stream has stored it.

use std::error::Error as _;
use std::time::Duration;

use async_nats::jetstream::context::{ContextBuilder, PublishError, PublishErrorKind};
use async_nats::jetstream::{self, Context, ErrorCode};
use async_nats::{ConnectOptions, HeaderMap, ServerAddr};

use super::address::tls;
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
        let servers = address.hosts.split(',').map(str::parse).collect::<Result<Vec<_>, _>>();
        let servers = servers.map_err(|error| address.error(format!("has a wrong host: {error}")))?;
        // As in NATS's own clients, a certificate asks for TLS whatever the scheme.
        address.tls |= ["ca_file", "cert_file"].iter().any(|name| address.options.contains_key(*name));
        // The first connection's tries count too, and each host needs one.
        let mut options = ConnectOptions::new().name("outbox").require_tls(address.tls).max_reconnects(servers.len());
        options = match address.login.take() {
            Some((user, Some(password))) => options.user_and_password(user, password),
            Some((token, None)) => options.token(token),
            None => options,
        };
        let files = address.tls_files()?;
        if let Some(authorities) = files.authorities {
            options = options.add_root_certificates(authorities.path);
        }
        if let Some(identity) = files.identity {
            options = options.add_client_certificate(identity.certificate.path, identity.key.path);
        }
        if let Some(credentials) = address.file("credentials_file")? {
            options = options
                .credentials(&credentials)
                .map_err(|error| address.error(format!("has wrong credentials: {error}")))?;
        }
        Ok(Self { servers, options, timeout: address.timeout()?, link: Link::new() })
    }

    async fn connect(&self) -> Result<Context, Failure> {
        let client = self.options.clone().connect(&self.servers).await;
        let client = client.map_err(|error| Failure::outage(tls::explain(error)))?;
        Ok(ContextBuilder::new().timeout(self.timeout).max_ack_inflight(1 << 20).build(client))
    }

    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let context = self.link.get(|| within(self.timeout, self.connect())).await?;
        // With the row's number, JetStream drops a repeated delivery and keeps a replay.
        let mut outcome = store(&context, message, Some(format!("{}:{}", message.id(), message.0.receipt.seq))).await;
        if is_undecided(&outcome) {
            outcome = store(&context, message, None).await;
        }
        let error = match outcome {
            Ok(0) => return Err(Failure::outage("the stream has answered without storing the event")),
            Ok(_) => return Ok(()),
            Err(error) => error,
        };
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

/// Gives the message's sequence in its stream.
async fn store(context: &Context, message: &Message, id: Option<String>) -> Result<u64, PublishError> {
    let mut headers = HeaderMap::new();
    if let Some(id) = id {
        headers.insert("Nats-Msg-Id", id);
    }
    message.headers().for_each(|(name, value)| headers.insert(&*name, &*value));
    Ok(context.publish_with_headers(message.topic(), headers, message.0.payload.clone()).await?.await?.sequence)
}

/// A replicated stream notes an id before it stores the message, and keeps the note if it then refuses. For the whole
/// window it calls that id a duplicate of sequence 0, or from 2.11 on a conflict. So the event must go without its id.
fn is_undecided(outcome: &Result<u64, PublishError>) -> bool {
    match outcome {
        Ok(sequence) => *sequence == 0,
        Err(error) => {
            refusal(error).is_some_and(|found| found.error_code() == ErrorCode::STREAM_DUPLICATE_MESSAGE_CONFLICT)
        }
    }
}

fn refusal(error: &PublishError) -> Option<&jetstream::Error> {
    error.source()?.downcast_ref()
}
