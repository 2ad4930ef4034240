//! Cached states. One that is not exactly what a replay would give is ignored.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use outbox_runtime::__private::Driver;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::database;
use crate::database::snapshots::Snapshot;
use crate::encryption::keyring::Keyring;
use crate::encryption::keys::Keys;
use crate::error::{BoxError, Error};
use crate::recorded::Stream;

/// How an [`Aggregate`](crate::Aggregate) is cached. A snapshot of another shape of state, or another version of the fold, is ignored.
pub struct Snapshots<A> {
    pub(crate) every: u64,
    fold_version: u32,
    shape: fn() -> String,
    /// Fails unless the text reads back as an equal state.
    write: fn(&A) -> Result<String, BoxError>,
    read: fn(&[u8]) -> Option<A>,
}

impl<A: Serialize + DeserializeOwned + JsonSchema + PartialEq> Snapshots<A> {
    /// A load saves its state once it has had to fold this many events.
    ///
    /// Raise `fold_version` whenever `apply` or an upcaster gives other results: the next loads then replay.
    pub fn every(events: u64, fold_version: u32) -> Self {
        Self {
            every: events.max(1),
            fold_version,
            shape: || schemars::schema_for!(A).as_value().to_string(),
            write: |state| {
                // serde's own messages may quote the state.
                let json = serde_json::to_string(state)
                    .map_err(|_| "the state cannot be written as JSON")?;
                let same = serde_json::from_str::<A>(&json).is_ok_and(|again| again == *state);
                if same {
                    Ok(json)
                } else {
                    Err("the state does not read back equal: does serde skip a field?".into())
                }
            },
            read: |json| serde_json::from_slice(json).ok(),
        }
    }
}

impl<A> Snapshots<A> {
    /// Gives the state, and its version in the stream.
    pub(crate) async fn read(
        &self,
        driver: &mut dyn Driver,
        stream: Stream<'_>,
        keyring: &mut Keyring,
        keys: &Keys,
    ) -> Result<Option<(A, u64)>, Error> {
        let Some(Snapshot {
            name,
            version,
            key_ids,
            state,
            digest,
        }) = database::on(driver)?
            .snapshot(&Self::name(stream), stream)
            .await?
        else {
            return Ok(None);
        };
        if digest != self.digest(&name, stream.key, version, &key_ids, &state) {
            return Ok(None);
        }
        let json = keyring.open_snapshot(keys, driver, &key_ids, state).await?;
        Ok(json
            .and_then(|json| keyring.run_for_snapshot(|| (self.read)(&json)))
            .map(|state| (state, version)))
    }

    /// The future does not borrow the state, which need not be `Sync`.
    pub(crate) fn save<'d>(
        &self,
        driver: &'d mut dyn Driver,
        stream: Stream<'d>,
        state: &A,
        version: u64,
        keyring: &mut Keyring,
    ) -> impl Future<Output = Result<(), BoxError>> + use<'d, A> {
        let snapshot = keyring
            .seal_snapshot(|| (self.write)(state))
            .map(|(key_ids, state)| {
                let name = Self::name(stream);
                let digest = self.digest(&name, stream.key, version, &key_ids, &state);
                Snapshot {
                    name,
                    version,
                    key_ids,
                    state,
                    digest,
                }
            });
        async move {
            let snapshot = snapshot?;
            Ok(database::on(driver)?
                .save_snapshot(stream.key, snapshot)
                .await?)
        }
    }

    /// Two types may fold one stream, so each has a row of its own. A type that is renamed or moved starts afresh.
    fn name(stream: Stream<'_>) -> String {
        let hash = Sha256::digest(std::any::type_name::<A>());
        format!(
            "{}/{}",
            stream.aggregate,
            BASE64_STANDARD_NO_PAD.encode(&hash[..9])
        )
    }

    fn digest(&self, name: &str, key: &str, version: u64, key_ids: &str, state: &str) -> String {
        let (shape, fold_version) = ((self.shape)(), self.fold_version.to_string());
        let parts = [
            name,
            &shape,
            &fold_version,
            key,
            &version.to_string(),
            key_ids,
            state,
        ];
        let hash = parts.iter().fold(Sha256::new(), |hash, part| {
            hash.chain_update(part).chain_update([0])
        });
        BASE64_STANDARD_NO_PAD.encode(hash.finalize())
    }
}
