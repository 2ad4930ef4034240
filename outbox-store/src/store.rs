//! The handle through which everything is done.

use std::fmt;
use std::sync::Arc;

use outbox_runtime::{Connection, Decode, Dialect, Envelope, Events, Received, Row};

use crate::append::{insert, write};
use crate::keys::{Keyring, Keys};
use crate::projection::{Project, apply_stream};
use crate::{Error, KeyStore, Pool};

/// The aggregate of the events that tell projections to forget. No user's aggregate can have this name.
pub(crate) const SHREDDED: &str = "$shredded";

/// An event store in a database. Clones are cheap.
pub struct Store<P: Pool> {
    pub(crate) pool: P,
    pub(crate) keys: Keys,
    pub(crate) inline: Vec<Arc<dyn Project<P::Connection>>>,
}

impl<P: Pool> Store<P> {
    /// A store whose keys for personal data are in the same database.
    pub fn new(pool: P) -> Self {
        Self { pool, keys: Keys::Beside, inline: Vec::new() }
    }

    /// Keeps the keys elsewhere, so that a backup of the events does not hold them. See [`DatabaseKeys`](crate::DatabaseKeys).
    #[must_use]
    pub fn with_keys(self, keys: impl KeyStore) -> Self {
        Self { keys: Keys::Apart(Arc::new(keys)), ..self }
    }

    /// Destroys a subject's key. All that was written for them then reads as erased, in every process, and each
    /// projection is told to [`forget`](crate::Projection::forget) them. What is written later gets a new key.
    ///
    /// It waits for open transactions that have updated an inline projection, and new ones wait for it. If it fails,
    /// call it again.
    pub async fn shred(&self, subject: &str) -> Result<(), Error> {
        // The key goes first, so that a projection reads nothing of the subject after it has forgotten.
        let mut tx = self.pool.__lend(true).await?;
        self.keys.shred(tx.driver(), subject).await?;
        if tx.driver().dialect() == Dialect::Postgres {
            // An open append may have given an inline projection the plain data. Forgetting must see those rows.
            tx.driver().script("SELECT pg_advisory_xact_lock('outbox_applied'::regclass::oid::bigint)").await?;
        }
        let id = uuid::Uuid::now_v7().to_string();
        let time = outbox_runtime::__private::format_time(std::time::SystemTime::now()).unwrap_or_default();
        let payload = serde_json::Value::from(subject).to_string();
        let notice = [&id, SHREDDED, &id, SHREDDED, "1", &payload, &time, "{}"].map(str::to_owned);
        insert(tx.driver(), SHREDDED, &id, 0, [notice]).await?;
        for projection in &self.inline {
            apply_stream(&**projection, &self.keys, tx.connection(), SHREDDED, &id).await?;
        }
        tx.commit().await
    }

    /// Encrypts the personal data of an event that is not event-sourced. Enqueue the row on the same transaction.
    pub async fn seal(&self, tx: &mut dyn Connection, event: &(impl Events + Sync)) -> Result<Row, Error> {
        write(&self.keys, tx.driver(), std::slice::from_ref(event)).await?.pop().ok_or(Error::Damaged)
    }

    /// As [`Envelope::decode`], with personal data decrypted or erased.
    pub async fn open<E: Decode + Send>(&self, envelope: &Envelope<'_>) -> Result<Received<E>, Error> {
        let mut connection = self.pool.__lend(false).await?;
        let decoded = Keyring::default().run(&self.keys, connection.driver(), || envelope.decode()).await?;
        decoded.map_err(|source| Error::Read { id: envelope.id(), source })
    }
}

impl<P: Pool> Clone for Store<P> {
    fn clone(&self) -> Self {
        Self { pool: self.pool.clone(), keys: self.keys.clone(), inline: self.inline.clone() }
    }
}

impl<P: Pool> fmt::Debug for Store<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}
