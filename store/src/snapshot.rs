//! Cached states. One that is not exactly what a replay would give is ignored.
//!
//! No program can see whether a fold has changed, so a build reads only what it has saved itself. A stream has three
//! slots for each type of state, which lets builds run side by side, and bounds what the old ones leave behind.

use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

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

/// The id that the linker has given this program, which follows its code. Without one, each process is a build.
static BUILD: LazyLock<String> = LazyLock::new(|| {
    let id =
        buildid::build_id().map_or_else(|| uuid::Uuid::now_v7().as_bytes().to_vec(), Vec::from);
    format!(
        "{}.",
        BASE64_STANDARD_NO_PAD.encode(&Sha256::digest(id)[..12])
    )
});

/// A save deletes the stream's snapshots that other builds made more than so many milliseconds ago.
const STALE: u128 = 24 * 60 * 60 * 1000;

/// How an [`Aggregate`](crate::Aggregate) is cached. A snapshot that another build of the program has saved is ignored.
pub struct Snapshots<A> {
    pub(crate) every: u64,
    fold_version: u32,
    outlives_builds: bool,
    shape: fn() -> String,
    /// Fails unless the text reads back as an equal state.
    write: fn(&A) -> Result<String, BoxError>,
    read: fn(&[u8]) -> Option<A>,
}

impl<A: Serialize + DeserializeOwned + JsonSchema + PartialEq> Snapshots<A> {
    /// A load saves its state once it has had to fold this many events. A snapshot with another `fold_version` is
    /// ignored, which matters only with [`across_builds`](Self::across_builds).
    pub fn every(events: u64, fold_version: u32) -> Self {
        Self {
            every: events.max(1),
            fold_version,
            outlives_builds: false,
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
    /// Trusts the snapshots of every build that has the same `fold_version` and the same schema of state, which spares
    /// each stream a replay after a deploy. A change to `apply` or to an upcaster then gives wrong states unless that
    /// number is raised.
    #[must_use]
    pub fn across_builds(self) -> Self {
        Self {
            outlives_builds: true,
            ..self
        }
    }

    /// Gives the state, and its version in the stream.
    pub(crate) async fn read(
        &self,
        driver: &mut dyn Driver,
        stream: Stream<'_>,
        keyring: &mut Keyring,
        keys: &Keys,
    ) -> Result<Option<(A, u64)>, Error> {
        let Some(Snapshot {
            version,
            key_ids,
            state,
            digest,
            ..
        }) = database::on(driver)?
            .snapshot(&self.slots(stream), stream.key, self.tag())
            .await?
        else {
            return Ok(None);
        };
        // A row that names its build says nothing of whether the number was raised.
        let hash = if self.outlives_builds {
            &digest
        } else {
            digest.rsplit('.').next().unwrap_or_default()
        };
        if hash != self.digest(stream, version, &key_ids, &state) {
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
        let (slots, tag, now) = (
            self.slots(stream),
            self.tag(),
            UNIX_EPOCH.elapsed().unwrap_or_default().as_millis(),
        );
        let start = if self.outlives_builds {
            String::new()
        } else {
            format!("{tag}{now}.")
        };
        let sealed = keyring.seal_snapshot(|| (self.write)(state));
        let sealed = sealed.map(|(key_ids, state)| {
            (
                start + &self.digest(stream, version, &key_ids, &state),
                key_ids,
                state,
            )
        });
        async move {
            let ((digest, key_ids, state), mut database) = (sealed?, database::on(driver)?);
            let taken = database.snapshot_slots(&slots, stream).await?;
            let saved_at = |digest: &str| {
                digest
                    .split('.')
                    .nth(1)
                    .and_then(|time| time.parse().ok())
                    .unwrap_or(0_u128)
            };
            // Its own slot, or else a free one, or else the oldest.
            let rank = |slot: &&String| match taken.iter().find(|[name, _]| name == *slot) {
                Some([_, digest]) if digest.starts_with(tag) => (0, 0),
                None => (1, 0),
                Some([_, digest]) => (2, saved_at(digest)),
            };
            let name = slots
                .iter()
                .rev()
                .min_by_key(rank)
                .unwrap_or(&slots[0])
                .clone();
            let stale = taken.iter().filter(|[other, digest]| {
                *other != name && now.saturating_sub(saved_at(digest)) > STALE
            });
            let stale: Vec<_> = stale.map(|[other, _]| other).collect();
            database
                .save_snapshot(
                    stream.key,
                    Snapshot {
                        name,
                        version,
                        key_ids,
                        state,
                        digest,
                    },
                )
                .await?;
            for other in stale {
                database.delete_snapshot(other, stream.key).await?;
            }
            Ok(())
        }
    }

    /// What the digests of those that it trusts start with.
    fn tag(&self) -> &'static str {
        if self.outlives_builds { "" } else { &BUILD }
    }

    /// Across builds, only the first is used.
    fn slots(&self, stream: Stream<'_>) -> [String; 3] {
        let name = Self::name(stream);
        ["", "/2", "/3"]
            .map(|slot| [name.as_str(), if self.outlives_builds { "" } else { slot }].concat())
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

    fn digest(&self, stream: Stream<'_>, version: u64, key_ids: &str, state: &str) -> String {
        let (shape, fold_version) = ((self.shape)(), self.fold_version.to_string());
        let parts = [
            &Self::name(stream),
            &shape,
            &fold_version,
            stream.key,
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
