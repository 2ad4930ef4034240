//! The cached states in `outbox_snapshots`.

use async_trait::async_trait;

use super::statement::{Runner, parse, rows, texts};
use crate::error::Error;
use crate::recorded::Stream;

pub(crate) struct Statements {
    pub snapshot: &'static str,
    pub save_snapshot: &'static str,
}

#[async_trait]
pub(crate) trait Snapshots: Runner {
    fn statements(&self) -> &'static Statements;

    /// The one that is stored under `name`, or else under the stream's aggregate.
    async fn snapshot(
        &mut self,
        name: &str,
        stream: Stream<'_>,
    ) -> Result<Option<Snapshot>, Error> {
        let sql = self.statements().snapshot;
        let row = rows(
            self.driver(),
            sql,
            &texts![name, stream.key, stream.aggregate],
        )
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
