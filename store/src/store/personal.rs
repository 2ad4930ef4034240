//! Sealing, opening and shredding personal data.

use outbox_runtime::{Connection, Decode, Envelope, Events, Received, Row};

use super::Store;
use crate::database;
use crate::encryption::codec::encode;
use crate::encryption::keyring::Keyring;
use crate::error::Error;
use crate::pool::Pool;
use crate::projection::inline::apply_stream;
use crate::recorded::{SHREDDED, Stream};

impl<P: Pool> Store<P> {
    /// Whether anything has been written for a subject since their last shred.
    pub async fn has_key(&self, subject: &str) -> Result<bool, Error> {
        self.keys
            .has_key(self.pool.__any().__acquire().await?.driver(), subject)
            .await
    }

    /// Destroys a subject's key. All that was written for them then reads as erased, in every process, and each
    /// projection is told to [`forget`](crate::Projection::forget) them. What is written later gets a new key.
    ///
    /// A subject that has never had a key is [`Error::UnknownSubject`], since it may be mistyped. Shredding twice is fine.
    ///
    /// It waits for open transactions that have updated an inline projection, and new ones wait for it. If it fails,
    /// call it again.
    pub async fn shred(&self, subject: &str) -> Result<(), Error> {
        self.erase(subject, false)
            .await?
            .then_some(())
            .ok_or(Error::UnknownSubject)
    }

    /// As [`shred`](Self::shred), for a subject of whom nothing may have been written. It gives false for such a one,
    /// and still has the projections forget them.
    pub async fn shred_if_known(&self, subject: &str) -> Result<bool, Error> {
        self.erase(subject, true).await
    }

    async fn erase(&self, subject: &str, is_unknown_fine: bool) -> Result<bool, Error> {
        let is_known = {
            let mut connection = self.pool.__any().__acquire().await?;
            match self.keys.live_key(connection.driver(), subject).await? {
                // This commits first, so that the key is known as shredded even if the rest fails.
                Some(id) => database::on(connection.driver())?
                    .record_shredded(id, subject)
                    .await
                    .map(|()| true)?,
                None => {
                    database::on(connection.driver())?
                        .was_shredded(subject)
                        .await?
                }
            }
        };
        if is_known || is_unknown_fine {
            self.destroy_and_forget(subject, is_known).await?;
        } else {
            // Looking for the key may have made one.
            self.keys
                .destroy(self.pool.__any().__acquire().await?.driver(), subject)
                .await?;
        }
        Ok(is_known)
    }

    async fn destroy_and_forget(&self, subject: &str, is_known: bool) -> Result<(), Error> {
        // The key goes first, so that a projection reads nothing of the subject after it has forgotten.
        let mut tx = self.pool.__any().__begin(database::sql::BEGIN).await?;
        self.keys.destroy(tx.driver(), subject).await?;
        // An open append may have given an inline projection the plain data. Forgetting must see those rows.
        database::on(tx.driver())?.lock_all_applied().await?;
        let id = uuid::Uuid::now_v7().to_string();
        let time = outbox_runtime::__private::format_time(std::time::SystemTime::now())
            .unwrap_or_default();
        let payload = serde_json::Value::from(subject).to_string();
        // Only a notice without headers shows that its subject has had a key.
        let headers = if is_known {
            "{}"
        } else {
            r#"{"had-key":"no"}"#
        };
        let notice =
            [&id, SHREDDED, &id, SHREDDED, "1", &payload, &time, headers].map(str::to_owned);
        let stream = Stream {
            aggregate: SHREDDED,
            key: &id,
        };
        if !database::on(tx.driver())?
            .append(stream, 0, vec![notice])
            .await?
        {
            return Err(Error::Conflict {
                aggregate: SHREDDED,
                expected: 0,
            });
        }
        for projection in &self.inline {
            apply_stream(&**projection, &self.keys, tx.connection(), stream).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Encrypts the personal data of an event that is not event-sourced. Enqueue the row on the same transaction.
    pub async fn seal(
        &self,
        tx: &mut dyn Connection,
        event: &(impl Events + Sync),
    ) -> Result<Row, Error> {
        encode(&self.keys, tx.driver(), std::slice::from_ref(event))
            .await?
            .pop()
            .ok_or(Error::Damaged)
    }

    /// As [`Envelope::decode`], with personal data decrypted or erased.
    pub async fn open<E: Decode + Send>(
        &self,
        envelope: &Envelope<'_>,
    ) -> Result<Received<E>, Error> {
        let mut connection = self.pool.__any().__acquire().await?;
        let decoded = Keyring::default()
            .run(&self.keys, connection.driver(), || envelope.decode())
            .await?;
        decoded.map_err(|source| Error::Read {
            id: envelope.id(),
            source,
        })
    }
}
