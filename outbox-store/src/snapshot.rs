//! Cached states. One that is not exactly what a replay would give is ignored.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use outbox_runtime::__private::Driver;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::keys::{Keyring, Keys};
use crate::pool::{parse, rows, texts};
use crate::{Aggregate, BoxError, Error, Loaded};

/// How an [`Aggregate`] is cached. A snapshot of another shape of state, or another version of the fold, is ignored.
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
                let json = serde_json::to_string(state).map_err(|_| "the state cannot be written as JSON")?;
                let same = serde_json::from_str::<A>(&json).is_ok_and(|again| again == *state);
                if same { Ok(json) } else { Err("the state does not read back equal: does serde skip a field?".into()) }
            },
            read: |json| serde_json::from_slice(json).ok(),
        }
    }
}

impl<A: Aggregate> Snapshots<A> {
    pub(crate) async fn read(
        &self,
        driver: &mut dyn Driver,
        key: &str,
        keyring: &mut Keyring,
        keys: &Keys,
    ) -> Result<Option<Loaded<A>>, Error> {
        let sql = "SELECT CAST(stream_version AS text), key_ids, state, digest FROM outbox_snapshots \
                   WHERE aggregatetype = $1 AND aggregateid = $2";
        let Some([version, key_ids, state, digest]) = rows(driver, sql, &texts![A::NAME, key]).await?.pop() else {
            return Ok(None);
        };
        if digest != self.digest([key, &version, &key_ids, &state]) {
            return Ok(None);
        }
        let json = keyring.open_snapshot(keys, driver, &key_ids, state).await?;
        let version = parse(&version)?;
        Ok(json.and_then(|json| keyring.lend_to_snapshot(|| (self.read)(&json))).map(|state| Loaded { state, version }))
    }

    pub(crate) fn save<'d>(
        &self,
        driver: &'d mut dyn Driver,
        key: &str,
        loaded: &Loaded<A>,
        keyring: &mut Keyring,
    ) -> impl Future<Output = Result<(), BoxError>> + use<'d, A> {
        let parameters = keyring.seal_snapshot(|| (self.write)(&loaded.state)).map(|(key_ids, state)| {
            let version = loaded.version.to_string();
            let digest = self.digest([key, &version, &key_ids, &state]);
            [A::NAME.to_owned(), key.to_owned(), version, key_ids, digest, state]
        });
        let sql = "INSERT INTO outbox_snapshots VALUES ($1, $2, CAST($3 AS bigint), $4, $5, $6) \
                   ON CONFLICT (aggregatetype, aggregateid) DO UPDATE SET stream_version = excluded.stream_version, \
                   key_ids = excluded.key_ids, digest = excluded.digest, state = excluded.state";
        async move { Ok(driver.execute(sql, &parameters?).await.map(drop)?) }
    }

    fn digest(&self, row: [&str; 4]) -> String {
        let (shape, fold_version) = ((self.shape)(), self.fold_version.to_string());
        let parts = [A::NAME, &shape, &fold_version].into_iter().chain(row);
        let hash = parts.fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]));
        BASE64_STANDARD_NO_PAD.encode(hash.finalize())
    }
}
