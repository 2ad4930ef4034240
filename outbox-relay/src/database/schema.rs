//! The tables themselves.

use async_trait::async_trait;
use outbox_runtime::{Dialect, Migration};

use crate::error::Error;

#[async_trait]
pub(crate) trait Schema {
    fn dialect(&self) -> Dialect;

    /// Gives the additive migrations that it has left for the owner.
    async fn migrate(&self) -> Result<Vec<Migration>, Error>;

    /// The highest version in `outbox_migrations`, or 0 without that table.
    async fn version(&self) -> Result<u32, Error>;

    /// The statements that grant what a relay lacks.
    async fn missing_grants(&self) -> Result<Vec<String>, Error>;

    /// The outbox's schema, if it is not the first on the search path.
    async fn later_schema(&self) -> Result<Option<String>, Error>;
}
