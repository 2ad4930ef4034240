//! The slot and the publication.

use async_trait::async_trait;

use super::connection::{Postgres, REFUSED};
use crate::database::cdc::{Cdc, Replication, Setup, Slot};
use crate::database::script::{Job, Runner, fill};
use crate::database::sql;
use crate::error::Error;

const DUPLICATE: &str = "42710";

impl Cdc for Postgres {
    fn replication(&self) -> Option<&dyn Replication> {
        Some(self)
    }
}

#[async_trait]
impl Replication for Postgres {
    async fn setup(&self) -> Result<Setup, Error> {
        let row = self.one(Job::Read, sql::postgres::SLOT).await?;
        let obstacle = if row.flag(3) {
            row.optional(4).map(|role| Error::Privilege {
                fix: fill!(sql::postgres::ALLOW_REPLICATION, role)
                    .trim_end()
                    .to_owned(),
            })
        } else {
            let fix = "needs logical WAL: run `ALTER SYSTEM SET wal_level = logical;` and restart the server";
            Some(Error::setting("cdc mode", fix))
        };
        let slot = Slot {
            name: row.parse(0)?,
            active: row.flag(6),
            retained_wal_bytes: row.parse(7)?,
        };
        Ok(Setup {
            slot: row.parse(0)?,
            publication: row.parse(1)?,
            tables: row.parse(2)?,
            obstacle,
            is_published: row.flag(5),
            existing: (!row.is_null(6)).then_some(slot),
        })
    }

    /// Updates and deletes show an event that its own transaction has changed or taken back.
    async fn create_publication(&self, setup: &Setup) -> Result<(), Error> {
        let create = fill!(
            sql::postgres::CREATE_PUBLICATION,
            publication = setup.publication,
            tables = setup.tables
        );
        let created = self.run(Job::Write, &create).await;
        // Another relay may have been quicker.
        if self.setup().await?.is_published {
            return Ok(());
        }
        let is_refused = |error: &Error| error.code() == Some(REFUSED);
        let failure = created.err().filter(|error| !is_refused(error));
        Err(failure.unwrap_or_else(|| Error::Privilege {
            fix: create.trim_end().to_owned(),
        }))
    }

    async fn drop_publication(&self, setup: &Setup) -> Result<(), Error> {
        self.run(
            Job::Write,
            &fill!(
                sql::postgres::DROP_PUBLICATION,
                publication = setup.publication
            ),
        )
        .await
        .map(drop)
    }

    async fn drop_slot(&self, setup: &Setup) -> Result<(), Error> {
        self.run(
            Job::Write,
            &fill!(sql::postgres::DROP_SLOT, slot = setup.slot),
        )
        .await
        .map(drop)
    }

    async fn create_shared_publication(&self) -> Result<(), Error> {
        if self
            .any(Job::Read, sql::postgres::HAS_SHARED_PUBLICATION)
            .await?
        {
            return Ok(());
        }
        self.run_as_owner(sql::postgres::CREATE_SHARED_PUBLICATION)
            .await
    }

    async fn join_shared_publication(&self) -> Result<(), Error> {
        match self
            .run(Job::Read, sql::postgres::JOIN_SHARED_PUBLICATION)
            .await?
            .first()
        {
            Some(row) => self.run_as_owner(&row.text(0)).await,
            None => Ok(()),
        }
    }

    #[cfg(feature = "cdc")]
    async fn connect(
        &self,
        patience: std::time::Duration,
    ) -> Result<Box<dyn crate::database::cdc::WalConnection>, Error> {
        Ok(Box::new(
            super::replication::ReplicationConnection::open(&self.server.connector, patience)
                .await?,
        ))
    }
}

impl Postgres {
    async fn run_as_owner(&self, statement: &str) -> Result<(), Error> {
        match self.send(statement.to_owned()).await {
            Err(error) => match error.code() {
                Some(REFUSED) => Err(Error::Privilege {
                    fix: statement.trim_end().to_owned(),
                }),
                // Another relay was quicker.
                Some(DUPLICATE) => Ok(()),
                _ => Err(error),
            },
            Ok(_) => Ok(()),
        }
    }
}
