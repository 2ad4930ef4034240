//! How far each projection has come, in `outbox_projections`.

use async_trait::async_trait;

use super::Sqlite;
use crate::database::checkpoints::{Checkpoints, Statements};
use crate::database::statement::statements;
use crate::error::Error;

#[async_trait]
impl Checkpoints for Sqlite<'_> {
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

    /// There is no server to end it.
    async fn limit_idle_time(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
