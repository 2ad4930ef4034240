//! Leaving CDC mode.

use crate::error::Error;
use crate::outbox::Outbox;

impl Outbox {
    /// Drops the publication of CDC mode, and a slot that an earlier release has left. No event is lost, since the table
    /// holds all that is undelivered.
    ///
    /// It fails while a relay reads the slot.
    pub async fn remove_cdc(&self) -> Result<(), Error> {
        let setup = self.cdc_setup().await?;
        if setup.is_read() {
            let problem = "is in use: first stop the relays that run in cdc mode";
            return Err(Error::setting(format!("the slot {}", setup.slot), problem));
        }
        if setup.existing.is_some() {
            self.replication()?.drop_slot(&setup).await?;
        }
        self.replication()?.drop_publication(&setup).await
    }
}
