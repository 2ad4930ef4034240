//! Who may use what, as a history of grants and revocations.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use outbox_runtime::{EventSet, OutboxEvent, Personal};
use outbox_store::{Aggregate, BoxError, Projection, Recorded, Shredded, Snapshots};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::SqliteConnection;

#[derive(Debug, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "access")]
pub struct AccessGrantedV1 {
    #[outbox(key)]
    pub user: String,
    pub feature: String,
    pub contact: Personal<String>,
    #[outbox(occurred_at)]
    pub at: DateTime<Utc>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "access")]
pub struct AccessRevokedV1 {
    #[outbox(key)]
    pub user: String,
    pub feature: String,
    #[outbox(occurred_at)]
    pub at: DateTime<Utc>,
}

#[derive(Debug, EventSet)]
pub enum AccessEvent {
    Granted(AccessGrantedV1),
    Revoked(AccessRevokedV1),
}

/// `FOLD` stands for two releases of the program. The first has a bug.
#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entitlements<const FOLD: u32> {
    pub features: BTreeSet<String>,
    pub contact: Option<Personal<String>>,
}

impl<const FOLD: u32> Aggregate for Entitlements<FOLD> {
    const NAME: &str = "access";
    type Event = AccessEvent;

    fn apply(&mut self, event: &AccessEvent) {
        match event {
            AccessEvent::Granted(grant) => {
                self.features.insert(grant.feature.clone());
                self.contact = Some(grant.contact.clone());
            }
            AccessEvent::Revoked(_) if FOLD == 1 => self.features.clear(),
            AccessEvent::Revoked(revocation) => drop(self.features.remove(&revocation.feature)),
        }
    }

    fn snapshots() -> Option<Snapshots<Self>> {
        Some(Snapshots::every(2, FOLD))
    }
}

/// Whom to write to about each feature.
pub struct MailingList;

impl Projection for MailingList {
    const NAME: &str = "mailing-list";
    type Connection = SqliteConnection;
    type Event = AccessEvent;

    async fn set_up(&self, db: &mut SqliteConnection) -> Result<(), BoxError> {
        let table = "DROP TABLE IF EXISTS mailing_list; CREATE TABLE mailing_list (feature text, user text, contact text)";
        sqlx::query(table).execute(db).await?;
        Ok(())
    }

    async fn apply(
        &self,
        db: &mut SqliteConnection,
        recorded: Recorded<AccessEvent>,
    ) -> Result<(), BoxError> {
        let change = match recorded.event {
            AccessEvent::Granted(AccessGrantedV1 {
                feature,
                user,
                contact,
                ..
            }) => sqlx::query("INSERT INTO mailing_list VALUES (?, ?, ?)")
                .bind(feature)
                .bind(user)
                .bind(contact.get().cloned()),
            AccessEvent::Revoked(AccessRevokedV1 { feature, user, .. }) => {
                sqlx::query("DELETE FROM mailing_list WHERE feature = ? AND user = ?")
                    .bind(feature)
                    .bind(user)
            }
        };
        change.execute(db).await?;
        Ok(())
    }

    async fn forget(&self, db: &mut SqliteConnection, shredded: &Shredded) -> Result<(), BoxError> {
        sqlx::query("UPDATE mailing_list SET contact = NULL WHERE user = ?")
            .bind(&shredded.subject)
            .execute(db)
            .await?;
        Ok(())
    }
}
