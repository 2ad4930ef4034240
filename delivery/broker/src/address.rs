//! A URL and options. A broker takes several hosts, which a general URL parser refuses.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use crate::error::{AddressError, Problem, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Http,
    Kafka,
    Nats,
    RabbitMq,
    Sns,
    Sqs,
    Stdout,
}

impl Kind {
    /// Also the name of the feature that serves it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Kafka => "kafka",
            Self::Nats => "nats",
            Self::RabbitMq => "rabbitmq",
            Self::Sns => "sns",
            Self::Sqs => "sqs",
            Self::Stdout => "stdout",
        }
    }
}

pub struct Address {
    kind: Kind,
    pub(crate) scheme: String,
    pub tls: bool,
    /// The user and the password.
    pub login: Option<(String, Option<String>)>,
    /// `host:port`, with commas between several.
    pub hosts: String,
    /// What follows the slash after the hosts, still percent-encoded.
    pub path: String,
    /// The whole URL, but for a query that gave options.
    pub url: String,
    pub options: BTreeMap<String, String>,
}

impl Address {
    pub fn parse(
        url: &str,
        given: impl Iterator<Item = (String, String)>,
    ) -> Result<Self, AddressError> {
        let (scheme, rest) = url.split_once("://").unwrap_or((url, ""));
        let (kind, tls) = kind_of(scheme).ok_or(AddressError {
            address: None,
            problem: Problem::UnknownScheme,
        })?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        if kind != Kind::Http && query.contains(&format!(",{scheme}://")) {
            return Err(wrong(
                "has a query between its URLs: give it once, after the last",
            ));
        }
        let servers = if kind == Kind::Http {
            vec![rest]
        } else {
            split_urls(scheme, rest)?
        };
        let servers = servers
            .into_iter()
            .map(|server| Server::parse(kind, server, query));
        let servers = servers.collect::<Result<Vec<_>, _>>()?;
        let Server { login, path, .. } = servers[0];
        let mut address = Self {
            kind,
            scheme: scheme.to_owned(),
            tls,
            login: login.map(|login| match login.split_once(':') {
                Some((user, password)) => (decode(user), Some(decode(password))),
                None => (decode(login), None),
            }),
            hosts: servers
                .iter()
                .map(|server| server.hosts)
                .collect::<Vec<_>>()
                .join(","),
            path: path.to_owned(),
            url: if kind == Kind::Http {
                url.to_owned()
            } else {
                format!("{scheme}://{rest}")
            },
            options: BTreeMap::new(),
        };
        // In a broker's login or query, `#` is a character like any other.
        if address.hosts.contains('#')
            || path.contains('#')
            || (kind == Kind::Http && url.contains('#'))
        {
            return Err(wrong(
                "has a fragment, which is never sent: remove it, or write the `#` as `%23`",
            ));
        }
        let problems = [
            (
                servers.iter().any(|server| server.login != login),
                "has URLs with different logins: give each the same",
            ),
            (
                servers.iter().any(|server| server.path != path),
                "has URLs with different paths: give each the same",
            ),
            (
                kind == Kind::Http && address.hosts.contains(','),
                "has several hosts, and a webhook takes one",
            ),
        ];
        if let Some((_, problem)) = problems.into_iter().find(|(found, _)| *found) {
            return Err(address.error(problem));
        }
        if matches!(kind, Kind::Kafka | Kind::Nats) && !path.is_empty() {
            return Err(address.refuse(Problem::UnusedPath));
        }
        for pair in query
            .split('&')
            .filter(|pair| kind != Kind::Http && !pair.is_empty())
        {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            if address
                .options
                .insert(decode(name), decode(value))
                .is_some_and(|earlier| earlier != decode(value))
            {
                return Err(address.error(format!(
                    "has two values for `{}`: give one",
                    printable(name)
                )));
            }
        }
        address.options.extend(given);
        Ok(address)
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn number(&mut self, name: &str) -> Result<Option<usize>, AddressError> {
        let Some(text) = self.options.remove(name) else {
            return Ok(None);
        };
        let number = text
            .parse()
            .ok()
            .filter(|number| (1..=3_600_000).contains(number));
        number
            .map(Some)
            .ok_or_else(|| self.error(format!("needs a number from 1 to 3,600,000 for `{name}`")))
    }

    pub fn timeout(&mut self) -> Result<Duration, AddressError> {
        Ok(Duration::from_millis(
            self.number("timeout_ms")?.unwrap_or(10_000) as u64,
        ))
    }

    /// Reads the file that an option names.
    pub fn file(&mut self, name: &str) -> Result<Option<String>, AddressError> {
        let Some(path) = self.options.remove(name) else {
            return Ok(None);
        };
        if path.contains("-----BEGIN") {
            return Err(self.error(format!(
                "needs a file's path for `{name}`, and not its contents"
            )));
        }
        let text = std::fs::read_to_string(&path);
        text.map(Some).map_err(|error| {
            self.error(format!(
                "cannot read its `{name}` {}: {error}",
                printable(&path)
            ))
        })
    }

    /// Refuses the options that nothing has taken.
    pub fn finish(&self) -> Result<(), AddressError> {
        match self.options.keys().next() {
            Some(name) => Err(self.refuse(Problem::UnknownOption(printable(name)))),
            None => Ok(()),
        }
    }

    pub fn error(&self, problem: impl Into<String>) -> AddressError {
        self.refuse(Problem::Other(problem.into()))
    }

    fn refuse(&self, problem: Problem) -> AddressError {
        AddressError {
            address: Some(self.to_string()),
            problem,
        }
    }
}

/// A webhook's path and query are often its secret, so they are left out too.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.hosts.is_empty() {
            f.write_str(&self.scheme)
        } else {
            write!(f, "{}://{}", self.scheme, self.hosts)
        }
    }
}

