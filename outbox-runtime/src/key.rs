//! The partition key.

use std::fmt;

use sha2::{Digest, Sha256};

use crate::probe::Wire;

const MAX_KEY_BYTES: usize = 1024;

/// The text that, with the aggregate, says which events keep their order.
///
/// It is the key field's JSON string or integer. Several fields make a compact JSON array.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PartitionKey {
    text: String,
    well_typed: bool,
}

impl PartitionKey {
    /// The key as text.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The text, or what is wrong with it.
    pub(crate) fn checked(self) -> Result<String, KeyFault> {
        if !self.well_typed {
            Err(KeyFault::Invalid(
                "is not written as a JSON string or integer: use a short identifier, or name the parts of a tuple or a \
                 struct on the event, as in `#[outbox(key = sku.0, key = sku.1)]`",
            ))
        } else if self.text.is_empty() {
            Err(KeyFault::Empty)
        } else if self.text.len() > MAX_KEY_BYTES {
            Err(KeyFault::Invalid(
                "is longer than 1024 bytes: use a short identifier as the key",
            ))
        } else if self.text.contains('\0') {
            Err(KeyFault::Invalid(
                "holds a NUL character: use a short identifier as the key",
            ))
        } else {
            Ok(self.text)
        }
    }
}

impl fmt::Display for PartitionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl AsRef<str> for PartitionKey {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

/// A stored format: partitions and the store's shards come from it, and `outbox_partition` repeats it in SQL.
pub fn key_hash(aggregate: &str, key: &str) -> u8 {
    Sha256::new()
        .chain_update(aggregate)
        .chain_update(" ")
        .chain_update(key)
        .finalize()[0]
}

pub(crate) enum KeyFault {
    Empty,
    Invalid(&'static str),
}

#[doc(hidden)]
pub fn partition_key<const N: usize>(parts: [Wire; N]) -> PartitionKey {
    let parts = parts.map(|part| part.0.unwrap_or_default());
    let well_typed = parts.iter().all(|json| {
        let digits = json.strip_prefix('-').unwrap_or(json);
        json.starts_with('"')
            || (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
    });
    let text = match parts.as_slice() {
        [] => String::new(),
        [json] if json.starts_with('"') => serde_json::from_str(json).unwrap_or_default(),
        [json] => json.clone(),
        several => format!("[{}]", several.join(",")),
    };
    PartitionKey { text, well_typed }
}
