//! How far an inline projection has come in each stream, in `outbox_applied`.

use async_trait::async_trait;

use super::Postgres;
use crate::database::applied::{Applied, Statements};
use crate::database::statement::{sql, statements};
use crate::error::Error;

#[async_trait]
impl Applied for Postgres<'_> {
    fn statements(&self) -> &'static Statements {
        statements!(
            lock_applied,
            set_applied,
            is_applied,
            has_applied,
            has_reached,
            delete_applied
        )
    }

    async fn lock_all_applied(&mut self) -> Result<(), Error> {
        Ok(self.0.script(sql!(lock_all_applied)).await?)
    }
}
