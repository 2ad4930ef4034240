//! The cached states in `outbox_snapshots`.

use outbox_runtime::__private::{execute, rows};

use super::values::{parse, texts};
use super::{Database, sql};
use crate::error::Error;
use crate::recorded::Stream;

impl Database<'_> {
    /// The one in these slots whose digest starts with `tag`.
    pub async fn snapshot(
        &mut self,
        [a, b, c]: &[String; 3],
        key: &str,
        tag: &str,
    ) -> Result<Option<Snapshot>, Error> {
        let row = rows(self.0, sql::SNAPSHOT, &texts![a, b, c, key, tag])
            .await?
            .pop();
        // A damaged snapshot is ignored.
        Ok(row.and_then(|[name, version, key_ids, state, digest]| {
            Some(Snapshot {
                name,
                version: parse(&version).ok()?,
                key_ids,
                state,
                digest,
            })
        }))
    }

    /// The name and the digest of each row in these slots, and of one under the bare aggregate.
    pub async fn snapshot_slots(
        &mut self,
        [a, b, c]: &[String; 3],
        stream: Stream<'_>,
    ) -> Result<Vec<[String; 2]>, Error> {
        Ok(rows(
            self.0,
            sql::SNAPSHOT_SLOTS,
            &texts![a, b, c, stream.aggregate, stream.key],
        )
        .await?)
    }

    pub async fn delete_snapshot(&mut self, name: &str, key: &str) -> Result<(), Error> {
        Ok(execute(self.0, sql::DELETE_SNAPSHOT, &texts![name, key])
            .await
            .map(drop)?)
    }

    pub async fn save_snapshot(&mut self, key: &str, snapshot: Snapshot) -> Result<(), Error> {
        let (
            sql,
            Snapshot {
                name,
                version,
                key_ids,
                state,
                digest,
            },
        ) = (sql::SAVE_SNAPSHOT, snapshot);
        let row = [
            name,
            key.to_owned(),
            version.to_string(),
            key_ids,
            digest,
            state,
        ];
        Ok(execute(self.0, sql, &row).await.map(drop)?)
    }
}

pub(crate) struct Snapshot {
    /// The column `aggregatetype`.
    pub name: String,
    pub version: u64,
    pub key_ids: String,
    pub state: String,
    pub digest: String,
}
