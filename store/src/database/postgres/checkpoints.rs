//! How far each projection has come, in `outbox_projections`.

use async_trait::async_trait;

use super::Postgres;
use crate::database::checkpoints::{Checkpoints, Statements};
use crate::database::statement::{sql, statements};
use crate::error::Error;

#[async_trait]
impl Checkpoints for Postgres<'_> {
    fn statements(&self) -> &'static Statements {
        statements!(
            checkpoints,
            add_checkpoint,
            advance_checkpoint,
            delete_checkpoints,
            set_workers,
            delete_finished_workers,
            set_built,
            has_other_version,
            set_error,
            record_set_up_error,
            serving
        )
    }

    async fn limit_idle_time(&mut self) -> Result<(), Error> {
        Ok(self.0.script(sql!(limit_idle_time)).await?)
    }
}
