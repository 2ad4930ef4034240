//! The types of event that each projection has passed over. They are rows of `outbox_projections`, so that they need
//! no migration. None has the worker 0, which keeps them out of the status.

use std::collections::BTreeSet;

use outbox_runtime::__private::{execute, rows};

use super::checkpoints::ProjectionId;
use super::values::texts;
use super::{Database, sql};
use crate::error::Error;

impl Database<'_> {
    pub async fn record_passed_over(
        &mut self,
        id: ProjectionId<'_>,
        types: BTreeSet<&str>,
    ) -> Result<(), Error> {
        let parameters = texts![prefix(id), id.version, serde_json::Value::from_iter(types)];
        Ok(execute(self.0, sql::RECORD_PASSED_OVER, &parameters)
            .await
            .map(drop)?)
    }

    pub async fn passed_over(&mut self, id: ProjectionId<'_>) -> Result<Vec<String>, Error> {
        let rows = rows(self.0, sql::PASSED_OVER, &texts![prefix(id), id.version]).await?;
        Ok(rows.into_iter().map(|[event_type]| event_type).collect())
    }

    pub async fn clear_passed_over(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        execute(
            self.0,
            sql::CLEAR_PASSED_OVER,
            &texts![prefix(id), id.version],
        )
        .await?;
        Ok(())
    }
}

/// A stored format. A row's name is this, and then the type.
fn prefix(id: ProjectionId<'_>) -> String {
    format!("{} (passed over) ", id.name)
}
