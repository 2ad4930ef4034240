//! Signs requests as Standard Webhooks specifies, in its symmetric scheme `v1`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub(super) const HEADERS: [&str; 3] = ["webhook-id", "webhook-timestamp", "webhook-signature"];

/// One key for each secret. A receiver accepts a request if any signature fits, which lets a secret be rotated.
pub(super) struct Signer(Vec<Hmac<Sha256>>);

impl Signer {
    /// Reads secrets with white space between them. The error quotes none of them.
    pub fn new(secrets: &str) -> Result<Self, String> {
        let key = |(index, secret): (usize, &str)| {
            let bytes = BASE64_STANDARD
                .decode(secret.strip_prefix("whsec_").unwrap_or(secret))
                .ok();
            let bytes = bytes.filter(|bytes| (24..=64).contains(&bytes.len()));
            bytes.and_then(|bytes| Hmac::new_from_slice(&bytes).ok()).ok_or_else(|| {
                format!(
                    "has a wrong `signing_secret`: secret {} is not `whsec_` and the base64 of 24 to 64 bytes, \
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
            return Err("has an empty `signing_secret`: give one, or remove the option".to_owned());
        }
        Ok(Self(keys))
    }

    /// The values of [`HEADERS`].
    pub fn sign(&self, id: String, unix_time: u64, body: &[u8]) -> [String; 3] {
        let start = format!("{id}.{unix_time}.");
        let signatures = self.0.iter().map(|key| {
            let tag = key
                .clone()
                .chain_update(&start)
                .chain_update(body)
                .finalize();
            format!("v1,{}", BASE64_STANDARD.encode(tag.into_bytes()))
        });
        [
            id,
            unix_time.to_string(),
            signatures.collect::<Vec<_>>().join(" "),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The vector that the specification's reference libraries are tested with.
    #[test]
    fn the_published_vector_is_met() {
        let signer = Signer::new(concat!("whsec_", "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")).unwrap();
        let [.., signature] = signer.sign(
            "msg_p5jXN8AQM9LWM0D4loKWxJek".to_owned(),
            1_614_265_330,
            br#"{"test": 2432232314}"#,
        );
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
