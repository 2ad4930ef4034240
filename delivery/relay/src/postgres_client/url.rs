//! Reads a URL and the `PG*` variables into libpq's settings by name. A setting that nothing honours is refused.

use std::collections::HashMap;

use outbox_broker::error::printable;
use percent_encoding::percent_decode_str;

use crate::error::Error;

enum Takes {
    Anything,
    /// Those of libpq's values that are honoured.
    OneOf(&'static [&'static str]),
    /// With what to do instead.
    Nothing(&'static str),
}

use Takes::{Anything, Nothing, OneOf};

const FLAG: Takes = OneOf(&["0", "1"]);
const GSS: Takes = Nothing("log in with a password or a client certificate");
const REVOCATION: Takes = Nothing("revocation lists are not read, so remove it");
const SESSIONS: &[&str] = &[
    "any",
    "read-write",
    "read-only",
    "primary",
    "standby",
    "prefer-standby",
];

/// Every setting of libpq 18, with its variable.
const SETTINGS: &[(&str, Option<&str>, Takes)] = &[
    ("application_name", Some("PGAPPNAME"), Anything),
    (
        "channel_binding",
        Some("PGCHANNELBINDING"),
        OneOf(&["disable", "prefer", "require"]),
    ),
    (
        "client_encoding",
        Some("PGCLIENTENCODING"),
        OneOf(&["UTF8", "UTF-8", "unicode", "auto"]),
    ),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Anything),
    ("dbname", Some("PGDATABASE"), Anything),
    ("fallback_application_name", None, Anything),
    ("gssdelegation", Some("PGGSSDELEGATION"), OneOf(&["0"])),
    (
        "gssencmode",
        Some("PGGSSENCMODE"),
        OneOf(&["disable", "prefer"]),
    ),
    ("gsslib", Some("PGGSSLIB"), GSS),
    ("host", Some("PGHOST"), Anything),
    ("hostaddr", Some("PGHOSTADDR"), Anything),
    ("keepalives", None, FLAG),
    ("keepalives_count", None, Anything),
    ("keepalives_idle", None, Anything),
    ("keepalives_interval", None, Anything),
    ("krbsrvname", Some("PGKRBSRVNAME"), GSS),
    (
        "load_balance_hosts",
        Some("PGLOADBALANCEHOSTS"),
        OneOf(&["disable", "random"]),
    ),
    (
        "max_protocol_version",
        Some("PGMAXPROTOCOLVERSION"),
        OneOf(&["3.0", "3.2", "latest"]),
    ),
    (
        "min_protocol_version",
        Some("PGMINPROTOCOLVERSION"),
        OneOf(&["3.0"]),
    ),
    ("oauth_client_id", None, GSS),
    ("oauth_client_secret", None, GSS),
    ("oauth_issuer", None, GSS),
    ("oauth_scope", None, GSS),
    ("options", Some("PGOPTIONS"), Anything),
    ("passfile", Some("PGPASSFILE"), Anything),
    ("password", Some("PGPASSWORD"), Anything),
    ("port", Some("PGPORT"), Anything),
    ("replication", None, OneOf(&["0", "false", "no", "off"])),
    ("require_auth", Some("PGREQUIREAUTH"), Anything),
    (
        "requirepeer",
        Some("PGREQUIREPEER"),
        Nothing("protect the socket's folder with its permissions"),
    ),
    ("requiressl", Some("PGREQUIRESSL"), FLAG),
    ("scram_client_key", None, GSS),
    ("scram_server_key", None, GSS),
    (
        "service",
        Some("PGSERVICE"),
        Nothing("write the service's settings into the URL"),
    ),
    (
        "ssl_max_protocol_version",
        Some("PGSSLMAXPROTOCOLVERSION"),
        OneOf(&["TLSv1.2", "TLSv1.3"]),
    ),
    (
        "ssl_min_protocol_version",
        Some("PGSSLMINPROTOCOLVERSION"),
        OneOf(&["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"]),
    ),
    ("sslcert", Some("PGSSLCERT"), Anything),
    (
        "sslcertmode",
        Some("PGSSLCERTMODE"),
        OneOf(&["disable", "allow"]),
    ),
    ("sslcompression", Some("PGSSLCOMPRESSION"), OneOf(&["0"])),
    ("sslcrl", Some("PGSSLCRL"), REVOCATION),
    ("sslcrldir", Some("PGSSLCRLDIR"), REVOCATION),
    ("sslkey", Some("PGSSLKEY"), Anything),
    ("sslkeylogfile", None, Nothing("remove it")),
    (
        "sslmode",
        Some("PGSSLMODE"),
        OneOf(&[
            "disable",
            "allow",
            "prefer",
            "require",
            "verify-ca",
            "verify-full",
        ]),
    ),
    (
        "sslnegotiation",
        Some("PGSSLNEGOTIATION"),
        OneOf(&["postgres"]),
    ),
    (
        "sslpassword",
        None,
        Nothing("decrypt the key with `openssl pkey`"),
    ),
    ("sslrootcert", Some("PGSSLROOTCERT"), Anything),
    ("sslsni", Some("PGSSLSNI"), FLAG),
    (
        "target_session_attrs",
        Some("PGTARGETSESSIONATTRS"),
        OneOf(SESSIONS),
    ),
    ("tcp_user_timeout", None, Anything),
    ("user", Some("PGUSER"), Anything),
];

