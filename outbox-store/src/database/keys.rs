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
