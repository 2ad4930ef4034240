//! Where one store finds its keys. The events' database has the last word: it knows its key store by one key that this
//! must hold, and it knows which keys were shredded.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use outbox_runtime::__private::{BoxFuture, Driver};
use uuid::Uuid;

use crate::database;
use crate::error::{BoxError, Error};
use crate::key_store::{Key, KeyStore};

#[derive(Clone, Default)]
pub(crate) struct Keys {
    place: Place,
    /// Whether the events' database is known to name this key store.
    is_verified: Arc<AtomicBool>,
}

#[derive(Clone, Default)]
enum Place {
    /// In the events' database. They are reached through the connection at hand, since a second one could wait for it.
    #[default]
    SameDatabase,
    External(Arc<dyn AnyKeyStore>),
    /// For a reader that is to open nothing.
    Nowhere,
}

impl Keys {
    pub fn external(keys: impl KeyStore) -> Self {
        Self {
            place: Place::External(Arc::new(keys)),
            ..Self::default()
        }
    }

    pub fn none() -> Self {
        Self {
            place: Place::Nowhere,
            ..Self::default()
        }
    }

    /// The key to write under, which is new if the subject has none.
    pub async fn of_subject(&self, driver: &mut dyn Driver, subject: &str) -> Result<Key, Error> {
        let is_verified = self.is_verified.load(Ordering::Relaxed) || self.verify(driver).await?;
        let mut key = self.get_or_insert(driver, subject).await?.0;
        if key.secret().is_none() {
            // A restore has brought it back. Of two that notice, the second must not destroy the first one's new key.
            database::on(driver)?.lock_shredded(key.id()).await?;
            if self.get_or_insert(driver, subject).await?.0.id() == key.id() {
                self.destroy(driver, subject).await?;
            }
            key = self.get_or_insert(driver, subject).await?.0;
        }
        if key.secret().is_none() {
            return Err(Error::Keys(
                "it still gives a key after `shred`: have that destroy the key".into(),
            ));
        }
        if !is_verified {
            database::on(driver)?.record_key_store(key.id()).await?;
        }
        Ok(key)
    }

    pub async fn find(&self, driver: &mut dyn Driver, ids: &[Uuid]) -> Result<Vec<Key>, Error> {
        match &self.place {
            Place::SameDatabase => database::on(driver)?.keys_by_id(ids).await,
            Place::External(keys) => {
                let mut found = keys.find(ids).await.map_err(Error::Keys)?;
                // A consumer on MySQL has no such table.
                if driver.dialect() != outbox_runtime::Dialect::MySql {
                    let shredded = database::on(driver)?.shredded_among(ids).await?;
                    found.retain(|key| !shredded.contains(&key.id()));
                    found.extend(shredded.into_iter().map(Key::shredded));
                }
                Ok(found)
            }
            Place::Nowhere => Ok(Vec::new()),
        }
    }

    /// The id of the subject's key. It fails in a key store that is not this database's.
    pub async fn live_key(
        &self,
        driver: &mut dyn Driver,
        subject: &str,
    ) -> Result<Option<Uuid>, Error> {
        self.verify(driver).await?;
        let key = match &self.place {
            // A key store has no other way to tell an id. Where it can, it is spared a key for a mistyped subject.
            Place::External(keys) if keys.has_key(subject).await.is_ok_and(|has_key| !has_key) => {
                None
            }
            Place::External(_) => Some(self.get_or_insert(driver, subject).await?)
                .filter(|(_, is_new)| !is_new)
                .map(|(key, _)| key),
            _ => database::on(driver)?.key_of_subject(subject).await?,
        };
        Ok(key.filter(|key| key.secret().is_some()).map(|key| key.id()))
    }

    pub async fn has_key(&self, driver: &mut dyn Driver, subject: &str) -> Result<bool, Error> {
        if let Place::External(keys) = &self.place {
            // So that asking makes no key in a store that cannot answer.
            keys.has_key(subject).await.map_err(Error::Keys)?;
        }
        Ok(self.live_key(driver, subject).await?.is_some())
    }

    pub async fn destroy(&self, driver: &mut dyn Driver, subject: &str) -> Result<(), Error> {
        match &self.place {
            Place::External(keys) => keys.shred(subject).await.map_err(Error::Keys),
            _ => database::on(driver)?.shred_key(subject).await,
        }
    }

    /// Also says whether the key is new.
    async fn get_or_insert(
        &self,
        driver: &mut dyn Driver,
        subject: &str,
    ) -> Result<(Key, bool), Error> {
        let fresh = Key::random().map_err(Error::Keys)?;
        let (fresh_id, mut database) = (fresh.id(), database::on(driver)?);
        let key = match &self.place {
            Place::External(keys) => {
                let key = keys
                    .get_or_insert(subject, fresh)
                    .await
                    .map_err(Error::Keys)?;
                database.lock_for_writing().await?;
                database
                    .shredded_among(&[key.id()])
                    .await?
                    .pop()
                    .map_or(key, Key::shredded)
            }
            _ => database.get_or_insert_key(subject, &fresh).await?,
        };
        let is_new = key.id() == fresh_id;
        Ok((key, is_new))
    }

    /// Fails if the database names another key store. False if it names none yet.
    async fn verify(&self, driver: &mut dyn Driver) -> Result<bool, Error> {
        let mut database = database::on(driver)?;
        database.lock_for_writing().await?;
        let mut ids = database.key_store().await?;
        let is_recorded = !ids.is_empty();
        if !is_recorded {
            // An earlier release has recorded none, and its events name their keys.
            ids.extend(database.any_key_in_use().await?);
        }
        let found = match &self.place {
            Place::External(keys) => keys.find(&ids).await.map_err(Error::Keys)?,
            _ => database.keys_by_id(&ids).await?,
        };
        if !ids.iter().all(|id| found.iter().any(|key| key.id() == *id)) {
            return Err(Error::Keys(
                "this database's personal data was written with another: give every `Store` the same `with_keys`".into(),
            ));
        }
        self.is_verified.store(is_recorded, Ordering::Relaxed);
        Ok(is_recorded)
    }
}

pub(crate) trait AnyKeyStore: Send + Sync {
    fn get_or_insert<'a>(
        &'a self,
        subject: &'a str,
        fresh: Key,
    ) -> BoxFuture<'a, Result<Key, BoxError>>;
    fn find<'a>(&'a self, ids: &'a [Uuid]) -> BoxFuture<'a, Result<Vec<Key>, BoxError>>;
    fn shred<'a>(&'a self, subject: &'a str) -> BoxFuture<'a, Result<(), BoxError>>;
    fn has_key<'a>(&'a self, subject: &'a str) -> BoxFuture<'a, Result<bool, BoxError>>;
}

impl<K: KeyStore> AnyKeyStore for K {
    fn get_or_insert<'a>(
        &'a self,
        subject: &'a str,
        fresh: Key,
    ) -> BoxFuture<'a, Result<Key, BoxError>> {
        Box::pin(KeyStore::get_or_insert(self, subject, fresh))
    }

    fn find<'a>(&'a self, ids: &'a [Uuid]) -> BoxFuture<'a, Result<Vec<Key>, BoxError>> {
        Box::pin(KeyStore::find(self, ids))
    }

    fn shred<'a>(&'a self, subject: &'a str) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(KeyStore::shred(self, subject))
    }

    fn has_key<'a>(&'a self, subject: &'a str) -> BoxFuture<'a, Result<bool, BoxError>> {
        Box::pin(KeyStore::has_key(self, subject))
    }
}
