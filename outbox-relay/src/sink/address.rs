//! A destination's URL and options. Kafka and NATS take several hosts, which a general URL parser refuses.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use crate::Error;
use crate::error::printable;

pub(super) struct Address {
    kind: &'static str,
    scheme: String,
    pub tls: bool,
    /// The user and the password.
    pub login: Option<(String, Option<String>)>,
    /// `host:port`, with commas between several.
    pub hosts: String,
    /// The whole URL, but for a query that gave options.
    pub url: String,
    pub options: BTreeMap<String, String>,
}

impl Address {
    pub fn parse(url: &str, given: impl Iterator<Item = (String, String)>) -> Result<Self, Error> {
        let wrong = |problem| Error::setting("the destination", problem);
        let (scheme, rest) = url.split_once("://").unwrap_or((url, ""));
        let (kind, tls) = match scheme {
            "stdout" => ("stdout", false),
            "http" | "https" => ("http", scheme == "https"),
            "kafka" | "kafkas" | "kafka+ssl" => ("kafka", scheme != "kafka"),
            "nats" | "natss" | "tls" => ("nats", scheme != "nats"),
            "amqp" | "amqps" => ("rabbitmq", scheme == "amqps"),
            _ => {
                return Err(wrong(
                    "must be `stdout`, or start with `kafka://`, `amqp://`, `nats://`, `http://` or a TLS form",
                ));
            }
        };
        let (authority, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (login, hosts) =
            authority.rsplit_once('@').map_or((None, authority), |(login, hosts)| (Some(login), hosts));
        let is_host = |host: &str| {
            let (name, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, "0"));
            !name.is_empty()
                && !name.contains(|c: char| c.is_whitespace() || c.is_control())
                && port.parse::<u16>().is_ok()
        };
        // What looks like a host may then be the start of a password, so it is not quoted.
        let may_hide_a_password = tail.contains('@') && (kind != "http" || authority.contains(':'));
        if kind != "stdout" && (may_hide_a_password || !hosts.split(',').all(is_host)) {
            return Err(wrong(
                "has no valid `host:port`: percent-encode any `/`, `?` or `@` in a password, and any `@` after the host",
            ));
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (url, query) = url.split_once('?').filter(|_| kind != "http").unwrap_or((url, ""));
        let in_query =
            query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        Ok(Self {
            kind,
            scheme: scheme.to_owned(),
            tls,
            login: login.map(|login| match login.split_once(':') {
                Some((user, password)) => (decode(user), Some(decode(password))),
                None => (decode(login), None),
            }),
            hosts: hosts.to_owned(),
            url: url.to_owned(),
            options: in_query.map(|(name, value)| (decode(name), decode(value))).chain(given).collect(),
        })
    }

    /// The feature that serves it.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    pub fn number(&mut self, name: &str) -> Result<Option<usize>, Error> {
        let Some(text) = self.options.remove(name) else { return Ok(None) };
        let number = text.parse().ok().filter(|number| (1..=3_600_000).contains(number));
        number.map(Some).ok_or_else(|| self.error(format!("needs a number from 1 to 3,600,000 for `{name}`")))
    }

    pub fn timeout(&mut self) -> Result<Duration, Error> {
        Ok(Duration::from_millis(self.number("timeout_ms")?.unwrap_or(10_000) as u64))
    }

    /// Reads the file that an option names.
    pub fn file(&mut self, name: &str) -> Result<Option<String>, Error> {
        let Some(path) = self.options.remove(name) else { return Ok(None) };
        let text = std::fs::read_to_string(&path);
        text.map(Some).map_err(|error| self.error(format!("cannot read its `{name}` {}: {error}", printable(&path))))
    }

    /// Refuses the options that nothing has taken.
    pub fn finish(&self) -> Result<(), Error> {
        match self.options.keys().next() {
            Some(name) => {
                Err(self.error(format!("has no option `{}`: see the manual's page on the relay", printable(name))))
            }
            None => Ok(()),
        }
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::setting(format!("the destination {self}"), problem)
    }
}

/// A webhook's path and query are often its secret, so they are left out too.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.hosts.is_empty() { f.write_str(&self.scheme) } else { write!(f, "{}://{}", self.scheme, self.hosts) }
    }
}
