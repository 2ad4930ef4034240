//! Connects to NATS.

use std::time::Duration;

use async_nats::{Client, ConnectOptions, ServerAddr};

use crate::address::Address;
use crate::error::{AddressError, ConnectError};
use crate::tls::explain;

pub struct Connector {
    servers: Vec<ServerAddr>,
    options: ConnectOptions,
}

impl Connector {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let servers = address
            .hosts
            .split(',')
            .map(str::parse)
            .collect::<Result<Vec<_>, _>>();
        let servers =
            servers.map_err(|error| address.error(format!("has a wrong host: {error}")))?;
        // As in NATS's own clients, a certificate asks for TLS whatever the scheme.
        address.tls |= ["ca_file", "cert_file"]
            .iter()
            .any(|name| address.options.contains_key(*name));
        // The first connection's tries count too, and each host needs one.
        let mut options = ConnectOptions::new()
            .name("outbox")
            .require_tls(address.tls)
            .max_reconnects(servers.len());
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
        Ok(Self { servers, options })
    }

    /// `limit` is for all hosts together.
    pub async fn connect(&self, limit: Duration) -> Result<Client, ConnectError> {
        let outcome =
            tokio::time::timeout(limit, self.options.clone().connect(&self.servers)).await;
        outcome
            .map_err(|_| ConnectError::timeout(limit))?
            .map_err(|error| ConnectError::new(explain(error)))
    }
}

/// Whether a filter takes a subject. `*` stands for one token, and `>` for all that follow.
pub fn matches(filter: &str, subject: &str) -> bool {
    let mut tokens = subject.split('.');
    for wanted in filter.split('.') {
        match (wanted, tokens.next()) {
            (">", Some(_)) => return true,
            (wanted, Some(token)) if wanted == "*" || wanted == token => {}
            _ => return false,
        }
    }
    tokens.next().is_none()
}
