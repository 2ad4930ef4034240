//! Where one store finds its keys.

use std::sync::Arc;

use outbox_runtime::__private::{BoxFuture, Driver};
use uuid::Uuid;

use crate::database;
use crate::error::{BoxError, Error};
use crate::key_store::{Key, KeyStore};

#[derive(Clone)]
pub(crate) enum Keys {
    /// In the events' database. They are reached through the connection at hand, since a second one could wait for it.
    SameDatabase,
    External(Arc<dyn AnyKeyStore>),
}

impl Keys {
    pub async fn of_subject(&self, driver: &mut dyn Driver, subject: &str) -> Result<Key, Error> {
        let fresh = Key::random().map_err(Error::Keys)?;
        match self {
            Self::SameDatabase => {
                database::on(driver)?
                    .get_or_insert_key(subject, &fresh)
                    .await
            }
            Self::External(keys) => keys
                .get_or_insert(subject, fresh)
                .await
                .map_err(Error::Keys),
        }
    }

    pub async fn find(&self, driver: &mut dyn Driver, ids: &[Uuid]) -> Result<Vec<Key>, Error> {
        match self {
            Self::SameDatabase => database::on(driver)?.keys_by_id(ids).await,
            Self::External(keys) => keys.find(ids).await.map_err(Error::Keys),
        }
    }

    pub async fn has_key(&self, driver: &mut dyn Driver, subject: &str) -> Result<bool, Error> {
        match self {
            Self::SameDatabase => Ok(database::on(driver)?
                .key_of_subject(subject)
                .await?
                .is_some()),
            Self::External(keys) => keys.has_key(subject).await.map_err(Error::Keys),
        }
    }

    pub async fn shred(&self, driver: &mut dyn Driver, subject: &str) -> Result<(), Error> {
        match self {
            Self::SameDatabase => database::on(driver)?.shred_key(subject).await,
            Self::External(keys) => keys.shred(subject).await.map_err(Error::Keys),
        }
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
