//! Finds a host that suits the settings, and logs in. Queries and replication connect this one way.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::pki_types::ServerName;
use socket2::SockRef;
use sqlx::postgres::PgSslMode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::host::Host;
use super::settings::{Session, Settings};
use super::tls::Tls;
use super::wire::{Connection, Fault, Socket};
use crate::error::Error;

/// The SQLSTATE of a refusal by `pg_hba.conf`, among others.
const NOT_AUTHORIZED: &str = "28000";
/// The class of SQLSTATEs for a login that has failed.
const LOGIN_FAILED: &str = "28";

pub(crate) struct Connector {
    settings: Settings,
    /// The host to try first: the last that worked, so that all connections go to one server.
    first: AtomicUsize,
}

enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

/// What a connection is for, and where it may go.
#[derive(Clone, Copy)]
struct Wish<'a> {
    parameters: &'a [(&'a str, &'a str)],
    session: Session,
}

/// Sets the host to try first, also when the caller's time runs out. Otherwise a silent host could use up every try.
struct Turn<'a> {
    first: &'a AtomicUsize,
    next: usize,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.first.store(self.next, Ordering::Relaxed);
    }
}

impl Connector {
    pub fn new(mut settings: Settings) -> Self {
        if settings.shuffles_hosts {
            let random = RandomState::new();
            settings
                .hosts
                .sort_by_cached_key(|host| random.hash_one((&host.name, host.address, host.port)));
        }
        Self {
            settings,
            first: AtomicUsize::new(0),
        }
    }

    /// `parameters` go into the start-up message, and win over the settings' `options`.
    pub async fn connect(&self, parameters: &[(&str, &str)]) -> Result<Connection, Error> {
        let hosts = &self.settings.hosts;
        let sessions: &[_] = match &self.settings.session {
            Session::PreferStandby => &[Session::Standby, Session::Any],
            session => std::slice::from_ref(session),
        };
        let first = self.first.load(Ordering::Relaxed);
        let mut faults = Vec::new();
        for &session in sessions {
            faults.clear();
            for index in (0..hosts.len()).map(|step| (first + step) % hosts.len()) {
                let mut turn = Turn {
                    first: &self.first,
                    next: index + 1,
                };
                match self
                    .try_host(
                        &hosts[index],
                        Wish {
                            parameters,
                            session,
                        },
                    )
                    .await
                {
                    Ok(connection) => {
                        turn.next = index;
                        return Ok(connection);
                    }
                    // As in libpq, a failed login ends this try.
                    Err(fault)
                        if fault
                            .code()
                            .is_some_and(|code| code.starts_with(LOGIN_FAILED)) =>
                    {
                        faults.push((&hosts[index], fault));
                        break;
                    }
                    Err(fault) => faults.push((&hosts[index], fault)),
                }
            }
        }
        let causes = faults.iter().map(|(host, fault)| match hosts.len() {
            1 => fault.to_string(),
            _ => format!("{host}: {fault}"),
        });
        Err(self.unreachable(causes.collect::<Vec<_>>().join("; ")))
    }

    /// For when the host that answers has turned out to be a standby.
    pub fn prefer_next_host(&self) {
        self.first.fetch_add(1, Ordering::Relaxed);
    }

    pub fn unreachable(&self, cause: String) -> Error {
        let hosts: Vec<_> = self.settings.hosts.iter().map(Host::to_string).collect();
        Error::Connect {
            database: format!("PostgreSQL at {}", hosts.join(", ")),
            cause,
        }
    }

    async fn try_host(&self, host: &Host, wish: Wish<'_>) -> Result<Connection, Fault> {
        let mut addresses = match (host.socket(), host.address) {
            (Some(path), _) => vec![Address::Unix(path)],
            (None, Some(address)) => vec![Address::Tcp((address, host.port).into())],
            (None, None) => {
                let found =
                    async { Ok(tokio::net::lookup_host((host.name.as_str(), host.port)).await?) };
                self.in_time(found).await?.map(Address::Tcp).collect()
            }
        };
        if self.settings.shuffles_hosts {
            addresses.sort_by_cached_key(|_| RandomState::new().hash_one(()));
        }
        let mut last = Fault::Io(io::Error::other("the name has no address"));
        for address in &addresses {
            match self.in_time(self.try_address(host, address, wish)).await {
                Ok(connection) => return Ok(connection),
                Err(fault @ Fault::Server { .. }) => return Err(fault),
                // An address that does not answer says less than one that did.
                Err(Fault::Io(_)) if !matches!(last, Fault::Io(_)) => {}
                Err(fault) => last = fault,
            }
        }
        Err(last)
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        tokio::time::timeout(self.settings.timeout, work)
            .await
            .map_err(|_| io::Error::other("no answer"))?
    }

