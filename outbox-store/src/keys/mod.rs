//! The keys of personal data: one for each subject.

mod database;
mod keyring;

use std::fmt;
use std::sync::Arc;

use outbox_runtime::__private::Driver;
use uuid::Uuid;
use zeroize::Zeroizing;

pub use self::database::DatabaseKeys;
pub(crate) use self::keyring::Keyring;
use crate::{BoxError, BoxFuture, Error};

/// Where keys are kept. The store caches none between calls, so a shred takes effect everywhere at once.
pub trait KeyStore: Send + Sync + 'static {
    /// Gives the subject's key. If it has none, stores `fresh` durably and gives that. Of two calls at once for a new
    /// subject, both must give the same key.
    fn get_or_insert(&self, subject: &str, fresh: Key) -> impl Future<Output = Result<Key, BoxError>> + Send;

    /// Gives the keys with these ids, in any order: [`Key::shredded`] for one that was destroyed, and nothing for one
    /// that was never stored.
    fn find(&self, ids: &[Uuid]) -> impl Future<Output = Result<Vec<Key>, BoxError>> + Send;

    /// Destroys the secret of the subject's key, if it has one, and remembers the id. The subject then has no key.
    fn shred(&self, subject: &str) -> impl Future<Output = Result<(), BoxError>> + Send;
}

/// A subject's key. The secret is wiped when it is dropped, and `Debug` leaves it out.
#[derive(Clone)]
pub struct Key {
    id: Uuid,
    secret: Option<Zeroizing<[u8; 32]>>,
}

impl Key {
    /// A key as it was stored.
    pub fn new(id: Uuid, secret: [u8; 32]) -> Self {
        Self { id, secret: Some(secret.into()) }
    }

    /// What is left of a destroyed key.
    pub fn shredded(id: Uuid) -> Self {
        Self { id, secret: None }
    }

    /// What each ciphertext names it by.
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// `None` once it is shredded.
    pub fn secret(&self) -> Option<&[u8; 32]> {
        self.secret.as_deref()
    }

    fn random() -> Result<Self, BoxError> {
        let (mut id, mut secret) = ([0; 16], Zeroizing::new([0; 32]));
        getrandom::fill(&mut id).and_then(|()| getrandom::fill(&mut *secret)).map_err(|error| error.to_string())?;
        Ok(Self { id: uuid::Builder::from_random_bytes(id).into_uuid(), secret: Some(secret) })
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").field("id", &self.id).finish_non_exhaustive()
    }
}

#[derive(Clone)]
pub(crate) enum Keys {
    /// In the events' database. They are reached through the connection at hand, since a second one could wait for it.
    Beside,
    Apart(Arc<dyn AnyKeyStore>),
}

impl Keys {
    async fn of_subject(&self, driver: &mut dyn Driver, subject: &str) -> Result<Key, Error> {
        let fresh = Key::random().map_err(Error::Keys)?;
        match self {
            Self::Beside => database::get_or_insert(driver, subject, fresh).await,
            Self::Apart(keys) => keys.get_or_insert(subject, fresh).await.map_err(Error::Keys),
        }
    }

    async fn find(&self, driver: &mut dyn Driver, ids: &[Uuid]) -> Result<Vec<Key>, Error> {
        match self {
            Self::Beside => database::find(driver, ids).await,
            Self::Apart(keys) => keys.find(ids).await.map_err(Error::Keys),
        }
    }

    pub async fn shred(&self, driver: &mut dyn Driver, subject: &str) -> Result<(), Error> {
        match self {
            Self::Beside => database::shred(driver, subject).await,
            Self::Apart(keys) => keys.shred(subject).await.map_err(Error::Keys),
        }
    }
}

pub(crate) trait AnyKeyStore: Send + Sync {
    fn get_or_insert<'a>(&'a self, subject: &'a str, fresh: Key) -> BoxFuture<'a, Result<Key, BoxError>>;
    fn find<'a>(&'a self, ids: &'a [Uuid]) -> BoxFuture<'a, Result<Vec<Key>, BoxError>>;
    fn shred<'a>(&'a self, subject: &'a str) -> BoxFuture<'a, Result<(), BoxError>>;
}

impl<K: KeyStore> AnyKeyStore for K {
    fn get_or_insert<'a>(&'a self, subject: &'a str, fresh: Key) -> BoxFuture<'a, Result<Key, BoxError>> {
        Box::pin(KeyStore::get_or_insert(self, subject, fresh))
    }

    fn find<'a>(&'a self, ids: &'a [Uuid]) -> BoxFuture<'a, Result<Vec<Key>, BoxError>> {
        Box::pin(KeyStore::find(self, ids))
    }

    fn shred<'a>(&'a self, subject: &'a str) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(KeyStore::shred(self, subject))
    }
}
