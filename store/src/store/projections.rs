//! Adding projections, and asking how far they have come.

use std::sync::Arc;
use std::time::Duration;

use outbox_runtime::__private::ProjectionStatus;

use super::Store;
use super::append::Appended;
use super::projector::{POLL, Projector};
use crate::database;
use crate::database::checkpoints::ProjectionId;
use crate::error::Error;
use crate::pool::Pool;
use crate::projection::Projection;
use crate::projection::set_up::{check_kind, check_nothing_is_missed, register};
use crate::recorded::Stream;

impl<P: Pool> Store<P> {
    /// Updates a projection in the transaction of each append through this store, and sets it up if it is new.
    ///
    /// Run its [`projector`](Self::projector) too. That brings in the streams that nothing appends to, and appends by
    /// processes that lack the projection.
    pub async fn with_inline<Q: Projection<Connection = P::Connection>>(
        mut self,
        projection: Q,
    ) -> Result<Self, Error> {
        const {
            assert!(
                Q::INLINE,
                "give this projection `const INLINE: bool = true;`"
            )
        };
        register(&self.pool, &projection, 1).await?;
        check_nothing_is_missed(&self.pool, &projection).await?;
        check_kind(&self.pool, &projection).await?;
        self.inline.push(Arc::new(projection));
        Ok(self)
    }

    /// What builds a projection from history, and then keeps it up to date.
    pub fn projector<Q: Projection<Connection = P::Connection>>(
        &self,
        projection: Q,
    ) -> Projector<P> {
        Projector::new(self.clone(), Arc::new(projection))
    }

    /// Waits until a projection has taken in an append whose transaction has committed.
    pub async fn wait_for<Q: Projection>(
        &self,
        appended: &Appended,
        timeout: Duration,
    ) -> Result<(), Error> {
        let id = ProjectionId {
            name: Q::NAME,
            version: Q::VERSION,
        };
        let stream = Stream {
            aggregate: appended.aggregate,
            key: &appended.key,
        };
        let wait = async {
            let mut polls = 0_u32;
            while appended.version > 0
                && !database::on(self.pool.__any().__acquire().await?.driver())?
                    .has_reached(id, stream, appended.version)
                    .await?
            {
                polls = polls.saturating_add(1);
                tokio::time::sleep(POLL.after(polls)).await;
            }
            Ok(())
        };
        tokio::time::timeout(timeout, wait)
            .await
            .unwrap_or(Err(Error::Timeout { name: Q::NAME }))
    }

    /// Every projection that has been set up, or has failed to be, by name and version.
    pub async fn projections(&self) -> Result<Vec<ProjectionStatus>, Error> {
        database::on(self.pool.__any().__acquire().await?.driver())?
            .statuses()
            .await
    }

    /// Whether [`remove_projection`](Self::remove_projection) would find this version.
    pub async fn has_projection(&self, name: &str, version: u32) -> Result<bool, Error> {
        let all = self.projections().await?;
        Ok(all
            .iter()
            .any(|one| one.name == name && one.version == version))
    }

    /// The highest version of a projection that has been built and has caught up: the one that readers should use.
    pub async fn serving(&self, name: &str) -> Result<Option<u32>, Error> {
        database::on(self.pool.__any().__acquire().await?.driver())?
            .serving(name)
            .await
    }

    /// Deletes a version's checkpoints, and leaves its tables to you. Stop its projectors first to retire it. One that
    /// runs on sets it up again and rebuilds it in place, and its tables are incomplete meanwhile.
    pub async fn remove_projection(&self, name: &str, version: u32) -> Result<(), Error> {
        let (mut tx, id) = (
            self.pool.__any().__begin(database::sql::BEGIN).await?,
            ProjectionId { name, version },
        );
        if !database::on(tx.driver())?.checkpoints(id).await?.is_empty() {
            database::on(tx.driver())?.record_removal(id).await?;
        }
        database::on(tx.driver())?.delete_checkpoints(id).await?;
        database::on(tx.driver())?.clear_set_up_error(id).await?;
        database::on(tx.driver())?.clear_passed_over(id).await?;
        database::on(tx.driver())?.delete_applied(id).await?;
        Ok(tx.commit().await?)
    }
}
