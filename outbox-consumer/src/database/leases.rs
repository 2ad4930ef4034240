//! Which instance reads, where a broker cannot share the keys out.

use std::time::Duration;

use async_trait::async_trait;
use uuid::Uuid;

use crate::error::Error;

#[async_trait]
pub(crate) trait Leases {
    /// Takes or renews the lease. False if another holds it.
    async fn take_lease(&mut self, holder: Uuid, time: Duration) -> Result<bool, Error>;

    async fn give_up_lease(&mut self, holder: Uuid) -> Result<(), Error>;
}
