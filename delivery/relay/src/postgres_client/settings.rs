//! What it takes to connect, from a URL or from a sqlx pool. It has no `Debug`, since it holds secrets.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use socket2::TcpKeepalive;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::host::{Host, socket};
use super::login::{Binding, Login, METHODS};
use super::tls::{Pem, Tls};
use super::url::Given;
use crate::error::Error;

const PORT: u16 = 5432;
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Settings {
    pub(crate) hosts: Vec<Host>,
    pub shuffles_hosts: bool,
    pub(crate) session: Session,
    /// For each address.
    pub timeout: Duration,
    pub keepalive: Option<TcpKeepalive>,
    pub tcp_user_timeout: Option<Duration>,
    pub(crate) tls: Tls,
    pub(crate) login: Login,
    pub application_name: String,
    pub options: String,
}

/// `target_session_attrs`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Session {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Settings {
    pub fn parse(url: &str, environment: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let given = Given::read(url, environment)?;
        let hosts = hosts(&given)?;
        let timeout = match number(&given, "connect_timeout")? {
            Some(0) => Duration::MAX,
            Some(seconds) => Duration::from_secs(seconds.into()),
            None if hosts.len() > 1 => PATIENCE / 3,
            None => PATIENCE,
        };
        let name = given
            .get("application_name")
            .or(given.get("fallback_application_name"));
        Ok(Self {
            hosts,
            shuffles_hosts: given.get("load_balance_hosts") == Some("random"),
            session: match given.get("target_session_attrs") {
                Some("read-write") => Session::ReadWrite,
                Some("read-only") => Session::ReadOnly,
                Some("primary") => Session::Primary,
                Some("standby") => Session::Standby,
                Some("prefer-standby") => Session::PreferStandby,
                _ => Session::Any,
            },
            timeout,
            keepalive: keepalive(&given)?,
            tcp_user_timeout: number(&given, "tcp_user_timeout")?
                .map(|time| Duration::from_millis(time.into())),
            tls: tls(&given)?,
            login: login(&given)?,
            application_name: name.unwrap_or("outbox").to_owned(),
            options: given.get("options").unwrap_or_default().to_owned(),
        })
    }

    /// Reaches the pool's server as sqlx does, which has rules of its own for whom to trust.
    pub fn of_pool(options: &PgConnectOptions) -> Self {
        // sqlx gives some settings only in a URL, and panics on a host or a user that does not fit one.
        let url = options.clone().host("host").username("user").to_url_lossy();
        let parameter = |name: &str| {
            url.query_pairs()
                .find(|(key, _)| key == name)
                .map(|(_, value)| value)
        };
        let pem = |name: &str| {
            parameter(name).map(|value| match value.strip_prefix("file: ") {
                Some(path) => Pem::File(path.into()),
                None => Pem::Inline(value.into_owned()),
            })
        };
        let name = options
            .get_socket()
            .map_or(options.get_host().into(), |path| path.to_string_lossy());
        let address = parameter("hostaddr")
            .filter(|_| !name.starts_with('/'))
            .and_then(|text| text.parse().ok());
        let mode = options.get_ssl_mode();
        let verifies = matches!(mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull);
        let user = options.get_username();
        Self {
            hosts: vec![Host {
                name: name.trim_matches(['[', ']']).to_owned(),
                address,
                port: options.get_port(),
            }],
            shuffles_hosts: false,
            session: Session::Any,
            timeout: PATIENCE,
            keepalive: Some(TcpKeepalive::new()),
            tcp_user_timeout: None,
            tls: Tls {
                mode,
                authorities: pem("sslrootcert").filter(|_| verifies),
                trusts_system: verifies,
                identity: pem("sslcert").zip(pem("sslkey")),
                versions: rustls::DEFAULT_VERSIONS.to_vec(),
                sends_name: true,
            },
            login: Login {
                user: user.to_owned(),
                database: options.get_database().unwrap_or(user).to_owned(),
                password: url
                    .password()
                    .map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned()),
                password_files: Vec::new(),
                binding: Binding::Disable,
                methods: METHODS.to_vec(),
            },
            application_name: "outbox".to_owned(),
            options: options.get_options().unwrap_or_default().to_owned(),
        }
    }
}

