//! The keys in `outbox_keys`.

use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;
use zeroize::Zeroizing;

use outbox_runtime::__private::{execute, rows};
use outbox_runtime::Dialect;

use super::values::{parse, texts};
use super::{Database, sql};
use crate::error::Error;
use crate::key_store::Key;

impl Database<'_> {
    /// Gives the subject's key, which is `fresh` if it had none.
    pub async fn get_or_insert_key(&mut self, subject: &str, fresh: &Key) -> Result<Key, Error> {
        // On SQLite a page that splits leaves copies behind, and a transaction that reads first cannot wait for the write lock.
        if self.is(Dialect::Sqlite) {
            self.0.script(sql::sqlite::WIPE_FREED_SPACE).await?;
            self.insert_key(subject, fresh).await?;
        }
        loop {
            if let Some(key) = self.key_of_subject(subject).await? {
                return Ok(key);
            }
            self.insert_key(subject, fresh).await?;
        }
    }

    /// Removes the subject and the secret from the subject's key.
    pub async fn shred_key(&mut self, subject: &str) -> Result<(), Error> {
        self.script_on(Dialect::Sqlite, sql::sqlite::WIPE_FREED_SPACE)
            .await?;
        Ok(execute(self.0, sql::SHRED_KEY, &texts![subject])
            .await
            .map(drop)?)
    }

    /// Does nothing if the subject has a key.
    pub async fn insert_key(&mut self, subject: &str, key: &Key) -> Result<(), Error> {
        let (sql, secret) = (
            sql::INSERT_KEY,
            BASE64_STANDARD.encode(key.secret().ok_or(Error::Damaged)?),
        );
        let row = Zeroizing::new([subject.to_owned(), key.id().to_string(), secret]);
        Ok(execute(self.0, sql, &*row).await.map(drop)?)
    }

    pub async fn key_of_subject(&mut self, subject: &str) -> Result<Option<Key>, Error> {
        rows(self.0, sql::KEY_OF_SUBJECT, &texts![subject])
            .await?
            .pop()
            .map(read_key)
            .transpose()
    }

    pub async fn keys_by_id(&mut self, ids: &[Uuid]) -> Result<Vec<Key>, Error> {
        let ids: serde_json::Value = ids.iter().map(Uuid::to_string).collect();
        rows(self.0, sql::KEYS_BY_ID, &texts![ids])
            .await?
            .into_iter()
            .map(read_key)
            .collect()
    }

    /// Keys that this database's key store holds.
    pub async fn key_store(&mut self) -> Result<Vec<Uuid>, Error> {
        rows(self.0, sql::KEY_STORE, &[])
            .await?
            .iter()
            .map(|[id]| parse(id))
            .collect()
    }

    pub async fn record_key_store(&mut self, id: Uuid) -> Result<(), Error> {
        Ok(execute(self.0, sql::RECORD_KEY_STORE, &texts![id])
            .await
            .map(drop)?)
    }

    /// A key that an event is sealed under. It may read all events.
    pub async fn any_key_in_use(&mut self) -> Result<Option<Uuid>, Error> {
        Ok(rows(self.0, sql::ANY_KEY_IN_USE, &[])
            .await?
            .pop()
            .and_then(|[id]| id.parse().ok()))
    }

    pub async fn record_shredded(&mut self, id: Uuid, subject: &str) -> Result<(), Error> {
        Ok(execute(self.0, sql::RECORD_SHREDDED, &texts![id, subject])
            .await
            .map(drop)?)
    }

    pub async fn shredded_among(&mut self, ids: &[Uuid]) -> Result<Vec<Uuid>, Error> {
        let ids: serde_json::Value = ids.iter().map(Uuid::to_string).collect();
        rows(self.0, sql::SHREDDED_AMONG, &texts![ids])
            .await?
            .iter()
            .map(|[id]| parse(id))
            .collect()
    }

    /// Until the transaction ends.
    pub async fn lock_shredded(&mut self, id: Uuid) -> Result<(), Error> {
        Ok(execute(self.0, sql::LOCK_SHREDDED, &texts![id])
            .await
            .map(drop)?)
    }

    /// Of an earlier release's shreds there is only the notice to the projections.
    pub async fn was_shredded(&mut self, subject: &str) -> Result<bool, Error> {
        Ok(!rows::<1>(
            self.0,
            sql::WAS_SHREDDED,
            &texts![subject, serde_json::Value::from(subject)],
        )
        .await?
        .is_empty())
    }
}

fn read_key([id, secret]: [String; 2]) -> Result<Key, Error> {
    let (id, secret) = (parse(&id)?, Zeroizing::new(secret));
    if secret.is_empty() {
        return Ok(Key::shredded(id));
    }
    let secret = Zeroizing::new(
        BASE64_STANDARD
            .decode(&*secret)
            .map_err(|_| Error::Damaged)?,
    );
    Ok(Key::new(
        id,
        secret.as_slice().try_into().map_err(|_| Error::Damaged)?,
    ))
}
