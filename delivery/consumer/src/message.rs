//! What a broker has delivered: an event, or something else.

use std::fmt::Display;
use std::sync::Arc;

use outbox_runtime::{Envelope, EnvelopeError, EventId, OwnedEnvelope};
use sha2::{Digest as _, Sha256};

use crate::digest::Digest;

#[derive(Clone)]
pub(crate) struct Message {
    pub id: EventId,
    pub key_hash: KeyHash,
    pub digest: Digest,
    /// Of the payload and the headers.
    pub bytes: usize,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Event(OwnedEnvelope),
    Other {
        headers: Vec<(String, String)>,
        payload: Vec<u8>,
        error: EnvelopeError,
    },
}

/// Stands for an aggregate and a key, which may be of any length. It is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct KeyHash(pub Arc<str>);

impl KeyHash {
    pub fn new(aggregate: &str, key: &str) -> Self {
        let length = (aggregate.len() as u64).to_be_bytes();
        let hash = Sha256::new()
            .chain_update(length)
            .chain_update(aggregate)
            .chain_update(key)
            .finalize();
        Self(hex::encode(&hash[..16]).into())
    }
}

impl Message {
    /// One that is no event gets an id and a key of its own, so that nothing waits behind it.
    pub fn new(headers: &[(impl AsRef<str>, impl AsRef<[u8]>)], payload: &[u8]) -> Self {
        let sizes = headers
            .iter()
            .map(|(name, value)| name.as_ref().len() + value.as_ref().len());
        let bytes = payload.len() + sizes.sum::<usize>();
        let error = match Envelope::from_headers(
            headers.iter().map(|(name, value)| (name, value)),
            payload,
        ) {
            Ok(envelope) => {
                return Self {
                    bytes,
                    ..envelope.into()
                };
            }
            Err(error) => error,
        };
        let text = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
        let headers = headers
            .iter()
            .map(|(name, value)| (name.as_ref().to_owned(), text(value.as_ref())))
            .collect();
        let id = uuid::Uuid::now_v7();
        let content = Content::Other {
            headers,
            payload: payload.to_vec(),
            error,
        };
        Self {
            id: id.into(),
            bytes,
            key_hash: KeyHash(id.to_string().into()),
            digest: Digest(1),
            content,
        }
    }

    /// Gives one that is no event the same id in each delivery, where the broker tells its place.
    pub fn at(mut self, place: impl Display) -> Self {
        if let Content::Other { payload, .. } = &self.content {
            let id = derived_id(place, payload);
            (self.id, self.key_hash) = (id, KeyHash(id.to_string().into()));
        }
        self
    }

    /// The same event under an id of its own, for when another has claimed the one that it came with.
    pub fn renamed(&self) -> Self {
        Self {
            id: derived_id(self.id, &self.digest.0.to_be_bytes()),
            ..self.clone()
        }
    }

    pub fn envelope(&self) -> Result<Envelope<'_>, &EnvelopeError> {
        match &self.content {
            Content::Event(envelope) => Ok(envelope.as_envelope()),
            Content::Other { error, .. } => Err(error),
        }
    }

    /// With the payload, what [`new`](Self::new) makes the same message of.
    pub fn headers(&self) -> Vec<(String, String)> {
        match &self.content {
            Content::Event(envelope) => envelope.as_envelope().__to_headers(),
            Content::Other { headers, .. } => headers.clone(),
        }
    }

    pub fn payload(&self) -> &[u8] {
        match &self.content {
            Content::Event(envelope) => envelope.as_envelope().payload(),
            Content::Other { payload, .. } => payload,
        }
    }
}

impl From<Envelope<'_>> for Message {
    fn from(envelope: Envelope<'_>) -> Self {
        let key_hash = KeyHash::new(envelope.aggregate(), envelope.key());
        Self {
            id: envelope.id(),
            bytes: envelope.payload().len(),
            key_hash,
            digest: Digest::of(&envelope),
            content: Content::Event(envelope.into_owned()),
        }
    }
}

fn derived_id(origin: impl Display, content: &[u8]) -> EventId {
    let hash = Sha256::new()
        .chain_update(format!("{origin}\n"))
        .chain_update(content)
        .finalize();
    uuid::Builder::from_custom_bytes(std::array::from_fn(|index| hash[index]))
        .into_uuid()
        .into()
}

/// A type's or an aggregate's name as the tables hold it: in ASCII, and of a bounded length.
pub(crate) fn stored_name(text: &str) -> String {
    text.escape_default().take(300).collect()
}

#[cfg(test)]
mod tests {
    use super::{KeyHash, Message};

    #[test]
    fn a_message_that_is_no_event_is_known_by_its_place() {
        let id = |place| Message::new(&[("a", "b")], b"").at(place).id;
        assert!(id(1) == id(1) && id(1) != id(2));
    }

    #[test]
    fn the_stored_hash_of_a_key_stays_as_it_is() {
        assert_eq!(
            &*KeyHash::new("order", "42").0,
            "26723ebf94dc390fef13b377be6ff089"
        );
        assert_ne!(KeyHash::new("order", "42"), KeyHash::new("order4", "2"));
    }
}
