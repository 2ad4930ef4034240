//! The keys of personal data, one for each subject, and where they are kept.

use std::fmt;

use uuid::Uuid;
use zeroize::Zeroizing;

use crate::error::BoxError;

/// Where keys are kept. The store caches none between calls, so a shred takes effect everywhere at once.
pub trait KeyStore: Send + Sync + 'static {
    /// Gives the subject's key. If it has none, stores `fresh` durably and gives that. Of two calls at once for a new
    /// subject, both must give the same key.
    fn get_or_insert(
        &self,
        subject: &str,
        fresh: Key,
    ) -> impl Future<Output = Result<Key, BoxError>> + Send;

    /// Gives the keys with these ids, in any order: [`Key::shredded`] for one that was destroyed, and nothing for one
    /// that was never stored.
    fn find(&self, ids: &[Uuid]) -> impl Future<Output = Result<Vec<Key>, BoxError>> + Send;

    /// Destroys the secret of the subject's key, if it has one, and remembers the id. The subject then has no key.
    fn shred(&self, subject: &str) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Whether the subject has a key. Only [`Store::has_key`](crate::Store::has_key) needs it, and by default it fails.
    fn has_key(&self, _subject: &str) -> impl Future<Output = Result<bool, BoxError>> + Send {
        async { Err("it cannot say who has a key: implement `KeyStore::has_key`".into()) }
    }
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
        Self {
            id,
            secret: Some(secret.into()),
        }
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

    pub(crate) fn random() -> Result<Self, BoxError> {
        let (mut id, mut secret) = ([0; 16], Zeroizing::new([0; 32]));
        getrandom::fill(&mut id)
            .and_then(|()| getrandom::fill(&mut *secret))
            .map_err(|error| error.to_string())?;
        Ok(Self {
            id: uuid::Builder::from_random_bytes(id).into_uuid(),
            secret: Some(secret),
        })
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
