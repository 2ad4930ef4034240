//! What SQS, SNS and MSK share: AWS's usual settings, and the name of a queue or a topic.

use std::error::Error;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

use crate::address::{Address, Kind};
use crate::error::{AddressError, ConnectError, printable};

/// The most messages in one request, to send or to receive.
pub const BATCH: usize = 10;

/// What an address gives in place of AWS's own settings.
#[derive(Clone)]
pub struct Settings {
    pub region: Option<String>,
    pub endpoint: Option<String>,
    pub timeout: Duration,
}

/// A queue or a topic.
#[derive(Clone)]
pub struct Resource {
    pub settings: Settings,
    /// It may hold `{aggregate}`.
    pub name: String,
    /// Its owner, where that is not the caller.
    pub account: Option<String>,
    pub is_fifo: bool,
}

impl Settings {
    /// It asks for no credentials yet.
    pub async fn load(&self) -> Result<SdkConfig, ConnectError> {
        let client = aws_smithy_http_client::Builder::new()
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .build_https();
        // The relay and the consumer try again by themselves.
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(client)
            .retry_config(RetryConfig::disabled())
            .timeout_config(
                TimeoutConfig::builder()
                    .operation_timeout(self.timeout)
                    .build(),
            );
        if let Some(region) = &self.region {
            loader = loader.region(Region::new(region.clone()));
        }
        if let Some(endpoint) = &self.endpoint {
            loader = loader.endpoint_url(endpoint);
        }
        let config = Box::pin(loader.load()).await;
        match config.region() {
            Some(_) => Ok(config),
            None => Err(ConnectError::new(
                "no AWS region is set: set AWS_REGION, or the option `region`",
            )),
        }
    }
}

impl Resource {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let (kind, longest) = if address.kind() == Kind::Sqs {
            ("queue", 80)
        } else {
            ("topic", 256)
        };
        let (name, timeout) = (address.hosts.clone(), address.timeout()?);
        let [region, endpoint, account, unordered] = ["region", "endpoint", "account", "unordered"]
            .map(|option| address.options.remove(option));
        let stem = name
            .strip_suffix(".fifo")
            .unwrap_or(&name)
            .replace("{aggregate}", "a");
        let is_name = !stem.is_empty()
            && name.len() <= longest
            && stem
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        // AWS gives this ending to every FIFO queue and topic, and to no other.
        let is_fifo = stem.len() < name.replace("{aggregate}", "a").len();
        let problem = match (is_fifo, unordered.as_deref()) {
            _ if address.login.is_some() => {
                "has a login: remove it, and give AWS's credentials in its usual settings"
                    .to_owned()
            }
            _ if !is_name || !address.path.is_empty() => {
                format!(
                    "must be the {kind}'s name alone, of up to {longest} letters, digits, `-` and `_`: give its owner as the option `account`"
                )
            }
            (true, None) | (false, Some("true")) => {
                return Ok(Self {
                    settings: Settings {
                        region,
                        endpoint,
                        timeout,
                    },
                    name,
                    account,
                    is_fifo,
                });
            }
            (true, Some(_)) => format!("is a FIFO {kind}, which keeps order: remove `unordered`"),
            (false, _) => format!(
                "is no FIFO {kind}, so a key's events would arrive in any order: use one whose name ends in `.fifo`, or add `?unordered=true`"
            ),
        };
        Err(address.error(problem))
    }
}

/// Why a call has failed. The SDK's own text for it has the whole response.
pub fn describe<E: Error + ProvideErrorMetadata + 'static, R: std::fmt::Debug + 'static>(
    error: &SdkError<E, R>,
) -> String {
    if let Some(code) = error.code() {
        return refusal(code, error.message());
    }
    let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    printable(
        &causes
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": "),
    )
}

/// The later lines of an answer about a signature quote the request, with its session token.
pub fn refusal(code: &str, message: Option<&str>) -> String {
    printable(&format!(
        "{code}: {}",
        message
            .unwrap_or_default()
            .lines()
            .next()
            .unwrap_or_default()
    ))
}
