//! Where a token for SASL's OAUTHBEARER comes from.

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Certificate, Client, Url};
use serde_json::Value;

use crate::address::Address;
use crate::error::{AddressError, printable};

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// For a token that does not say when it ends.
const ASSUMED_LIFE: Duration = Duration::from_secs(60);
pub(super) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

#[derive(Clone)]
pub(super) struct Token {
    pub text: String,
    pub ends_at: SystemTime,
}

pub(super) enum Issuer {
    /// Something else keeps it fresh.
    File(PathBuf),
    /// OAuth's client credentials grant.
    Endpoint {
        url: Url,
        id: String,
        secret: String,
        scope: Option<String>,
        authorities: Vec<Certificate>,
    },
    #[cfg(feature = "msk")]
    Msk(super::msk::Msk),
}

/// Whether librdkafka was built with a feature.
pub(super) fn is_built_in(feature: &str) -> bool {
    rdkafka::ClientConfig::new()
        .set("builtin.features", feature)
        .create_native_config()
        .is_ok()
}

impl Issuer {
    /// Takes the options that name one, and sets the mechanism in their place.
    pub fn take_from(address: &mut Address) -> Result<Option<Self>, AddressError> {
        const MECHANISMS: [&str; 2] = ["sasl.mechanism", "sasl.mechanisms"];
        let option = |name: &str| address.options.get(name).map(String::as_str);
        let mechanism = MECHANISMS.into_iter().find_map(option).map(str::to_owned);
        let has_endpoint = option("sasl.oauthbearer.token.endpoint.url").is_some();
        let issuer = match (option("sasl.oauthbearer.method"), option("token_file"), mechanism.as_deref()) {
            (Some("oidc"), ..) if is_built_in("oidc") => return Ok(None),
            (_, None, Some("AWS_MSK_IAM")) if !has_endpoint => Self::msk(address)?,
            (None, Some(_), None | Some("OAUTHBEARER")) if !has_endpoint => Self::File(address.options.remove("token_file").unwrap_or_default().into()),
            (_, None, None | Some("OAUTHBEARER")) if has_endpoint => Self::endpoint(address)?,
            (None, None, _) if !has_endpoint => return Ok(None),
            _ => return Err(address.error("needs one source of tokens, with no other SASL mechanism: `token_file`, `sasl.oauthbearer.token.endpoint.url` or `sasl.mechanism=AWS_MSK_IAM`")),
        };
        if address.login.is_some() {
            return Err(address.error("has both a login and a source of tokens: remove the login"));
        }
        address
            .options
            .retain(|name, _| !MECHANISMS.contains(&name.as_str()));
        address
            .options
            .insert(MECHANISMS[0].to_owned(), "OAUTHBEARER".to_owned());
        Ok(Some(issuer))
    }

    /// No error holds a token or a secret.
    pub async fn issue(&self) -> Result<Token, String> {
        match self {
            Self::File(path) => match std::fs::read_to_string(path) {
                Ok(text) => Token::new(text.trim_start_matches('\u{feff}').trim(), None),
                Err(error) => Err(format!("cannot read `token_file`: {error}")),
            },
            Self::Endpoint {
                url,
                id,
                secret,
                scope,
                authorities,
            } => {
                let client = Client::builder()
                    .timeout(TIMEOUT)
                    .redirect(reqwest::redirect::Policy::none());
                let client = client
                    .tls_certs_merge(authorities.iter().cloned())
                    .build()
                    .map_err(unreached)?;
                let scope = scope.iter().flat_map(|scope| {
                    ["&scope="]
                        .into_iter()
                        .chain(utf8_percent_encode(scope, RESERVED))
                });
                let request = client
                    .post(url.clone())
                    .basic_auth(id, Some(secret))
                    .header("content-type", "application/x-www-form-urlencoded");
                let response = request
                    .body(
                        ["grant_type=client_credentials"]
                            .into_iter()
                            .chain(scope)
                            .collect::<String>(),
                    )
                    .send()
                    .await
                    .map_err(unreached)?;
                let status = response.status();
                let answer: Value =
                    serde_json::from_slice(&response.bytes().await.map_err(unreached)?)
                        .unwrap_or_default();
                match answer["access_token"].as_str() {
                    Some(text) if status.is_success() => {
                        Token::new(text, answer["expires_in"].as_u64().map(Duration::from_secs))
                    }
                    _ => Err(format!(
                        "the token endpoint has answered {status} with no token: check the client's id, secret and scope"
                    )),
                }
            }
            #[cfg(feature = "msk")]
            Self::Msk(msk) => msk.issue().await,
        }
    }

    fn endpoint(address: &mut Address) -> Result<Self, AddressError> {
        let names = [
            "token.endpoint.url",
            "client.id",
            "client.secret",
            "scope",
            "method",
        ];
        let [url, id, secret, scope, _] =
            names.map(|name| address.options.remove(&format!("sasl.oauthbearer.{name}")));
        let is_private = |url: &Url| {
            url.scheme() == "https"
                || url.scheme() == "http"
                    && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
        };
        let Some(url) = url.and_then(|url| Url::parse(&url).ok()).filter(is_private) else {
            return Err(address.error("needs an `https://` URL for `sasl.oauthbearer.token.endpoint.url`, since the secret goes there"));
        };
        let (Some(id), Some(secret)) = (id, secret) else {
            return Err(address.error("needs `sasl.oauthbearer.client.id` and `sasl.oauthbearer.client.secret` for its token endpoint"));
        };
        let authorities = Certificate::from_pem_bundle(
            address
                .file("https.ca.location")?
                .unwrap_or_default()
                .as_bytes(),
        );
        let authorities = authorities
            .map_err(|_| address.error("needs certificates as PEM in `https.ca.location`"))?;
        Ok(Self::Endpoint {
            url,
            id,
            secret,
            scope,
            authorities,
        })
    }

    #[cfg(feature = "msk")]
    #[allow(clippy::unnecessary_wraps, reason = "without the feature it fails")]
    fn msk(address: &mut Address) -> Result<Self, AddressError> {
        Ok(Self::Msk(super::msk::Msk::new(address)))
    }

    #[cfg(not(feature = "msk"))]
    fn msk(address: &mut Address) -> Result<Self, AddressError> {
        Err(address.error("asks for AWS_MSK_IAM, which needs the feature `msk`"))
    }
}

impl Token {
    /// The broker checks a token. Its `exp` is read only to know when to fetch the next.
    fn new(text: &str, life: Option<Duration>) -> Result<Self, String> {
        let claims = text
            .split('.')
            .nth(1)
            .and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
        let expiry =
            claims.and_then(|json| serde_json::from_slice::<Value>(&json).ok()?["exp"].as_f64());
        let stated = expiry
            .and_then(|seconds| UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?));
        let ends_at = stated
            .or_else(|| SystemTime::now().checked_add(life?))
            .unwrap_or_else(|| SystemTime::now() + ASSUMED_LIFE);
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(
                "the token is empty, or is not one word: give the access token alone".to_owned(),
            );
        }
        Ok(Self {
            text: text.to_owned(),
            ends_at,
        })
    }

    pub fn time_left(&self) -> Duration {
        self.ends_at
            .duration_since(SystemTime::now())
            .unwrap_or_default()
    }
}

fn unreached(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        (*error).source()
    });
    printable(&format!(
        "cannot ask the token endpoint: {}",
        causes
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": ")
    ))
}
