//! A webhook: one POST for each event, confirmed by any 2xx status.

use std::error::Error as _;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Url, redirect};

use super::{Address, Failure, Sending, Transport};
use crate::error::printable;
use crate::{Error, Message};

pub(super) struct Webhook {
    client: Client,
    url: Url,
    headers: HeaderMap,
}

impl Webhook {
    pub fn new(address: &mut Address) -> Result<Self, Error> {
        let url = address.url.parse().map_err(|error| address.error(format!("is not a URL: {error}")))?;
        let mut headers = HeaderMap::new();
        let given: Vec<_> = address.options.extract_if(.., |name, _| name.starts_with("header.")).collect();
        for (option, value) in given {
            let (Ok(name), Ok(mut value)) =
                (option["header.".len()..].parse::<HeaderName>(), value.parse::<HeaderValue>())
            else {
                return Err(address.error(format!("has an option `{}` that is not a valid header", printable(&option))));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let roots = Certificate::from_pem_bundle(address.file("ca_file")?.unwrap_or_default().as_bytes());
        let timeout = address.timeout()?;
        let client = roots.and_then(|roots| {
            // After a redirect a POST becomes a GET, whose success would confirm an event that nobody has received.
            let client = Client::builder().redirect(redirect::Policy::none()).timeout(timeout);
            if address.tls { client.tls_certs_merge(roots).build() } else { client.tls_certs_only([]).build() }
        });
        let client = client.map_err(|error| address.error(format!("cannot be set up: {}", describe(error))))?;
        Ok(Self { client, url, headers })
    }

    async fn post(&self, message: &Message) -> Result<(), Failure> {
        let mut request = self.client.post(self.url.clone()).body(message.0.payload.clone());
        // The relay's own credentials come before an event's header of the same name.
        let has_login = !self.url.username().is_empty();
        for (name, value) in
            message.headers().filter(|(name, _)| !(has_login && name.eq_ignore_ascii_case("authorization")))
        {
            request = request.header(&*name, value.as_bytes());
        }
        let sent = request.headers(self.headers.clone()).send().await;
        let mut response = sent.map_err(|error| Failure::outage(describe(error)))?;
        let status = response.status();
        // Reading a short body to its end lets the connection be used again.
        let mut body = Vec::new();
        while body.len() < 4096
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        match status.as_u16() {
            200..300 => Ok(()),
            400 | 413 | 415 | 422 => {
                Err(Failure::rejection(format_args!("HTTP {status}: {}", String::from_utf8_lossy(&body))))
            }
            _ => Err(Failure::outage(format_args!("HTTP {status}"))),
        }
    }
}

impl Transport for Webhook {
    fn send<'a>(&'a self, run: &'a [Message]) -> Sending<'a> {
        Box::pin(self.post(&run[0]))
    }
}

fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    match std::iter::successors(error.source(), |cause| (*cause).source()).last() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}
