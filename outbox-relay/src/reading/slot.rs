//! Keeps the publication and the slot of CDC mode fit to be read.

use crate::database::cdc::{Replication, Setup, Slot};
use crate::error::Error;
use crate::outbox::Outbox;

impl Outbox {
    pub(crate) fn replication(&self) -> Result<&dyn Replication, Error> {
        self.database
            .replication()
            .ok_or_else(|| Error::setting("cdc mode", self.database.instead_of_cdc()))
    }

    pub(crate) async fn cdc_setup(&self) -> Result<Setup, Error> {
        let replication = self.replication()?;
        self.check_version().await?;
        replication.setup().await
    }

    pub(crate) async fn slot(&self) -> Result<Option<Slot>, Error> {
        Ok(if self.database.replication().is_some() {
            self.cdc_setup().await?.existing
        } else {
            None
        })
    }

    /// Checks the server and the role, and makes the publication. Gives what it found before that.
    pub(crate) async fn prepare_publication(&self) -> Result<Setup, Error> {
        let mut setup = self.cdc_setup().await?;
        if let Some(obstacle) = setup.obstacle.take() {
            return Err(obstacle);
        }
        if !setup.is_published {
            self.replication()?.create_publication(&setup).await?;
        }
        Ok(setup)
    }

    /// Gives a slot that is ready to be read, or `None` if another relay has it. It takes what
    /// [`prepare_publication`](Self::prepare_publication) found.
    pub(crate) async fn prepare_slot(&self, setup: Setup) -> Result<Option<Setup>, Error> {
        match &setup.existing {
            Some(slot) if slot.active => return Ok(None),
            // A slot from before its publication may miss the changes of transactions that were open then.
            Some(_) if setup.is_published && !setup.is_invalidated => return Ok(Some(setup)),
            Some(_) => {
                tracing::warn!(
                    slot = setup.slot,
                    "the slot was invalidated, or is older than its publication; replacing it"
                );
                self.replication()?.drop_slot(&setup).await?;
            }
            None => {}
        }
        tracing::info!(
            slot = setup.slot,
            "creating the slot, which waits for open transactions; the table has every event"
        );
        self.replication()?.create_slot(&setup).await?;
        self.cdc_setup().await.map(Some)
    }

    /// Drops the slot unless a relay reads it.
    pub(crate) async fn drop_unread_slot(&self) -> Result<(), Error> {
        let setup = self.cdc_setup().await?;
        if setup.existing.is_some() && !setup.is_read() {
            self.replication()?.drop_slot(&setup).await?;
            tracing::warn!(
                slot = setup.slot,
                "dropped the slot, which kept WAL and could not be read; the table has every event"
            );
        }
        Ok(())
    }
}
