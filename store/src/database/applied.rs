//! How far an inline projection has come in each stream, in `outbox_applied`.

use async_trait::async_trait;

use super::checkpoints::ProjectionId;
use super::statement::{Runner, parse, rows, texts};
use crate::error::Error;
use crate::recorded::Stream;

pub(crate) struct Statements {
    pub lock_applied: &'static str,
    pub set_applied: &'static str,
    pub is_applied: &'static str,
    pub has_applied: &'static str,
    pub has_reached: &'static str,
    pub delete_applied: &'static str,
}

#[async_trait]
pub(crate) trait Applied: Runner {
    fn statements(&self) -> &'static Statements;

    /// Whether it has been given any stream as an inline projection.
    async fn has_applied(&mut self, id: ProjectionId<'_>) -> Result<bool, Error> {
        let sql = self.statements().has_applied;
        Ok(!rows::<1>(self.driver(), sql, &texts![id.name, id.version])
            .await?
            .is_empty())
    }

    /// Waits for every transaction that has called [`lock_applied`](Self::lock_applied), and holds up later ones until
    /// this one ends.
    async fn lock_all_applied(&mut self) -> Result<(), Error>;

    /// Gives the stream's last version that the projection has had, and locks it until the transaction ends. `None` if
    /// the projection has been removed.
    async fn lock_applied(
        &mut self,
        id: ProjectionId<'_>,
        stream: Stream<'_>,
    ) -> Result<Option<u64>, Error> {
        let (sql, parameters) = (
            self.statements().lock_applied,
            texts![id.name, id.version, stream.aggregate, stream.key],
        );
        rows(self.driver(), sql, &parameters)
            .await?
            .pop()
            .map(|[version]| parse(&version))
            .transpose()
    }

    async fn set_applied(
        &mut self,
        id: ProjectionId<'_>,
        stream: Stream<'_>,
        version: u64,
    ) -> Result<(), Error> {
        let sql = self.statements().set_applied;
        Ok(self
            .driver()
            .execute(sql, &parameters(id, stream, version))
            .await
            .map(drop)?)
    }

    async fn is_applied(
        &mut self,
        id: ProjectionId<'_>,
        stream: Stream<'_>,
        version: u64,
    ) -> Result<bool, Error> {
        let sql = self.statements().is_applied;
        Ok(!self
            .driver()
            .query(sql, &parameters(id, stream, version))
            .await?
            .is_empty())
    }

    /// Whether the projection has had this event, inline or from its projector.
    async fn has_reached(
        &mut self,
        id: ProjectionId<'_>,
        stream: Stream<'_>,
        version: u64,
    ) -> Result<bool, Error> {
        let sql = self.statements().has_reached;
        Ok(!self
            .driver()
            .query(sql, &parameters(id, stream, version))
            .await?
            .is_empty())
    }

    async fn delete_applied(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        let sql = self.statements().delete_applied;
        Ok(self
            .driver()
            .execute(sql, &texts![id.name, id.version])
            .await
            .map(drop)?)
    }
}

fn parameters(id: ProjectionId<'_>, stream: Stream<'_>, version: u64) -> [String; 5] {
    texts![id.name, id.version, stream.aggregate, stream.key, version]
}
