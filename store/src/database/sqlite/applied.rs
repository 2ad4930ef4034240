//! How far an inline projection has come in each stream, in `outbox_applied`.

use async_trait::async_trait;

use super::Sqlite;
use crate::database::applied::{Applied, Statements};
use crate::database::statement::statements;
use crate::error::Error;

#[async_trait]
impl Applied for Sqlite<'_> {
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

    /// The transaction has the only write lock.
    async fn lock_all_applied(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
