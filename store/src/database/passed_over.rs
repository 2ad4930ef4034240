//! The types of event that each projection has passed over. They are rows of `outbox_projections`, so that they need
//! no migration. None has the worker 0, which keeps them out of the status.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::checkpoints::ProjectionId;
use super::statement::{Runner, rows, texts};
use crate::error::Error;

#[allow(clippy::struct_field_names, reason = "each is named as its file")]
pub(crate) struct Statements {
    pub record_passed_over: &'static str,
    pub passed_over: &'static str,
    pub clear_passed_over: &'static str,
}

#[async_trait]
pub(crate) trait PassedOver: Runner {
    fn statements(&self) -> &'static Statements;

    async fn record_passed_over(
        &mut self,
        id: ProjectionId<'_>,
        types: BTreeSet<&str>,
    ) -> Result<(), Error> {
        let sql = self.statements().record_passed_over;
        let parameters = texts![prefix(id), id.version, serde_json::Value::from_iter(types)];
        Ok(self.driver().execute(sql, &parameters).await.map(drop)?)
    }

    async fn passed_over(&mut self, id: ProjectionId<'_>) -> Result<Vec<String>, Error> {
        let sql = self.statements().passed_over;
        let rows = rows(self.driver(), sql, &texts![prefix(id), id.version]).await?;
        Ok(rows.into_iter().map(|[event_type]| event_type).collect())
    }

    async fn clear_passed_over(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        let sql = self.statements().clear_passed_over;
        self.driver()
            .execute(sql, &texts![prefix(id), id.version])
            .await?;
        Ok(())
    }
}

/// A stored format. A row's name is this, and then the type.
fn prefix(id: ProjectionId<'_>) -> String {
    format!("{} (passed over) ", id.name)
}
