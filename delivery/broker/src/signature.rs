//! Signs and checks a webhook's requests.
//!
//! `webhook-signature` is as Standard Webhooks specifies, in its symmetric scheme `v1`. That covers only the id and the
//! body, so `webhook-event-signature` covers the attributes too.

use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub const HEADERS: [&str; 4] = [
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
    "webhook-event-signature",
];

/// How far a request's time may be from the receiver's, in seconds.
const TOLERANCE: u64 = 300;

/// What a signature covers, besides the time.
pub struct Signed<'a> {
    pub id: &'a str,
    /// The type, the version, the aggregate, the key and the source.
    pub attributes: [&'a str; 5],
    pub body: &'a [u8],
}

/// One key for each secret. A receiver accepts a request if any signature fits, which lets a secret be rotated.
#[derive(Clone)]
pub struct Signer(Vec<Hmac<Sha256>>);

impl Signer {
    /// Reads secrets with white space between them. The error quotes none of them.
    pub fn new(secrets: &str) -> Result<Self, String> {
        let key = |(index, secret): (usize, &str)| {
            let bytes = BASE64_STANDARD
                .decode(secret.strip_prefix("whsec_").unwrap_or(secret))
                .ok();
            let bytes = bytes.filter(|bytes| (24..=64).contains(&bytes.len()));
            bytes
                .and_then(|bytes| Hmac::new_from_slice(&bytes).ok())
                .ok_or_else(|| {
                    format!(
                        "secret {} is not `whsec_` and the base64 of 24 to 64 bytes, \
                     as from `openssl rand -base64 32`",
                        index + 1
                    )
                })
        };
        let keys = secrets
            .split_whitespace()
            .enumerate()
            .map(key)
            .collect::<Result<Vec<_>, _>>()?;
        if keys.is_empty() {
            return Err("it is empty: give one, or leave the setting out".to_owned());
        }
        Ok(Self(keys))
    }

    /// The values of [`HEADERS`].
    pub fn sign(&self, event: &Signed<'_>, unix_time: u64) -> [String; 4] {
        let list = |start: String| {
            let tags = self
                .macs(&start, event.body)
                .map(|mac| mac.finalize().into_bytes());
            let signatures = tags.map(|tag| format!("v1,{}", BASE64_STANDARD.encode(tag)));
            signatures.collect::<Vec<_>>().join(" ")
        };
        [
            event.id.to_owned(),
            unix_time.to_string(),
            list(format!("{}.{unix_time}.", event.id)),
            list(event.start(unix_time)),
        ]
    }

    /// `header` gives a header of the request. The error says why the request is refused.
    pub fn verify<'a>(
        &self,
        event: &Signed<'_>,
        header: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<(), &'static str> {
        let [_, time, standard, signatures] = HEADERS.map(header);
        let (Some(time), Some(_)) = (time.and_then(|time| time.parse().ok()), standard) else {
            return Err("it is not signed: give the relay the same secret as its `signing_secret`");
        };
        let signatures = signatures
            .ok_or("its signature does not cover the event's name and key: upgrade the relay")?;
        let tags = signatures
            .split(' ')
            .filter_map(|one| BASE64_STANDARD.decode(one.strip_prefix("v1,")?).ok());
        let tags: Vec<_> = tags.collect();
        let fits = |mac: Hmac<Sha256>| tags.iter().any(|tag| mac.clone().verify_slice(tag).is_ok());
        if !self.macs(&event.start(time), event.body).any(fits) {
            return Err(
                "its signature does not fit: it was changed on its way, or the relay has another secret",
            );
        }
        if unix_time().abs_diff(time) > TOLERANCE {
            return Err(
                "it was signed more than 5 minutes from now: it is an old copy, or a clock is wrong",
            );
        }
        Ok(())
    }

    fn macs(&self, start: &str, body: &[u8]) -> impl Iterator<Item = Hmac<Sha256>> {
        self.0
            .iter()
            .map(move |key| key.clone().chain_update(start).chain_update(body))
    }
}

impl Signed<'_> {
    /// Each part has its length before it, so no other event has the same text, and neither has a standard signature.
    fn start(&self, unix_time: u64) -> String {
        let time = unix_time.to_string();
        let parts = [self.id, &time].into_iter().chain(self.attributes);
        parts
            .map(|part| format!("{}:{part},", part.len()))
            .collect::<Vec<_>>()
            .concat()
    }
}

pub fn unix_time() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVENT: Signed<'_> = Signed {
        id: "msg_p5jXN8AQM9LWM0D4loKWxJek",
        attributes: ["Placed", "1", "order", "42", "/shop"],
        body: br#"{"test": 2432232314}"#,
    };

    fn signer() -> Signer {
        Signer::new(concat!("whsec_", "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")).unwrap()
    }

    /// The vector that the specification's reference libraries are tested with.
    #[test]
    fn the_published_vector_is_met() {
        let [_, _, signature, _] = signer().sign(&EVENT, 1_614_265_330);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }

    #[test]
    fn a_request_is_accepted_only_near_its_time() {
        for (time, is_accepted) in [
            (unix_time(), true),
            (unix_time() - 400, false),
            (unix_time() + 400, false),
        ] {
            let values = signer().sign(&EVENT, time);
            let header = |name: &str| {
                HEADERS
                    .iter()
                    .position(|known| *known == name)
                    .map(|index| &*values[index])
            };
            assert_eq!(signer().verify(&EVENT, header).is_ok(), is_accepted);
        }
    }
}
