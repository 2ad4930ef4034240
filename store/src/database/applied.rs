//! How far an inline projection has come in each stream, in `outbox_applied`.

use outbox_runtime::__private::{execute, rows};
use outbox_runtime::Dialect;

use super::checkpoints::ProjectionId;
use super::values::{parse, texts};
use super::{Database, sql};
use crate::error::Error;
use crate::recorded::Stream;

impl Database<'_> {
    /// Whether it has been given any stream as an inline projection.
    pub async fn has_applied(&mut self, id: ProjectionId<'_>) -> Result<bool, Error> {
        Ok(
            !rows::<1>(self.0, sql::HAS_APPLIED, &texts![id.name, id.version])
                .await?
                .is_empty(),
        )
    }

    /// Waits for every transaction that has called [`lock_applied`](Self::lock_applied), and holds up later ones until
    /// this one ends.
    pub async fn lock_all_applied(&mut self) -> Result<(), Error> {
        self.script_on(Dialect::Postgres, sql::postgres::LOCK_ALL_APPLIED)
            .await
    }

    /// Gives the stream's last version that the projection has had, and locks it until the transaction ends. `None` if
    /// the projection has been removed.
    pub async fn lock_applied(
        &mut self,
        id: ProjectionId<'_>,
        stream: Stream<'_>,
    ) -> Result<Option<u64>, Error> {
        let (sql, parameters) = (
            sql::LOCK_APPLIED,
            texts![id.name, id.version, stream.aggregate, stream.key],
        );
        rows(self.0, sql, &parameters)
            .await?
            .pop()
            .map(|[version]| parse(&version))
            .transpose()
    }

    pub async fn set_applied(
        &mut self,
        id: ProjectionId<'_>,
        stream: Stream<'_>,
        version: u64,
    ) -> Result<(), Error> {
        Ok(
            execute(self.0, sql::SET_APPLIED, &parameters(id, stream, version))
                .await
                .map(drop)?,
        )
    }

    pub async fn is_applied(
        &mut self,
        id: ProjectionId<'_>,
        stream: Stream<'_>,
        version: u64,
    ) -> Result<bool, Error> {
        Ok(
            !rows::<1>(self.0, sql::IS_APPLIED, &parameters(id, stream, version))
                .await?
                .is_empty(),
        )
    }

    /// Whether the projection has had this event, inline or from its projector.
    pub async fn has_reached(
        &mut self,
        id: ProjectionId<'_>,
        stream: Stream<'_>,
        version: u64,
    ) -> Result<bool, Error> {
        Ok(
            !rows::<1>(self.0, sql::HAS_REACHED, &parameters(id, stream, version))
                .await?
                .is_empty(),
        )
    }

    pub async fn delete_applied(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        Ok(
            execute(self.0, sql::DELETE_APPLIED, &texts![id.name, id.version])
                .await
                .map(drop)?,
        )
    }
}

fn parameters(id: ProjectionId<'_>, stream: Stream<'_>, version: u64) -> [String; 5] {
    texts![id.name, id.version, stream.aggregate, stream.key, version]
}
