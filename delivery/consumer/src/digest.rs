//! What tells a duplicate from another event with the same id. It is a stored format.

use outbox_runtime::Envelope;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Digest(pub i64);

impl Digest {
    /// In place of a digest, in a claim whose handler has not finished.
    pub const UNFINISHED: Self = Self(0);

    /// It leaves out what differs between two writes or two deliveries of one event: the time, the headers, the JSON's
    /// layout, and the ciphertext of a personal value.
    pub fn of(event: &Envelope<'_>) -> Self {
        let mut hash = Sha256::new();
        for text in [event.aggregate(), event.event_type(), event.key()] {
            add(&mut hash, b't', text.as_bytes());
        }
        match serde_json::from_slice(event.payload()) {
            Ok(value) => add_value(&mut hash, &value),
            Err(_) => add(&mut hash, b'b', event.payload()),
        }
        let hash = hash.finalize();
        Self(i64::from_be_bytes(std::array::from_fn(|index| hash[index])) | 1)
    }
}

fn add(hash: &mut Sha256, kind: u8, bytes: &[u8]) {
    hash.update([kind]);
    hash.update((bytes.len() as u64).to_be_bytes());
    hash.update(bytes);
}

fn add_value(hash: &mut Sha256, value: &Value) {
    match value {
        Value::String(text) => add(hash, b't', text.as_bytes()),
        Value::Array(items) => {
            add(hash, b'a', &(items.len() as u64).to_be_bytes());
            items.iter().for_each(|item| add_value(hash, item));
        }
        Value::Object(members)
            if members.len() == 1 && members.get("sealed").is_some_and(Value::is_string) =>
        {
            add(hash, b's', b"");
        }
        Value::Object(members) => {
            add(hash, b'o', &(members.len() as u64).to_be_bytes());
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(name, _)| *name);
            for (name, member) in members {
                add(hash, b't', name.as_bytes());
                add_value(hash, member);
            }
        }
        // So 100, 100.0 and 1e2 are one number.
        Value::Number(number) if number.is_f64() => {
            add(
                hash,
                b'n',
                number.as_f64().unwrap_or_default().to_string().as_bytes(),
            );
        }
        other => add(hash, b'n', other.to_string().as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::{Digest, Envelope};

    fn digest(payload: &str) -> i64 {
        let headers = [
            ("ce-id", "0193e6a2-7b1c-7000-8000-000000000001"),
            ("ce-type", "Paid"),
            ("ce-dataversion", "1"),
            ("ce-partitionkey", "42"),
            ("ce-time", "2026-03-03T10:00:00Z"),
        ];
        Digest::of(&Envelope::from_headers(headers, payload.as_bytes()).unwrap()).0
    }

    #[test]
    fn it_follows_the_value_and_not_its_spelling() {
        let stored = digest(r#"{"a":100,"b":["x",{"sealed":"one"}]}"#);
        assert_eq!(
            stored, -6_620_180_527_332_141_511,
            "the stored format has changed"
        );
        assert_eq!(
            digest(r#"{ "b": ["\u0078", {"sealed": "other"}], "a": 1e2 }"#),
            stored
        );
        assert_ne!(digest(r#"{"a":101,"b":["x",{"sealed":"one"}]}"#), stored);
    }
}
