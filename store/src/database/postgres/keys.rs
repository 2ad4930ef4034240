//! The keys in `outbox_keys`.

use async_trait::async_trait;

use super::Postgres;
use crate::database::keys::{Keys, Statements};
use crate::database::statement::{sql, statements, texts};
use crate::error::Error;
use crate::key_store::Key;

#[async_trait]
impl Keys for Postgres<'_> {
    fn statements(&self) -> &'static Statements {
        statements!(
            insert_key,
            key_of_subject,
            keys_by_id,
            key_store,
            record_key_store,
            any_key_in_use,
            record_shredded,
            shredded_among,
            lock_shredded,
            was_shredded
        )
    }

    async fn get_or_insert_key(&mut self, subject: &str, fresh: &Key) -> Result<Key, Error> {
        loop {
            if let Some(key) = self.key_of_subject(subject).await? {
                return Ok(key);
            }
            self.insert_key(subject, fresh).await?;
        }
    }

    async fn shred_key(&mut self, subject: &str) -> Result<(), Error> {
        Ok(self
            .0
            .execute(sql!(shred_key), &texts![subject])
            .await
            .map(drop)?)
    }
}
