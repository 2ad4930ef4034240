//! Connects to the first of a broker's hosts that answers, and follows whether it blocks publishers.

use std::pin::pin;
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{AsyncReadExt, AsyncWriteExt, StreamExt};
use lapin::tcp::{AMQPUriTcpExt, RustlsConnector, RustlsConnectorConfig};
use lapin::types::ShortString;
use lapin::uri::{AMQPQueryString, AMQPUri, SASLMechanism};
use lapin::{ConnectionProperties, Event};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio::sync::watch;

use crate::address::Address;
use crate::error::{AddressError, ConnectError};
use crate::tls::{Pem, TlsFiles, explain};

/// What RabbitMQ's URIs call the options that every address has.
const ALIASES: [(&str, &str); 3] = [
    ("cacertfile", "ca_file"),
    ("certfile", "cert_file"),
    ("keyfile", "key_file"),
];

pub struct Connector {
    /// Each is `host:port`, and a URI without TLS, which is added here.
    hosts: Vec<(String, AMQPUri)>,
    /// The host that answered last is tried first.
    preferred: AtomicUsize,
    tls: Option<Tls>,
    timeout: Duration,
}

pub struct Connection {
    pub amqp: lapin::Connection,
    /// The broker's reason, while it blocks publishers.
    alarm: watch::Receiver<Option<String>>,
}

#[derive(Clone)]
struct Tls {
    connector: RustlsConnector,
    server_name: Option<String>,
}

/// Takes the option that names where events are published.
pub fn exchange(address: &mut Address) -> Result<ShortString, AddressError> {
    let exchange = address
        .options
        .remove("exchange")
        .unwrap_or_else(|| "amq.topic".to_owned());
    ShortString::try_new(exchange).map_err(|_| address.error("has an exchange name past 255 bytes"))
}

impl Connector {
    /// `timeout` is for each host, unless the address has its own.
    pub fn new(address: &mut Address, timeout: Duration) -> Result<Self, AddressError> {
        let timeout = address
            .number("connection_timeout")?
            .map_or(timeout, |ms| Duration::from_millis(ms as u64));
        let query = tuning(address)?;
        let tls = Tls::new(address)?;
        let host = |host: &str| {
            // The parser's own message may quote the URL.
            let mut uri: AMQPUri = format!(
                "amqp{}://{host}/{}",
                if address.tls { "s" } else { "" },
                address.path
            )
            .parse()
            .map_err(|_| address.error("is not `amqp://user:password@host:port/vhost`"))?;
            (uri.scheme, uri.query) = (lapin::uri::AMQPScheme::AMQP, query.clone());
            if uri.vhost.is_empty() {
                "/".clone_into(&mut uri.vhost);
            }
            if let Some((user, password)) = address.login.clone() {
                let login = &mut uri.authority.userinfo;
                login.username = user;
                login.password = password.unwrap_or_else(|| login.password.clone());
            }
            Ok((host.to_owned(), uri))
        };
        let hosts = address
            .hosts
            .split(',')
            .map(host)
            .collect::<Result<_, AddressError>>()?;
        Ok(Self {
            hosts,
            preferred: AtomicUsize::new(0),
            tls,
            timeout,
        })
    }

    pub async fn connect(&self) -> Result<Connection, ConnectError> {
        self.on_any_host(|uri| self.connect_to(uri))
            .await
            .map(Connection::new)
    }

    /// What the broker's greeting calls its cluster. lapin does not keep that, so this takes a connection of its own.
    pub async fn cluster_name(&self) -> Result<String, ConnectError> {
        self.on_any_host(|uri| async { self.greeting(uri).await.map_err(ConnectError::new) })
            .await
    }

