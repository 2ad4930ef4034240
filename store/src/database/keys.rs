//! The keys in `outbox_keys`.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;
use zeroize::Zeroizing;

use super::statement::{Runner, parse, rows, texts};
use crate::error::Error;
use crate::key_store::Key;

pub(crate) struct Statements {
    pub insert_key: &'static str,
    pub key_of_subject: &'static str,
    pub keys_by_id: &'static str,
    pub key_store: &'static str,
    pub record_key_store: &'static str,
    pub any_key_in_use: &'static str,
    pub record_shredded: &'static str,
    pub shredded_among: &'static str,
    pub lock_shredded: &'static str,
    pub was_shredded: &'static str,
}

#[async_trait]
pub(crate) trait Keys: Runner {
    fn statements(&self) -> &'static Statements;

    /// Gives the subject's key, which is `fresh` if it had none.
    async fn get_or_insert_key(&mut self, subject: &str, fresh: &Key) -> Result<Key, Error>;

    /// Removes the subject and the secret from the subject's key.
    async fn shred_key(&mut self, subject: &str) -> Result<(), Error>;

    /// Does nothing if the subject has a key.
    async fn insert_key(&mut self, subject: &str, key: &Key) -> Result<(), Error> {
        let (sql, secret) = (
            self.statements().insert_key,
            BASE64_STANDARD.encode(key.secret().ok_or(Error::Damaged)?),
        );
        let row = Zeroizing::new([subject.to_owned(), key.id().to_string(), secret]);
        Ok(self.driver().execute(sql, &*row).await.map(drop)?)
    }

    async fn key_of_subject(&mut self, subject: &str) -> Result<Option<Key>, Error> {
        let sql = self.statements().key_of_subject;
        rows(self.driver(), sql, &texts![subject])
            .await?
            .pop()
            .map(read_key)
            .transpose()
    }

    async fn keys_by_id(&mut self, ids: &[Uuid]) -> Result<Vec<Key>, Error> {
        let sql = self.statements().keys_by_id;
        let ids: serde_json::Value = ids.iter().map(Uuid::to_string).collect();
        rows(self.driver(), sql, &texts![ids])
            .await?
            .into_iter()
            .map(read_key)
            .collect()
    }

    /// Keys that this database's key store holds.
    async fn key_store(&mut self) -> Result<Vec<Uuid>, Error> {
        let sql = self.statements().key_store;
        rows(self.driver(), sql, &[])
            .await?
            .iter()
            .map(|[id]| parse(id))
            .collect()
    }

    async fn record_key_store(&mut self, id: Uuid) -> Result<(), Error> {
        let sql = self.statements().record_key_store;
        Ok(self.driver().execute(sql, &texts![id]).await.map(drop)?)
    }

    /// A key that an event is sealed under. It may read all events.
    async fn any_key_in_use(&mut self) -> Result<Option<Uuid>, Error> {
        let sql = self.statements().any_key_in_use;
        Ok(rows(self.driver(), sql, &[])
            .await?
            .pop()
            .and_then(|[id]| id.parse().ok()))
    }

    async fn record_shredded(&mut self, id: Uuid, subject: &str) -> Result<(), Error> {
        let sql = self.statements().record_shredded;
        Ok(self
            .driver()
            .execute(sql, &texts![id, subject])
            .await
            .map(drop)?)
    }

    async fn shredded_among(&mut self, ids: &[Uuid]) -> Result<Vec<Uuid>, Error> {
        let sql = self.statements().shredded_among;
        let ids: serde_json::Value = ids.iter().map(Uuid::to_string).collect();
        rows(self.driver(), sql, &texts![ids])
            .await?
            .iter()
            .map(|[id]| parse(id))
            .collect()
    }

    /// Until the transaction ends.
    async fn lock_shredded(&mut self, id: Uuid) -> Result<(), Error> {
        let sql = self.statements().lock_shredded;
        Ok(self.driver().execute(sql, &texts![id]).await.map(drop)?)
    }

    /// Of an earlier release's shreds there is only the notice to the projections.
    async fn was_shredded(&mut self, subject: &str) -> Result<bool, Error> {
        let sql = self.statements().was_shredded;
        Ok(!rows::<1>(
            self.driver(),
            sql,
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
