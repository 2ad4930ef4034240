//! Amazon MSK's IAM login. Its token is a signed URL, which is never fetched.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::utf8_percent_encode;

use super::token::{RESERVED, TIMEOUT, Token};
use crate::address::Address;
use crate::aws::Settings;

const LIFE: Duration = Duration::from_secs(900);

pub(super) struct Msk(Settings);

impl Msk {
    /// A broker's host names its region, as in `b-1.shop.abc.c2.kafka.eu-west-1.amazonaws.com`.
    pub fn new(address: &mut Address) -> Self {
        let of_host = address
            .hosts
            .split_once(".amazonaws.com")
            .and_then(|(before, _)| before.rsplit('.').next());
        let region = address
            .options
            .remove("region")
            .or_else(|| of_host.map(str::to_owned));
        Self(Settings {
            region,
            endpoint: None,
            timeout: TIMEOUT,
        })
    }

    pub async fn issue(&self) -> Result<Token, String> {
        let config = self.0.load().await.map_err(|error| error.to_string())?;
        let (provider, region) = config
            .credentials_provider()
            .zip(config.region())
            .ok_or("AWS's settings have no credentials")?;
        let credentials = provider.provide_credentials().await;
        let credentials =
            credentials.map_err(|error| format!("cannot get AWS's credentials: {error}"))?;
        token(credentials, region.as_ref(), SystemTime::now())
            .map_err(|error| format!("cannot sign a token for MSK: {error}"))
    }
}

fn token(
    credentials: Credentials,
    region: &str,
    now: SystemTime,
) -> Result<Token, Box<dyn std::error::Error>> {
    let ends_at = credentials
        .expiry()
        .map_or(now + LIFE, |expiry| expiry.min(now + LIFE));
    let mut url = format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
    let (identity, mut settings) = (credentials.into(), SigningSettings::default());
    (settings.signature_location, settings.expires_in) =
        (SignatureLocation::QueryParams, Some(LIFE));
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("kafka-cluster")
        .time(now)
        .settings(settings)
        .build()?;
    let request = SignableRequest::new(
        "GET",
        url.as_str(),
        std::iter::empty(),
        SignableBody::Bytes(&[]),
    )?;
    let (signed, _) = sign(request, &parameters.into())?.into_parts();
    for (name, value) in signed.params() {
        url.extend(
            ["&", name, "="]
                .into_iter()
                .chain(utf8_percent_encode(value, RESERVED)),
        );
    }
    Ok(Token {
        text: BASE64_URL_SAFE_NO_PAD.encode(url + "&User-Agent=outbox"),
        ends_at,
    })
}

#[test]
fn a_token_has_the_signature_that_the_python_signer_of_aws_gives() {
    let credentials = Credentials::new(
        "AKIDEXAMPLE",
        "secret",
        Some("to/ken+=".to_owned()),
        None,
        "test",
    );
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
    let url = BASE64_URL_SAFE_NO_PAD
        .decode(token(credentials, "eu-west-1", now).unwrap().text)
        .unwrap();
    let url = String::from_utf8(url).unwrap();
    for part in [
        "X-Amz-Signature=8dd5ee4415a5a87f5943660610e88ff91495110895040876a4d1a47a761b0675&",
        "X-Amz-Security-Token=to%2Fken%2B%3D&",
        "X-Amz-Expires=900&",
    ] {
        assert!(url.contains(part), "{url}");
    }
}