    async fn greeting(&self, uri: &AMQPUri) -> lapin::Result<String> {
        let mut stream = uri
            .connect_async(&lapin::runtime::default_runtime()?)
            .await?;
        if let Some(tls) = &self.tls {
            stream = stream.into_rustls(&tls.connector, tls.name(uri)).await?;
        }
        stream.write_all(b"AMQP\0\0\x09\x01").await?;
        stream.flush().await?;
        // A frame's type, channel and length, and then its class, its method and the protocol's version.
        let mut head = [0; 13];
        stream.read_exact(&mut head).await?;
        let length = u32::from_be_bytes([head[3], head[4], head[5], head[6]]);
        let mut body = vec![0; length.clamp(6, 1 << 16) as usize - 6];
        stream.read_exact(&mut body).await?;
        let properties = lapin::types::parsing::parse_field_table(&body[..]).ok();
        let name = properties.and_then(|(_, table)| {
            Some(
                table
                    .inner()
                    .get("cluster_name")?
                    .as_long_string()?
                    .to_string(),
            )
        });
        Ok(name.unwrap_or_default())
    }

    async fn on_any_host<'a, T, F: Future<Output = Result<T, ConnectError>>>(
        &'a self,
        attempt: impl Fn(&'a AMQPUri) -> F,
    ) -> Result<T, ConnectError> {
        let (first, mut failures) = (self.preferred.load(Ordering::Relaxed), Vec::new());
        for (index, (host, uri)) in self
            .hosts
            .iter()
            .enumerate()
            .cycle()
            .skip(first)
            .take(self.hosts.len())
        {
            let outcome = tokio::time::timeout(self.timeout, attempt(uri)).await;
            match outcome.unwrap_or_else(|_| Err(ConnectError::timeout(self.timeout))) {
                Ok(answer) => {
                    self.preferred.store(index, Ordering::Relaxed);
                    return Ok(answer);
                }
                Err(failure) => failures.push(format!("{host}: {failure}")),
            }
        }
        Err(ConnectError::new(format_args!(
            "cannot connect to {}",
            failures.join("; nor to ")
        )))
    }

    async fn connect_to(&self, uri: &AMQPUri) -> Result<lapin::Connection, ConnectError> {
        let (tls, runtime) = (
            self.tls.clone(),
            lapin::runtime::default_runtime().map_err(ConnectError::new)?,
        );
        let connecting = lapin::Connection::connector(
            uri.clone(),
            runtime,
            async move |uri, runtime| {
                let stream = uri.connect_async(&runtime).await?;
                match &tls {
                    Some(tls) => Ok(stream.into_rustls(&tls.connector, tls.name(&uri)).await?),
                    None => Ok(stream),
                }
            },
            ConnectionProperties::default().with_connection_name("outbox".into()),
        );
        connecting
            .await
            .map_err(|error| ConnectError::new(explain(error)))
    }
}

impl Connection {
    fn new(amqp: lapin::Connection) -> Self {
        let ((sender, alarm), events) = (watch::channel(None), amqp.events_listener());
        tokio::spawn(async move {
            let mut events = pin!(events.take_until(sender.closed()));
            while let Some(event) = events.next().await {
                match event {
                    Event::ConnectionBlocked(reason) => drop(sender.send_replace(Some(reason))),
                    Event::ConnectionUnblocked => drop(sender.send_replace(None)),
                    _ => {}
                }
            }
        });
        Self { amqp, alarm }
    }

    /// Why the broker reads nothing from this connection, if that is so.
    pub fn alarm(&self) -> Option<String> {
        self.alarm
            .borrow()
            .clone()
            .filter(|_| self.amqp.status().connected())
    }

    pub async fn until_blocked(&self) -> String {
        let reason = self
            .alarm
            .clone()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|reason| reason.clone());
        match reason {
            Some(reason) => reason,
            None => std::future::pending().await,
        }
    }

    /// Gives up on `work` after `limit` without an alarm. During one, heartbeats tell whether the broker is there.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut alarm) = (pin!(work), self.alarm.clone());
        loop {
            tokio::select! {
                biased;
                outcome = &mut work => return Some(outcome),
                Ok(()) = alarm.changed() => {}
                () = tokio::time::sleep(limit) => drop(self.alarm()?),
            }
        }
    }
}

impl Tls {
    fn name<'a>(&'a self, uri: &'a AMQPUri) -> &'a str {
        self.server_name.as_ref().unwrap_or(&uri.authority.host)
    }

