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

    async fn snapshot(&mut self, stream: Stream<'_>) -> Result<Option<Snapshot>, Error> {
        let sql = self.statements().snapshot;
        let row = rows(self.driver(), sql, &texts![stream.aggregate, stream.key])
            .await?
            .pop();
        // A damaged snapshot is ignored.
        Ok(row.and_then(|[version, key_ids, state, digest]| {
            Some(Snapshot {
                version: parse(&version).ok()?,
                key_ids,
                state,
                digest,
            })
        }))
    }

    async fn save_snapshot(&mut self, stream: Stream<'_>, snapshot: Snapshot) -> Result<(), Error> {
        let (
            sql,
            Snapshot {
                version,
                key_ids,
                state,
                digest,
            },
        ) = (self.statements().save_snapshot, snapshot);
        let row = [
            stream.aggregate.to_owned(),
            stream.key.to_owned(),
            version.to_string(),
            key_ids,
            digest,
            state,
        ];
        Ok(self.driver().execute(sql, &row).await.map(drop)?)
    }
}

pub(crate) struct Snapshot {
    pub version: u64,
    pub key_ids: String,
    pub state: String,
    pub digest: String,
}