/// The settings that were given. An empty value is none.
#[derive(Default)]
pub(crate) struct Given(HashMap<&'static str, Value>);

struct Value {
    text: String,
    /// Where it was written, for errors.
    origin: String,
}

impl Given {
    pub fn read(url: &str, environment: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let mut given = Self::default();
        for (name, variable, _) in SETTINGS {
            if let Some((variable, text)) =
                variable.and_then(|variable| Some((variable, environment(variable)?)))
            {
                given.set(name, text, format!("`{variable}`"));
            }
        }
        if let Some(geqo) = environment("PGGEQO") {
            given.set("options", option("geqo", &geqo), "`PGGEQO`".to_owned());
        }
        for (written, text) in split(url.trim()).ok_or_else(malformed)? {
            let origin = format!("`{}` in the database URL", printable(&written));
            // Other drivers' spellings come first.
            let (name, text) = match written.as_str() {
                "ssl" if text == "true" => ("sslmode", "require".to_owned()),
                "ssl-mode" => ("sslmode", text),
                "ssl-root-cert" | "ssl-ca" => ("sslrootcert", text),
                "ssl-cert" => ("sslcert", text),
                "ssl-key" => ("sslkey", text),
                // No statement is prepared, so any capacity is kept to.
                "statement-cache-capacity" => continue,
                name => match name
                    .strip_prefix("options[")
                    .and_then(|rest| rest.strip_suffix(']'))
                {
                    Some(name) => ("options", option(name, &text)),
                    None => (name, text),
                },
            };
            let Some((name, ..)) = SETTINGS.iter().find(|setting| setting.0 == name) else {
                return Err(Error::setting(
                    origin,
                    "is not a setting of PostgreSQL: correct or remove it",
                ));
            };
            given.set(name, text, origin);
        }
        given.check()?;
        Ok(given)
    }

    /// A choice comes back as the table spells it.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.text.as_str())
    }

    pub fn refuse(&self, name: &str, problem: impl Into<String>) -> Error {
        Error::setting(
            self.0
                .get(name)
                .map_or_else(|| format!("`{name}`"), |value| value.origin.clone()),
            problem,
        )
    }

    fn set(&mut self, name: &'static str, text: String, origin: String) {
        match self.0.get_mut(name) {
            _ if text.is_empty() => {}
            Some(earlier) if name == "options" => earlier.text = format!("{} {text}", earlier.text),
            _ => drop(self.0.insert(name, Value { text, origin })),
        }
    }

    fn check(&mut self) -> Result<(), Error> {
        for (name, _, takes) in SETTINGS {
            let Some(Value { text, origin }) = self.0.get_mut(name) else {
                continue;
            };
            match takes {
                Anything => {}
                OneOf(choices) => match choices
                    .iter()
                    .find(|choice| choice.eq_ignore_ascii_case(text))
                {
                    Some(choice) => (*choice).clone_into(text),
                    None => {
                        let problem = format!(
                            "has a value that is not supported: write {}",
                            choices.join(" or ")
                        );
                        return Err(Error::setting(&*origin, problem));
                    }
                },
                Nothing(fix) => {
                    return Err(Error::setting(&*origin, format!("is not supported: {fix}")));
                }
            }
        }
        Ok(())
    }
}

/// It quotes nothing, since any part may be a piece of the password.
fn malformed() -> Error {
    let fix = "cannot be parsed: write `postgres://user:password@host:port/name`, and percent-encode the password";
    Error::setting("the database URL", fix)
}

/// Gives each part of the URL under its setting's name.
fn split(url: &str) -> Option<Vec<(String, String)>> {
    let decode = |text: &str| {
        percent_decode_str(text)
            .decode_utf8()
            .ok()
            .map(String::from)
    };
    let (_scheme, rest) = url.split_once(':')?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
        None => ("", rest),
    };
    // An unescaped `/` or `?` has ended a password early. A query may name a user with `@`, and a file too.
    let is_plain = |pair: &str| {
        pair.split_once('=')
            .is_some_and(|(name, _)| SETTINGS.iter().any(|known| known.0 == name))
    };
    if database.contains('@')
        || query
            .split('&')
            .any(|pair| pair.contains('@') && !is_plain(pair) && !authority.contains('@'))
    {
        return None;
    }
    let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers
        .split(',')
        .map(|server| {
            server
                .rsplit_once(':')
                .filter(|_| !server.ends_with(']'))
                .unwrap_or((server, ""))
        })
        .unzip();
    if ports
        .iter()
        .any(|port| !port.is_empty() && port.parse::<u16>().is_err())
    {
        return None;
    }
    let ports = if ports.iter().all(|port| port.is_empty()) {
        String::new()
    } else {
        ports.join(",")
    };
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports),
        ("dbname", database.trim_start_matches('/')),
    ];
    let parts = parts
        .into_iter()
        .map(|(name, text)| Some((name.to_owned(), decode(text)?)));
    let parameters = query
        .split('&')
        .filter(|pair| !pair.is_empty())
        .map(|pair| {
            let (name, text) = pair
                .split_once('=')
                .filter(|(name, _)| !name.contains('@'))?;
            Some((decode(name)?, decode(&text.replace('+', " "))?))
        });
    parts.chain(parameters).collect()
}

/// A server's setting as a word of `options`.
fn option(name: &str, value: &str) -> String {
    format!(
        "-c {}",
        format!("{name}={value}")
            .replace('\\', r"\\")
            .replace(' ', r"\ ")
    )
}