    fn new(address: &mut Address) -> Result<Option<Self>, AddressError> {
        address.refuse_without_tls(&[
            "cacertfile",
            "certfile",
            "keyfile",
            "verify",
            "server_name_indication",
        ])?;
        // RabbitMQ's client trusts that file alone, whereas `ca_file` adds to the system's authorities.
        let trusts_the_system = !address.options.contains_key("cacertfile");
        for (alias, name) in ALIASES {
            if let Some(path) = address.options.remove(alias)
                && address.options.insert(name.to_owned(), path).is_some()
            {
                return Err(address.error(format!("has both `{alias}` and `{name}`: give one")));
            }
        }
        if address
            .options
            .remove("verify")
            .is_some_and(|verify| verify != "verify_peer")
        {
            return Err(address.error(
                "takes only `verify_peer` for `verify`, since it always checks the certificate: give a `ca_file`",
            ));
        }
        let server_name = address.options.remove("server_name_indication");
        if server_name
            .as_deref()
            .is_some_and(|name| name == "disable" || ServerName::try_from(name).is_err())
        {
            return Err(address
                .error("needs the name in the broker's certificate for `server_name_indication`"));
        }
        let files = address.tls_files()?;
        if !address.tls {
            return Ok(None);
        }
        let connector = tls_connector(&files, trusts_the_system);
        let connector =
            connector.map_err(|error| address.error(format!("cannot set up TLS: {error}")))?;
        Ok(Some(Self {
            connector,
            server_name,
        }))
    }
}

fn tls_connector(
    files: &TlsFiles,
    trusts_the_system: bool,
) -> Result<RustlsConnector, Box<dyn std::error::Error>> {
    let certificates = |pem: &Pem| {
        CertificateDer::pem_slice_iter(pem.text.as_bytes()).collect::<Result<Vec<_>, _>>()
    };
    // A small image may have no authorities of its own. If that leaves none at all, building the connector fails.
    let system = trusts_the_system.then(RustlsConnectorConfig::new_with_native_certs);
    let mut config = system.and_then(Result::ok).unwrap_or_default();
    if let Some(authorities) = &files.authorities {
        config.add_parsable_certificates(certificates(authorities)?);
    }
    let Some(identity) = &files.identity else {
        return Ok(config.connector_with_no_client_auth()?);
    };
    let key = PrivateKeyDer::from_pem_slice(identity.key.text.as_bytes())?;
    Ok(config.connector_with_single_cert(certificates(&identity.certificate)?, key)?)
}

/// The options that the client and the broker negotiate.
fn tuning(address: &mut Address) -> Result<AMQPQueryString, AddressError> {
    let query = AMQPQueryString {
        // A broker may have turned heartbeats off, and then nothing else would end a blocked connection that is dead.
        heartbeat: parsed(address, "heartbeat", "a number of seconds up to 65,535")?.or(Some(60)),
        channel_max: parsed(address, "channel_max", "a number up to 65,535")?,
        frame_max: parsed(address, "frame_max", "a number of bytes")?,
        auth_mechanism: parsed(
            address,
            "auth_mechanism",
            "`plain`, `amqplain`, `external` or `anonymous`",
        )?,
        connection_timeout: None,
    };
    if query
        .frame_max
        .is_some_and(|bytes| (1..4096).contains(&bytes))
    {
        return Err(address.error("needs 4,096 or more for `frame_max`, or 0 for the broker's"));
    }
    let has_certificate = ["cert_file", "certfile"]
        .iter()
        .any(|name| address.options.contains_key(*name));
    match query.auth_mechanism {
        Some(SASLMechanism::External) if !has_certificate => {
            Err(address.error("needs a `cert_file` and a `key_file` for `auth_mechanism=external`"))
        }
        Some(mechanism @ (SASLMechanism::External | SASLMechanism::Anonymous))
            if address.login.is_some() =>
        {
            Err(address.error(format!(
                "has a login, which the `auth_mechanism` {mechanism} does not send: remove it"
            )))
        }
        _ => Ok(query),
    }
}

fn parsed<T: FromStr>(
    address: &mut Address,
    name: &str,
    expected: &str,
) -> Result<Option<T>, AddressError> {
    let value = address
        .options
        .remove(name)
        .map(|text| text.parse())
        .transpose();
    value.map_err(|_| address.error(format!("needs {expected} for `{name}`")))
}
