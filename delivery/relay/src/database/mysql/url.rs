//! Reading a MySQL URL.

use std::collections::HashMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};

use super::authority::Authority;
use crate::error::Error;

/// What sqlx reads. It ignores any other setting, so a misspelt `ssl-mode` would connect without TLS.
const SETTINGS: [&str; 15] = [
    "ssl-mode",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
    "tls-sni-servername",
    "socket",
    "charset",
    "collation",
    "time-zone",
    "statement-cache-capacity",
    "sslmode",
    "sslca",
    "sslcert",
    "sslkey",
    "timezone",
];

pub(super) fn parse(url: &str) -> Result<(MySqlConnectOptions, Option<Authority>), Error> {
    let wrong = |problem: &str| Error::setting("the database URL", problem);
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    // Otherwise a part of the password would be taken for a host, a database or a setting, and be shown.
    if address
        .find(['/', '?', '#'])
        .is_some_and(|end| address[end..].contains('@'))
    {
        return Err(wrong(
            "has an `@` after its host: percent-encode `/`, `?` and `#` in a password, and `@` elsewhere",
        ));
    }
    let query = address.split_once('?').map_or("", |(_, query)| query);
    let mut values = HashMap::new();
    for setting in query.split('&').filter(|setting| !setting.is_empty()) {
        let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
        let name = percent_decode_str(name).decode_utf8_lossy();
        let value = percent_decode_str(&value.replace('+', " "))
            .decode_utf8_lossy()
            .into_owned();
        values.insert(name.replace('-', ""), value);
        if !SETTINGS.contains(&&*name) {
            return Err(wrong(&format!(
                "has the setting `{}`, which is not supported: use one of {}",
                name.escape_debug(),
                SETTINGS.join(", ")
            )));
        }
    }
    let options: MySqlConnectOptions = url
        .parse()
        .map_err(|error| wrong(&format!("cannot be parsed: {error}")))?;
    if options.get_database().is_none() {
        return Err(wrong(
            "names no database: write `mysql://user:password@host/name`",
        ));
    }
    let file = |name| values.get(name).map(PathBuf::from);
    let authority = match (options.get_ssl_mode(), file("sslca")) {
        (MySqlSslMode::VerifyCa | MySqlSslMode::VerifyIdentity, Some(authority)) => {
            let name = values
                .get("tlssniservername")
                .map_or(options.get_host(), String::as_str);
            Some(Authority {
                file: authority,
                identity: file("sslcert").zip(file("sslkey")),
                server_name: name.trim_matches(['[', ']']).to_owned(),
            })
        }
        (_, Some(_)) => {
            return Err(wrong(
                "has `ssl-ca` and would not check the server's certificate: add `ssl-mode=verify_identity`",
            ));
        }
        (MySqlSslMode::VerifyCa, None) => {
            return Err(wrong(
                "has `ssl-mode=verify_ca` and no `ssl-ca`, so it would take any public certificate for any name: add \
                 `ssl-ca`, or use `ssl-mode=verify_identity`",
            ));
        }
        (_, None) => None,
    };
    Ok((options.disable_statement_logging(), authority))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_wrong_url_is_refused_without_its_password() {
        for (url, says) in [
            ("mysql://u:secret@h/d?ssl-mod=REQUIRED", "`ssl-mod`"),
            ("mysql://u:secret@h/d?ssl-mode=REQUIRE", "REQUIRE"),
            ("mysql://u@h/d?password=secret", "`password`"),
            ("mysql://u:1?secret@h/d", "percent-encode"),
            ("mysql://u:1/secret@h/d", "percent-encode"),
            ("mysql://u:secret@h:port/d", "port"),
            ("mysql://u:secret@h/d?ssl-mode=verify_ca", "no `ssl-ca`"),
            ("mariadb://u:secret@h", "names no database"),
        ] {
            let error = parse(url).err().unwrap().to_string();
            assert!(error.contains(says) && !error.contains("secret"), "{error}");
        }
        assert!(parse("mariadb://u:p%2F@h/d?ssl-mode=REQUIRED&").is_ok());
    }
}
