//! The row in `outbox_inbox_leases`.

use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use super::Postgres;
use crate::database::leases::Leases;
use crate::database::statement::{seconds, sql};
use crate::error::Error;

#[async_trait]
impl Leases for Postgres<'_> {
    async fn take_lease(&mut self, holder: Uuid, time: Duration) -> Result<bool, Error> {
        Ok(self
            .0
            .execute(sql!("take_lease"), [holder.to_string(), seconds(time)])
            .await?
            == 1)
    }

    async fn give_up_lease(&mut self, holder: Uuid) -> Result<(), Error> {
        self.0
            .execute(sql!("give_up_lease"), [holder.to_string()])
            .await
            .map(drop)
    }
}
