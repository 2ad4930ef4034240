//! The handle through which everything is done.

pub(crate) mod append;
pub(crate) mod execute;
pub(crate) mod load;
mod personal;
mod projections;
pub(crate) mod projector;
mod repeats;

use std::fmt;
use std::sync::Arc;

use crate::encryption::keys::Keys;
use crate::key_store::KeyStore;
use crate::pool::Pool;
use crate::projection::AnyProjection;

/// An event store in a database. Clones are cheap.
pub struct Store<P: Pool> {
    pool: P,
    keys: Keys,
    inline: Vec<Arc<dyn AnyProjection<P::Connection>>>,
}

impl<P: Pool> Store<P> {
    /// A store whose keys for personal data are in the same database.
    pub fn new(pool: P) -> Self {
        Self {
            pool,
            keys: Keys::default(),
            inline: Vec::new(),
        }
    }

    /// Keeps the keys elsewhere, so that a backup of the events does not hold them. See [`DatabaseKeys`](crate::DatabaseKeys).
    #[must_use]
    pub fn with_keys(self, keys: impl KeyStore) -> Self {
        Self {
            keys: Keys::external(keys),
            ..self
        }
    }
}

impl<P: Pool> Clone for Store<P> {
    fn clone(&self) -> Self {
        Self {
            pool: self.pool.clone(),
            keys: self.keys.clone(),
            inline: self.inline.clone(),
        }
    }
}

impl<P: Pool> fmt::Debug for Store<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}
