//! A webhook: one POST for each event, confirmed by any 2xx status.

mod pause;

use std::error::Error as _;
use std::time::Duration;

use outbox_broker::address::Address;
use outbox_broker::error::{AddressError, printable};
use outbox_broker::signature::{self, Signed, Signer};
use outbox_broker::tls::{TlsFiles, explain};
use outbox_runtime::__private::HEADER_NAMES;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Identity, Url, redirect};
use tokio::sync::Semaphore;

use self::pause::Pause;
use super::transport::{Sending, Transport};
use crate::message::Message;
use outbox_broker::sink::Failure;

/// The most requests at once, unless one aggregate is allowed more.
const CONNECTIONS: usize = 256;

pub(super) struct Webhook {
    client: Client,
    url: Url,
    headers: HeaderMap,
    signer: Option<Signer>,
    pause: Pause,
    /// All aggregates and tenants share them.
    connections: Semaphore,
}

impl Webhook {
    pub fn new(address: &mut Address, concurrency: Option<usize>) -> Result<Self, AddressError> {
        let url = address
            .url
            .parse()
            .map_err(|error| address.error(format!("is not a URL: {error}")))?;
        let mut headers = HeaderMap::new();
        let given: Vec<_> = address
            .options
            .extract_if(.., |name, _| name.starts_with("header."))
            .collect();
        for (option, value) in given {
            let (Ok(name), Ok(mut value)) = (
                option["header.".len()..].parse::<HeaderName>(),
                value.parse::<HeaderValue>(),
            ) else {
                return Err(address.error(format!(
                    "has an option `{}` that is not a valid header",
                    printable(&option)
                )));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let signer = address
            .options
            .remove("signing_secret")
            .map(|secrets| Signer::new(&secrets));
        let signer = signer
            .transpose()
            .map_err(|problem| address.error(format!("has a wrong `signing_secret`: {problem}")))?;
        if let Some(name) = signature::HEADERS
            .iter()
            .find(|name| signer.is_some() && headers.contains_key(**name))
        {
            return Err(address.error(format!(
                "has `header.{name}`, which `signing_secret` sets: remove one"
            )));
        }
        let client = client(address.tls, address.tls_files()?, address.timeout()?);
        let client = client
            .map_err(|error| address.error(format!("cannot be set up: {}", describe(error))))?;
        Ok(Self {
            client,
            url,
            headers,
            signer,
            pause: Pause::default(),
            connections: Semaphore::new(
                concurrency
                    .unwrap_or(0)
                    .clamp(CONNECTIONS, Semaphore::MAX_PERMITS),
            ),
        })
    }

    async fn post(&self, message: &Message) -> Result<(), Failure> {
        let _connection = self.connections.acquire().await;
        self.pause.check()?;
        let mut request = self
            .client
            .post(self.url.clone())
            .body(message.0.payload.clone());
        for (name, value) in message
            .headers()
            .filter(|(name, _)| !self.is_a_credential(name))
        {
            request = request.header(&*name, value.as_bytes());
        }
        // So the receiver can tell them from the credentials that the relay or a proxy adds.
        let is_own = |name: &&str| !self.is_a_credential(name) && !self.headers.contains_key(*name);
        let own: Vec<_> = message
            .0
            .headers
            .keys()
            .map(String::as_str)
            .filter(is_own)
            .collect();
        // A proxy may drop an empty header.
        request = request.header(
            ["ce-", HEADER_NAMES].concat(),
            [&["content-type"], &own[..]].concat().join(","),
        );
        if let Some(signer) = &self.signer {
            let (id, version) = (message.id().to_string(), message.version().to_string());
            let source = &message.0.naming.source;
            let signed = Signed {
                id: &id,
                attributes: [
                    message.event_type(),
                    &version,
                    message.aggregate(),
                    message.key(),
                    source,
                ],
                body: message.payload(),
            };
            let values = signer.sign(&signed, signature::unix_time());
            for (name, value) in signature::HEADERS.into_iter().zip(values) {
                request = request.header(name, value);
            }
        }
        let sent = request.headers(self.headers.clone()).send().await;
        let mut response = sent.map_err(|error| Failure::outage(describe(error)))?;
        let status = response.status();
        self.pause.heed(status, response.headers())?;
        // Reading a short body to its end lets the connection be used again.
        let mut body = Vec::new();
        while body.len() < 4096
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        match status.as_u16() {
            200..300 => Ok(()),
            400 | 413 | 414 | 415 | 422 | 431 => Err(Failure::rejection(format_args!(
                "HTTP {status}: {}",
                String::from_utf8_lossy(&body)
            ))),
            _ => Err(Failure::outage(format_args!("HTTP {status}"))),
        }
    }

    /// The relay's own credentials come before an event's header of the same name.
    fn is_a_credential(&self, header: &str) -> bool {
        let is = |name: &str| header.eq_ignore_ascii_case(name);
        (is("authorization") && !self.url.username().is_empty())
            || (self.signer.is_some() && signature::HEADERS.into_iter().any(is))
    }
}

impl Transport for Webhook {
    fn send<'a>(&'a self, message: &'a Message) -> Sending<'a> {
        Box::pin(self.post(message))
    }
}

fn client(tls: bool, files: TlsFiles, timeout: Duration) -> reqwest::Result<Client> {
    // After a redirect a POST becomes a GET, whose success would confirm an event that nobody has received.
    let mut client = Client::builder()
        .redirect(redirect::Policy::none())
        .timeout(timeout);
    client = client.user_agent(concat!("outbox-relay/", env!("CARGO_PKG_VERSION")));
    if let Some(identity) = files.identity {
        client = client.identity(Identity::from_pem(
            [identity.certificate.text, identity.key.text]
                .join("\n")
                .as_bytes(),
        )?);
    }
    let roots = Certificate::from_pem_bundle(
        files
            .authorities
            .map(|pem| pem.text)
            .unwrap_or_default()
            .as_bytes(),
    )?;
    if tls {
        client.tls_certs_merge(roots).build()
    } else {
        client.tls_certs_only([]).build()
    }
}

fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    match std::iter::successors(error.source(), |cause| (*cause).source()).last() {
        Some(cause) => format!("{error}: {}", explain(cause)),
        None => error.to_string(),
    }
}
