//! The row in `outbox_inbox_leases`.

use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use outbox_runtime::__private::inbox_sql;

use super::MySql;
use crate::database::leases::Leases;
use crate::database::statement::seconds;
use crate::error::Error;

#[async_trait]
impl Leases for MySql<'_> {
    /// With `CLIENT_FOUND_ROWS`, a row that is left alone counts as much as a new one. So it reads the holder back.
    async fn take_lease(&mut self, holder: Uuid, time: Duration) -> Result<bool, Error> {
        self.0
            .execute(inbox_sql::TAKE_LEASE, [holder.to_string(), seconds(time)])
            .await?;
        self.0
            .has_rows(inbox_sql::mysql::HAS_LEASE, [holder.to_string()])
            .await
    }
}
