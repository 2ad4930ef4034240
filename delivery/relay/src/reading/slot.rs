//! Checks and creates the publication that CDC mode reads.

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

    /// Checks the server and the role, and creates the publication if needed. Returns the setup as it was before.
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
}
