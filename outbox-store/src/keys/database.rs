//! Keys in the table `outbox_keys`.

use base64::prelude::{BASE64_STANDARD, Engine};
use outbox_runtime::__private::Driver;
use outbox_runtime::Dialect;
use uuid::Uuid;
use zeroize::Zeroizing;

use super::{Key, KeyStore};
use crate::pool::{parse, pick, rows, texts};
use crate::{BoxError, Error, Pool};

const WIPE_FREED_SPACE: &str = "PRAGMA secure_delete = ON";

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
        Ok(get_or_insert(self.0.__lend(false).await?.driver(), subject, fresh).await?)
    }

    async fn find(&self, ids: &[Uuid]) -> Result<Vec<Key>, BoxError> {
        Ok(find(self.0.__lend(false).await?.driver(), ids).await?)
    }

    async fn shred(&self, subject: &str) -> Result<(), BoxError> {
        Ok(shred(self.0.__lend(false).await?.driver(), subject).await?)
    }
}

pub(super) async fn get_or_insert(driver: &mut dyn Driver, subject: &str, fresh: Key) -> Result<Key, Error> {
    let secret = BASE64_STANDARD.encode(fresh.secret().ok_or(Error::Damaged)?);
    let row = Zeroizing::new([subject.to_owned(), fresh.id.to_string(), secret]);
    let insert = "INSERT INTO outbox_keys (subject, id, secret) VALUES ($1, $2, $3) ON CONFLICT (subject) DO NOTHING";
    if driver.dialect() == Dialect::Sqlite {
        // A transaction that reads first cannot wait for the write lock. And a page that splits leaves copies behind.
        driver.script(WIPE_FREED_SPACE).await?;
        driver.execute(insert, &*row).await?;
    }
    loop {
        if let Some(found) =
            rows(driver, "SELECT id, secret FROM outbox_keys WHERE subject = $1", &row[..1]).await?.pop()
        {
            return key(found);
        }
        driver.execute(insert, &*row).await?;
    }
}

pub(super) async fn find(driver: &mut dyn Driver, ids: &[Uuid]) -> Result<Vec<Key>, Error> {
    let sql = pick(
        driver,
        "SELECT id, coalesce(secret, '') FROM outbox_keys WHERE id = ANY (ARRAY (SELECT json_array_elements_text($1::json)))",
        "SELECT id, coalesce(secret, '') FROM outbox_keys WHERE id IN (SELECT value FROM json_each($1))",
    );
    let ids: serde_json::Value = ids.iter().map(Uuid::to_string).collect();
    rows(driver, sql, &texts![ids]).await?.into_iter().map(key).collect()
}

pub(super) async fn shred(driver: &mut dyn Driver, subject: &str) -> Result<(), Error> {
    if driver.dialect() == Dialect::Sqlite {
        driver.script(WIPE_FREED_SPACE).await?;
    }
    driver.execute("UPDATE outbox_keys SET subject = NULL, secret = NULL WHERE subject = $1", &texts![subject]).await?;
    Ok(())
}

fn key([id, secret]: [String; 2]) -> Result<Key, Error> {
    let (id, secret) = (parse(&id)?, Zeroizing::new(secret));
    if secret.is_empty() {
        return Ok(Key::shredded(id));
    }
    let secret = Zeroizing::new(BASE64_STANDARD.decode(&*secret).map_err(|_| Error::Damaged)?);
    Ok(Key::new(id, secret.as_slice().try_into().map_err(|_| Error::Damaged)?))
}
