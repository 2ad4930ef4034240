//! Keys in the table `outbox_keys`.

use uuid::Uuid;

use crate::database;
use crate::error::BoxError;
use crate::key_store::{Key, KeyStore};
use crate::pool::Pool;

/// Keys in a database of their own, whose backups can be kept for a shorter time than those of the events.
///
/// Run [`outbox_runtime::migrate`] on it. It must not be the store's own SQLite file.
#[derive(Clone, Debug)]
pub struct DatabaseKeys<P>(P);

impl<P: Pool> DatabaseKeys<P> {
    /// Uses this pool's database.
    pub fn new(pool: P) -> Self {
        Self(pool)
    }
}

impl<P: Pool> KeyStore for DatabaseKeys<P> {
    async fn get_or_insert(&self, subject: &str, fresh: Key) -> Result<Key, BoxError> {
        Ok(database::on(self.0.__any().__acquire().await?.driver())?
            .get_or_insert_key(subject, &fresh)
            .await?)
    }

    async fn find(&self, ids: &[Uuid]) -> Result<Vec<Key>, BoxError> {
        Ok(database::on(self.0.__any().__acquire().await?.driver())?
            .keys_by_id(ids)
            .await?)
    }

    async fn has_key(&self, subject: &str) -> Result<bool, BoxError> {
        let key = database::on(self.0.__any().__acquire().await?.driver())?
            .key_of_subject(subject)
            .await?;
        Ok(key.is_some())
    }

    async fn shred(&self, subject: &str) -> Result<(), BoxError> {
        Ok(database::on(self.0.__any().__acquire().await?.driver())?
            .shred_key(subject)
            .await?)
    }
}