fn hosts(given: &Given) -> Result<Vec<Host>, Error> {
    let list = |name| {
        given
            .get(name)
            .map_or(Vec::new(), |list| list.split(',').map(str::trim).collect())
    };
    let (names, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = if names.is_empty() {
        addresses.len().max(1)
    } else {
        names.len()
    };
    if !addresses.is_empty() && addresses.len() != count {
        return Err(given.refuse("hostaddr", "must have one address for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(given.refuse("port", "must have one port, or one for each host"));
    }
    let host = |index: usize| {
        let [name, address, port] = [
            names.get(index),
            addresses.get(index),
            ports.get(index).or(ports.first()),
        ]
        .map(|item| item.copied().filter(|text| !text.is_empty()));
        let port = port
            .map_or(Ok(PORT), str::parse)
            .map_err(|_| given.refuse("port", "must be a port's number"))?;
        let name = name.or(address).unwrap_or_else(|| {
            let folders = ["/var/run/postgresql", "/private/tmp", "/tmp"];
            folders
                .into_iter()
                .find(|folder| socket(folder, port).exists())
                .unwrap_or("localhost")
        });
        if name.starts_with('@') {
            return Err(given.refuse(
                "host",
                "is an abstract socket, which is not supported: name a socket's folder",
            ));
        }
        let address = address.map(str::parse).transpose();
        let address = address.map_err(|_| given.refuse("hostaddr", "must be an IP address"))?;
        Ok(Host {
            name: name.trim_matches(['[', ']']).to_owned(),
            address,
            port,
        })
    };
    (0..count).map(host).collect()
}

fn number(given: &Given, name: &str) -> Result<Option<u32>, Error> {
    let number = given
        .get(name)
        .map(|text| text.trim().parse::<i32>())
        .transpose();
    Ok(number
        .map_err(|_| given.refuse(name, "must be a whole number"))?
        .map(|number| number.max(0).cast_unsigned()))
}

fn keepalive(given: &Given) -> Result<Option<TcpKeepalive>, Error> {
    // Zero leaves it to the system.
    let positive = |name| number(given, name).map(|number| number.filter(|number| *number > 0));
    let mut keepalive = TcpKeepalive::new();
    if let Some(seconds) = positive("keepalives_idle")? {
        keepalive = keepalive.with_time(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = positive("keepalives_interval")? {
        keepalive = keepalive.with_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = positive("keepalives_count")? {
        keepalive = keepalive.with_retries(count);
    }
    Ok((given.get("keepalives") != Some("0")).then_some(keepalive))
}

fn tls(given: &Given) -> Result<Tls, Error> {
    let is_system = given.get("sslrootcert") == Some("system");
    let mode = match given.get("sslmode") {
        Some(mode) => mode
            .parse()
            .map_err(|_| given.refuse("sslmode", "is not a mode"))?,
        None if is_system => PgSslMode::VerifyFull,
        None if given.get("requiressl") == Some("1") => PgSslMode::Require,
        None => PgSslMode::Prefer,
    };
    if is_system && !matches!(mode, PgSslMode::VerifyFull) {
        return Err(given.refuse(
            "sslmode",
            "is too weak for `sslrootcert=system`: write verify-full",
        ));
    }
    if given.get("requiressl") == Some("1") && !Tls::is_required(mode) {
        return Err(given.refuse("requiressl", "contradicts `sslmode`: remove one of them"));
    }
    let usual = |file: &str| {
        Some(std::env::home_dir()?.join(".postgresql").join(file)).filter(|path| path.exists())
    };
    let pem = |name: &str, file: &str| match given.get(name) {
        Some(text) if text.trim_start().starts_with("-----BEGIN") => {
            Some(Pem::Inline(text.to_owned()))
        }
        Some(path) => Some(Pem::File(path.into())),
        None => usual(file).map(Pem::File),
    };
    let authorities = pem("sslrootcert", "root.crt").filter(|_| !is_system);
    if authorities.is_some() && !matches!(mode, PgSslMode::Disable) && usual("root.crl").is_some() {
        return Err(Error::setting(
            "~/.postgresql/root.crl",
            "is not supported: revocation lists are not read",
        ));
    }
    let identity = match (
        pem("sslcert", "postgresql.crt"),
        pem("sslkey", "postgresql.key"),
    ) {
        _ if given.get("sslcertmode") == Some("disable") || matches!(mode, PgSslMode::Disable) => {
            None
        }
        (Some(_), None) => return Err(given.refuse("sslcert", "needs its key: set `sslkey`")),
        (None, _) if given.get("sslkey").is_some() => {
            return Err(given.refuse("sslkey", "needs `sslcert` too"));
        }
        (certificate, key) => certificate.zip(key),
    };
    let versions = match (
        given.get("ssl_min_protocol_version"),
        given.get("ssl_max_protocol_version"),
    ) {
        (Some("TLSv1.3"), Some("TLSv1.2")) => {
            return Err(given.refuse(
                "ssl_max_protocol_version",
                "is below `ssl_min_protocol_version`",
            ));
        }
        (Some("TLSv1.3"), _) => vec![&rustls::version::TLS13],
        (_, Some("TLSv1.2")) => vec![&rustls::version::TLS12],
        _ => rustls::DEFAULT_VERSIONS.to_vec(),
    };
    let trusts_system =
        authorities.is_none() && matches!(mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull);
    Ok(Tls {
        mode,
        authorities,
        trusts_system,
        identity,
        versions,
        sends_name: given.get("sslsni") != Some("0"),
    })
}

fn login(given: &Given) -> Result<Login, Error> {
    let user = match given.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username()
            .map_err(|_| Error::setting("the database URL", "names no user: add one"))?,
    };
    let mut methods = METHODS.to_vec();
    if let Some(list) = given.get("require_auth") {
        let excludes = list.starts_with('!');
        let named = list.split(',').map(|method| {
            if excludes {
                method.strip_prefix('!')
            } else {
                Some(method)
            }
        });
        let named = named
            .map(|method| method.filter(|method| METHODS.contains(method)))
            .collect::<Option<Vec<_>>>();
        let problem = || {
            format!(
                "must list some of {}, all with `!` or none",
                METHODS.join(", ")
            )
        };
        let named = named.ok_or_else(|| given.refuse("require_auth", problem()))?;
        methods.retain(|method| named.contains(method) != excludes);
    }
    let usual_file = if cfg!(windows) {
        std::env::var_os("APPDATA").map(|folder| Path::new(&folder).join("postgresql/pgpass.conf"))
    } else {
        std::env::home_dir().map(|home| home.join(".pgpass"))
    };
    Ok(Login {
        database: given.get("dbname").unwrap_or(&user).to_owned(),
        user,
        password: given.get("password").map(str::to_owned),
        password_files: given
            .get("passfile")
            .map(PathBuf::from)
            .into_iter()
            .chain(usual_file)
            .collect(),
        binding: match given.get("channel_binding") {
            Some("disable") => Binding::Disable,
            Some("require") => Binding::Require,
            _ => Binding::Prefer,
        },
        methods,
    })
}

#[cfg(test)]
mod tests {
    use super::Settings;

    fn parse(url: &str) -> Settings {
        let variables = [("PGPORT", "7"), ("PGUSER", "me"), ("PGOPTIONS", "-c a=1")];
        Settings::parse(url, |name| {
            Some(variables.iter().find(|found| found.0 == name)?.1.to_owned())
        })
        .unwrap()
    }

    #[test]
    fn hosts_are_paired_with_their_ports() {
        for (url, expected) in [
            ("postgres://a:1,[::1],b:2/db", "a:1 ::1:5432 b:2"),
            ("postgres://a,b", "a:7 b:7"),
            ("postgres://u:p@/db?host=/socket", "/socket:7"),
            ("postgres://%2Fsocket:1", "/socket:1"),
            ("postgres://a:1?host=b,c&port=2,3", "b:2 c:3"),
            ("postgres:///db?hostaddr=10.0.0.1", "10.0.0.1:7"),
        ] {
            assert_eq!(
                parse(url)
                    .hosts
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(" "),
                expected
            );
        }
    }

    #[test]
    fn a_login_and_options_are_read_as_sqlx_reads_them() {
        let settings = parse("postgres://a@b:c@d:%2F+@host?options=-c+b%3D2&options[c]=x%20y");
        assert_eq!(
            (&*settings.login.user, settings.login.password.as_deref()),
            ("a@b", Some("c@d:/+"))
        );
        assert_eq!(settings.options, r"-c a=1 -c b=2 -c c=x\ y");
    }
}
