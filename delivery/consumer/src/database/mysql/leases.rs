//! The row in `outbox_inbox_leases`.

use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use super::MySql;
use crate::database::leases::{Leases, LeasesSql};
use crate::database::statement::{seconds, sql};
use crate::error::Error;

#[async_trait]
impl Leases for MySql<'_> {
    fn leases_sql(&self) -> LeasesSql {
        LeasesSql {
            take_lease: sql!("take_lease"),
            give_up_lease: sql!("give_up_lease"),
        }
    }

    /// With `CLIENT_FOUND_ROWS`, a row that is left alone counts as much as a new one. So it reads the holder back.
    async fn take_lease(&mut self, holder: Uuid, time: Duration) -> Result<bool, Error> {
        let sql = self.leases_sql().take_lease;
        self.0
            .execute(sql, [holder.to_string(), seconds(time)])
            .await?;
        self.0
            .has_rows(sql!("has_lease"), [holder.to_string()])
            .await
    }
}
