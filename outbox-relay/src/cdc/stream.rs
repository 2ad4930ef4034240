//! The replication connection. It reads as fast as the server sends, whatever the destination does.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;
use pgwire_replication::{ReplicationClient, ReplicationConfig, ReplicationEvent, SslMode};
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::Buffer;
use super::pgoutput::Decoder;
use crate::message::Naming;
use crate::schedule::Load;
use crate::slot::Setup;
use crate::{Error, Outbox};

/// The server gives up on a frozen relay after this long, and the relay on a silent server. Its own lease renewals
/// give the server something to report.
const SILENCE: Duration = Duration::from_secs(10);

pub(crate) struct Stream {
    pub outbox: Outbox,
    pub buffer: Arc<Buffer>,
    pub naming: Arc<Naming>,
    pub limit: Load,
}

impl Stream {
    /// Runs until it is dropped.
    pub async fn run(self) {
        crate::install_tls_provider();
        let mut warned_at: Option<Instant> = None;
        loop {
            if let Err(error) = self.attempt().await {
                if self.buffer.state().connected || warned_at.is_none_or(|at| at.elapsed() > SILENCE) {
                    tracing::warn!(%error, "cannot read the WAL; reading the table meanwhile");
                    warned_at = Some(Instant::now());
                }
                self.buffer.interrupt(false);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Returns `Ok` if another relay has the slot.
    async fn attempt(&self) -> Result<(), Error> {
        let Some(setup) = self.outbox.prepare_slot().await? else { return Ok(()) };
        let options = self.outbox.0.connect_options().ok_or_else(|| failed("it is not PostgreSQL"))?;
        let connect = async {
            let mut client = Client(ReplicationClient::connect(config(options, &setup)?).await.map_err(failed)?);
            client.0.wait_started().await.map(|()| client).map_err(failed)
        };
        let client = tokio::time::timeout(SILENCE, connect).await.map_err(|_| failed("no answer"))??;
        tracing::info!(slot = setup.slot, "reading the WAL, once the table has given what came before");
        self.buffer.interrupt(true);
        let Err(error) = tokio::select! {
            ended = self.read(client) => ended,
            ended = self.watch_publication() => ended,
        };
        Err(error)
    }

    async fn read(&self, mut client: Client) -> Result<Infallible, Error> {
        let mut decoder = Decoder::new(Arc::clone(&self.naming), self.limit);
        loop {
            let event =
                tokio::time::timeout(3 * SILENCE, client.0.recv()).await.map_err(|_| failed("it has gone silent"))?;
            match event.map_err(failed)?.ok_or_else(|| failed("the server has ended it"))? {
                ReplicationEvent::Begin { xid, .. } => decoder.begin(xid),
                ReplicationEvent::XLogData { data, .. } => decoder.read(data),
                ReplicationEvent::Commit { end_lsn, .. } => {
                    match decoder.commit() {
                        Some(messages) if messages.is_empty() => {}
                        Some(messages) => self.buffer.push(messages, self.limit),
                        None => self.buffer.interrupt(true),
                    }
                    client.0.update_applied_lsn(end_lsn);
                }
                ReplicationEvent::KeepAlive { wal_end, .. } => client.0.update_applied_lsn(wal_end),
                ReplicationEvent::Message { .. } | ReplicationEvent::StoppedAt { .. } => {}
            }
        }
    }

    /// A server may go on streaming, with nothing in it, after the publication has been changed.
    async fn watch_publication(&self) -> Result<Infallible, Error> {
        loop {
            tokio::time::sleep(SILENCE).await;
            if self.outbox.setup().await.is_ok_and(|setup| !setup.is_published) {
                return Err(failed("its publication was changed or dropped"));
            }
        }
    }
}

/// Left to end by itself, the client's task would wait on a silent connection, and keep the slot.
struct Client(ReplicationClient);

impl Drop for Client {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn failed(cause: impl Display) -> Error {
    Error::database(format_args!("replication: {cause}"))
}

/// The same server, login and TLS as the relay's other connections. The result's `Debug` shows the password.
fn config(options: &PgConnectOptions, setup: &Setup) -> Result<ReplicationConfig, Error> {
    // sqlx gives the password and the certificates only in a URL, and panics on a host or a user that does not fit one.
    let url = options.clone().host("host").username("user").to_url_lossy();
    let password = percent_decode_str(url.password().unwrap_or_default()).decode_utf8_lossy();
    let file = |name: &str| match url.query_pairs().find(|(key, _)| key == name) {
        Some((_, value)) => value
            .strip_prefix("file: ")
            .map(|path| Some(path.into()))
            .ok_or_else(|| failed(format_args!("`{name}` must be a file"))),
        None => Ok(None),
    };
    let host =
        options.get_socket().map_or(options.get_host().trim_matches(['[', ']']).into(), |path| path.to_string_lossy());
    let user = options.get_username();
    let mut config = ReplicationConfig::new(
        host,
        user,
        password,
        options.get_database().unwrap_or(user),
        &setup.slot,
        setup.publication.as_str(),
    )
    .with_port(options.get_port())
    .with_application_name("outbox")
    .with_options(format!("-c TimeZone=UTC -c DateStyle=ISO -c wal_sender_timeout={}", SILENCE.as_millis()))
    // What came before is in the table.
    .with_start_lsn(setup.wal_end.parse().map_err(failed)?)
    .with_status_interval(Duration::from_secs(1))
    .with_wakeup_interval(Duration::from_secs(1))
    .with_buffer_size(32);
    config.tls.mode = match options.get_ssl_mode() {
        _ if config.is_unix_socket() => SslMode::Disable,
        PgSslMode::Disable => SslMode::Disable,
        PgSslMode::Allow | PgSslMode::Prefer => SslMode::Prefer,
        PgSslMode::Require => SslMode::Require,
        PgSslMode::VerifyCa => SslMode::VerifyCa,
        PgSslMode::VerifyFull => SslMode::VerifyFull,
    };
    config.tls.ca_pem_path = file("sslrootcert")?;
    (config.tls.client_cert_pem_path, config.tls.client_key_pem_path) = (file("sslcert")?, file("sslkey")?);
    Ok(config)
}
