//! Which instance reads, where a broker cannot share the keys out.

use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use super::statement::{Connected, seconds};
use crate::error::Error;

/// Each takes the same parameters and gives the same columns on every database.
pub(crate) struct LeasesSql {
    pub take_lease: &'static str,
    pub give_up_lease: &'static str,
}

#[async_trait]
pub(crate) trait Leases: Connected {
    fn leases_sql(&self) -> LeasesSql;

    /// Takes or renews the lease. False if another holds it.
    async fn take_lease(&mut self, holder: Uuid, time: Duration) -> Result<bool, Error> {
        let sql = self.leases_sql().take_lease;
        Ok(self
            .session()
            .execute(sql, [holder.to_string(), seconds(time)])
            .await?
            == 1)
    }

    async fn give_up_lease(&mut self, holder: Uuid) -> Result<(), Error> {
        let sql = self.leases_sql().give_up_lease;
        self.session()
            .execute(sql, [holder.to_string()])
            .await
            .map(drop)
    }
}
