//! The replication slot and the publication of CDC mode.

use outbox_runtime::Dialect;
use serde::Serialize;

use crate::database::Job;
use crate::{Error, Outbox};

/// The replication slot of CDC mode.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Slot {
    /// Its name in `pg_replication_slots`.
    pub name: String,
    /// Whether a relay reads it. If none does, it keeps ever more WAL.
    pub active: bool,
    /// How much WAL the server keeps for it.
    pub retained_wal_bytes: u64,
}

/// What the server has, and lacks, for CDC.
pub(crate) struct Setup {
    pub slot: String,
    pub publication: String,
    tables: String,
    pub wal_end: String,
    is_logical: bool,
    role_without_replication: Option<String>,
    pub is_published: bool,
    existing: Option<Slot>,
    is_invalidated: bool,
}

impl Setup {
    pub fn is_read(&self) -> bool {
        self.existing.as_ref().is_some_and(|slot| slot.active)
    }
}

impl Outbox {
    /// Drops the slot and the publication of CDC mode. No event is lost, since the table holds all that is undelivered.
    ///
    /// It fails while a relay reads the slot.
    pub async fn remove_cdc(&self) -> Result<(), Error> {
        let setup = self.setup().await?;
        match &setup.existing {
            Some(slot) if slot.active => {
                return Err(Error::setting(
                    format!("the slot {}", slot.name),
                    "is in use: first stop the relays that run in cdc mode",
                ));
            }
            Some(_) => self.drop_slot(&setup).await?,
            None => {}
        }
        self.run(Job::Write, format!("DROP PUBLICATION IF EXISTS {}", setup.publication)).await.map(drop)
    }

    pub(crate) async fn slot(&self) -> Result<Option<Slot>, Error> {
        Ok(if self.dialect() == Dialect::Postgres { self.setup().await?.existing } else { None })
    }

    pub(crate) async fn setup(&self) -> Result<Setup, Error> {
        if self.dialect() != Dialect::Postgres {
            return Err(Error::setting("cdc mode", "needs PostgreSQL: use poll mode"));
        }
        self.check_version().await?;
        let row = self.one(Job::Read, include_str!("database/slot.sql")).await?;
        let slot = Slot { name: row.parse(0)?, active: row.flag(7), retained_wal_bytes: row.parse(9)? };
        Ok(Setup {
            slot: row.parse(0)?,
            publication: row.parse(1)?,
            tables: row.parse(2)?,
            wal_end: row.parse(3)?,
            is_logical: row.flag(4),
            role_without_replication: row.optional(5),
            is_published: row.flag(6),
            existing: (!row.is_null(7)).then_some(slot),
            is_invalidated: row.flag(8),
        })
    }

    /// Checks the server and the role, and makes the publication.
    pub(crate) async fn prepare_publication(&self) -> Result<Setup, Error> {
        let setup = self.setup().await?;
        if !setup.is_logical {
            let fix = "needs logical WAL: run `ALTER SYSTEM SET wal_level = logical;` and restart the server";
            return Err(Error::setting("cdc mode", fix));
        }
        if let Some(role) = &setup.role_without_replication {
            return Err(Error::Privilege { fix: format!("ALTER ROLE {role} REPLICATION;") });
        }
        if !setup.is_published {
            // Updates and deletes show an event that its own transaction has changed or taken back.
            let create = format!(
                "DROP PUBLICATION IF EXISTS {0}; CREATE PUBLICATION {0} FOR TABLE {1} WITH (publish = 'insert, update, delete');",
                setup.publication, setup.tables
            );
            let created = self.run(Job::Write, &*create).await;
            // Another relay may have been quicker.
            if !self.setup().await?.is_published {
                let is_refused = created.as_ref().is_err_and(|error| error.to_string().contains("privilege"));
                return Err(created.err().filter(|_| !is_refused).unwrap_or(Error::Privilege { fix: create }));
            }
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
                self.drop_slot(&setup).await?;
            }
            None => {}
        }
        tracing::info!(
            slot = setup.slot,
            "creating the slot, which waits for open transactions; the table has every event"
        );
        self.run(Job::Survey, format!("SELECT pg_create_logical_replication_slot('{}', 'pgoutput')", setup.slot))
            .await?;
        self.setup().await.map(Some)
    }

    /// Drops the slot unless a relay reads it.
    pub(crate) async fn drop_unread_slot(&self) -> Result<(), Error> {
        let setup = self.setup().await?;
        if setup.existing.is_some() && !setup.is_read() {
            self.drop_slot(&setup).await?;
            tracing::warn!(
                slot = setup.slot,
                "dropped the slot, which kept WAL and could not be read; the table has every event"
            );
        }
        Ok(())
    }

    async fn drop_slot(&self, setup: &Setup) -> Result<(), Error> {
        self.run(Job::Write, format!("SELECT pg_drop_replication_slot('{}')", setup.slot)).await.map(drop)
    }
}
