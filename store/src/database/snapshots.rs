//! The cached states in `outbox_snapshots`.

use async_trait::async_trait;

use super::statement::{Runner, parse, rows, texts};
use crate::error::Error;
use crate::recorded::Stream;

pub(crate) struct Statements {
    pub snapshot: &'static str,
    pub snapshot_slots: &'static str,
    pub save_snapshot: &'static str,
    pub delete_snapshot: &'static str,
}

#[async_trait]
pub(crate) trait Snapshots: Runner {
    fn statements(&self) -> &'static Statements;

    /// The one in these slots whose digest starts with `tag`.
    async fn snapshot(
        &mut self,
        [a, b, c]: &[String; 3],
        key: &str,
        tag: &str,
    ) -> Result<Option<Snapshot>, Error> {
        let sql = self.statements().snapshot;
        let row = rows(self.driver(), sql, &texts![a, b, c, key, tag])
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
    async fn snapshot_slots(
        &mut self,
        [a, b, c]: &[String; 3],
        stream: Stream<'_>,
    ) -> Result<Vec<[String; 2]>, Error> {
        let sql = self.statements().snapshot_slots;
        rows(
            self.driver(),
            sql,
            &texts![a, b, c, stream.aggregate, stream.key],
        )
        .await
    }

    async fn delete_snapshot(&mut self, name: &str, key: &str) -> Result<(), Error> {
        let sql = self.statements().delete_snapshot;
        Ok(self
            .driver()
            .execute(sql, &texts![name, key])
            .await
            .map(drop)?)
    }

    async fn save_snapshot(&mut self, key: &str, snapshot: Snapshot) -> Result<(), Error> {
        let (
            sql,
            Snapshot {
                name,
                version,
                key_ids,
                state,
                digest,
            },
        ) = (self.statements().save_snapshot, snapshot);
        let row = [
            name,
            key.to_owned(),
            version.to_string(),
            key_ids,
            digest,
            state,
        ];
        Ok(self.driver().execute(sql, &row).await.map(drop)?)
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