    async fn try_address(
        &self,
        host: &Host,
        address: &Address,
        wish: Wish<'_>,
    ) -> Result<Connection, Fault> {
        let mode = if matches!(address, Address::Tcp(_)) {
            self.settings.tls.mode
        } else {
            PgSslMode::Disable
        };
        let asks_for_tls = !matches!(mode, PgSslMode::Disable | PgSslMode::Allow);
        let mut connection = match self.start(host, address, asks_for_tls, wish).await {
            Err(fault)
                if matches!(mode, PgSslMode::Allow | PgSslMode::Prefer)
                    && (matches!(fault, Fault::Handshake(_))
                        || fault.code() == Some(NOT_AUTHORIZED)) =>
            {
                match self.start(host, address, !asks_for_tls, wish).await {
                    Err(second) if second.code() == Some(NOT_AUTHORIZED) => return Err(fault),
                    Ok(connection) if matches!(fault, Fault::Handshake(_)) => {
                        tracing::warn!(%host, error = %fault, "connected without TLS, as `sslmode=prefer` allows");
                        connection
                    }
                    second => second?,
                }
            }
            first => first?,
        };
        if wish.session != Session::Any {
            let rows = connection
                .query("SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool")
                .await?;
            let row = rows.first().ok_or(Fault::Protocol)?;
            let problem = match (wish.session, row.flag(0), row.flag(1)) {
                (Session::ReadWrite, _, true) => "read-only",
                (Session::ReadOnly, _, false) => "not read-only",
                (Session::Primary, true, _) => "a standby",
                (Session::Standby, false, _) => "not a standby",
                _ => return Ok(connection),
            };
            return Err(Fault::Refused(format!(
                "it is {problem}, which `target_session_attrs` rules out"
            )));
        }
        Ok(connection)
    }

    async fn start(
        &self,
        host: &Host,
        address: &Address,
        asks_for_tls: bool,
        wish: Wish<'_>,
    ) -> Result<Connection, Fault> {
        let Settings {
            tls,
            login,
            application_name,
            options,
            ..
        } = &self.settings;
        let (mut socket, mut end_point) = (self.open(address).await?, None);
        if let Address::Tcp(address) = address
            && asks_for_tls
        {
            let mut request = BytesMut::new();
            frontend::ssl_request(&mut request);
            socket.write_all(&request).await?;
            // One byte, unbuffered: whatever follows it must pass through TLS.
            match socket.read_u8().await? {
                b'S' => {
                    let name = match ServerName::try_from(host.name.clone()) {
                        Ok(name) => name,
                        Err(_) if !matches!(tls.mode, PgSslMode::VerifyFull) => address.ip().into(),
                        Err(_) => {
                            return Err(Fault::Refused(
                                "no certificate can be valid for this name".to_owned(),
                            ));
                        }
                    };
                    (socket, end_point) = tls.handshake(socket, name).await?;
                }
                b'N' if Tls::is_required(tls.mode) => {
                    return Err(Fault::Refused(
                        "the server has no TLS, which `sslmode` asks for".to_owned(),
                    ));
                }
                b'N' => {}
                // Nobody has vouched for the error's text.
                b'E' => {
                    return Err(io::Error::other("the server cannot take a connection now").into());
                }
                _ => return Err(Fault::Protocol),
            }
        }
        let usual = [
            ("user", login.user.as_str()),
            ("database", &login.database),
            ("application_name", application_name),
            ("options", options),
            ("client_encoding", "UTF8"),
            ("DateStyle", "ISO, MDY"),
            ("TimeZone", "UTC"),
        ];
        let parameters = usual
            .iter()
            .chain(wish.parameters)
            .copied()
            .filter(|(_, value)| !value.is_empty());
        let parameters: Vec<_> = parameters.collect();
        let mut connection = Connection::new(socket);
        connection
            .send(|message| frontend::startup_message(parameters, message))
            .await?;
        login.run(&mut connection, host, end_point).await?;
        while connection.receive().await?.0 != b'Z' {}
        Ok(connection)
    }

    async fn open(&self, address: &Address) -> io::Result<Box<dyn Socket>> {
        match address {
            #[cfg(unix)]
            Address::Unix(path) => Ok(Box::new(tokio::net::UnixStream::connect(path).await?)),
            #[cfg(not(unix))]
            Address::Unix(_) => Err(io::Error::other(
                "Unix sockets are not supported on this system",
            )),
            Address::Tcp(address) => {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                if let Some(keepalive) = &self.settings.keepalive {
                    SockRef::from(&stream).set_tcp_keepalive(keepalive)?;
                }
                // As in libpq, it has no effect on other systems.
                #[cfg(target_os = "linux")]
                if self.settings.tcp_user_timeout.is_some() {
                    SockRef::from(&stream).set_tcp_user_timeout(self.settings.tcp_user_timeout)?;
                }
                Ok(Box::new(stream))
            }
        }
    }
}
