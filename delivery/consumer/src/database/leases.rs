//! Which instance reads, where a broker cannot share the keys out.

use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use outbox_runtime::__private::inbox_sql;

use super::statement::{Connected, seconds};
use crate::error::Error;

#[async_trait]
pub(crate) trait Leases: Connected {
    /// Takes or renews the lease. False if another holds it.
    async fn take_lease(&mut self, holder: Uuid, time: Duration) -> Result<bool, Error> {
        Ok(self
            .session()
            .execute(inbox_sql::TAKE_LEASE, [holder.to_string(), seconds(time)])
            .await?
            == 1)
    }

    async fn give_up_lease(&mut self, holder: Uuid) -> Result<(), Error> {
        self.session()
            .execute(inbox_sql::GIVE_UP_LEASE, [holder.to_string()])
            .await
            .map(drop)
    }
}