/// One URL, without its scheme and its query.
#[derive(Clone, Copy)]
struct Server<'a> {
    login: Option<&'a str>,
    hosts: &'a str,
    path: &'a str,
}

impl<'a> Server<'a> {
    fn parse(kind: Kind, text: &'a str, query: &str) -> Result<Self, AddressError> {
        let (authority, path) = text.split_once('/').unwrap_or((text, ""));
        let (login, hosts) = authority
            .rsplit_once('@')
            .map_or((None, authority), |(login, hosts)| (Some(login), hosts));
        // What looks like a host may then be the start of a password, so it is not quoted.
        let may_hide_a_password = (path.contains('@') || query.contains('@'))
            && (kind != Kind::Http || authority.contains(':'));
        if kind == Kind::Stdout && !text.is_empty() {
            Err(wrong(
                "`stdout` takes no host or path: redirect the output to write a file",
            ))
        } else if kind != Kind::Stdout && (may_hide_a_password || !hosts.split(',').all(is_host)) {
            Err(wrong(
                "has no valid `host:port`: percent-encode any `/`, `?` or `@` in a password, and any `@` after the host",
            ))
        } else {
            Ok(Self { login, hosts, path })
        }
    }
}

/// What a scheme names, and whether it asks for TLS.
fn kind_of(scheme: &str) -> Option<(Kind, bool)> {
    match scheme {
        "stdout" => Some((Kind::Stdout, false)),
        "http" | "https" => Some((Kind::Http, scheme == "https")),
        "kafka" | "kafkas" | "kafka+ssl" => Some((Kind::Kafka, scheme != "kafka")),
        "nats" | "natss" | "tls" => Some((Kind::Nats, scheme != "nats")),
        "amqp" | "amqps" => Some((Kind::RabbitMq, scheme == "amqps")),
        "sns" => Some((Kind::Sns, false)),
        "sqs" => Some((Kind::Sqs, false)),
        _ => None,
    }
}

/// Splits `a,nats://b`. A comma alone may be part of a password, or stand between the hosts of one URL.
fn split_urls<'a>(scheme: &str, mut rest: &'a str) -> Result<Vec<&'a str>, AddressError> {
    let mut urls = Vec::new();
    while let Some((before, after)) = rest.split_once("://")
        && let Some((url, next)) = before.rsplit_once(',')
        && let Some(kind) = kind_of(next.trim_start())
    {
        if Some(kind) != kind_of(scheme) {
            return Err(wrong(format!(
                "mixes `{scheme}://` and `{}://`: use one for all hosts",
                next.trim_start()
            )));
        }
        urls.push(url);
        rest = after;
    }
    urls.push(rest);
    Ok(urls)
}

fn is_host(host: &str) -> bool {
    let host = host.split_once('#').map_or(host, |(host, _)| host);
    let (name, port) = host
        .rsplit_once(':')
        .filter(|_| !host.ends_with(']'))
        .unwrap_or((host, "0"));
    !name.is_empty()
        && !name.contains(|c: char| c.is_whitespace() || c.is_control())
        && port.parse::<u16>().is_ok()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn wrong(problem: impl Into<String>) -> AddressError {
    AddressError {
        address: None,
        problem: Problem::Other(problem.into()),
    }
}
