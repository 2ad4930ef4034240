//! The parts of an outbox's status.

use async_trait::async_trait;
use outbox_runtime::__private::ProjectionStatus;
use outbox_runtime::Dialect;

use super::connection::Sqlite;
use crate::database::script::{Job, Runner, sql};
use crate::database::status::{LiveRelay, PendingEvent, PendingType, Survey, projection};
use crate::error::Error;

#[async_trait]
impl Survey for Sqlite {
    async fn pending_types(&self) -> Result<Vec<PendingType>, Error> {
        self.all(Job::Survey, sql!("pending_types"), PendingType::read)
            .await
    }

    async fn next_events(&self) -> Result<Vec<PendingEvent>, Error> {
        self.all(Job::Survey, sql!("next_events"), PendingEvent::read)
            .await
    }

    async fn live_relays(&self) -> Result<Vec<LiveRelay>, Error> {
        self.all(Job::Read, sql!("live_relays"), LiveRelay::read)
            .await
    }

    async fn projections(&self) -> Result<Vec<ProjectionStatus>, Error> {
        self.all(
            Job::Survey,
            ProjectionStatus::__query(Dialect::Sqlite),
            projection,
        )
        .await
    }
}
