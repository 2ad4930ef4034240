//! Helpers for your own tests: the typed events that code has enqueued.
//!
//! They read the table, so run no relay against the test's database.

use crate::database::{BoxFuture, Driver};
use crate::{Database, DatabaseError, Decode, DecodeError, DecodeErrorKind, Dialect, Transaction};

/// Every event of `E` in the outbox, in the order of delivery, upcast.
///
/// `E` is one event or an `EventSet`; other types are left out. Pass `&pool` after the commit, or `&mut tx` to
/// include what that transaction has enqueued so far. To see one transaction alone, use a [`Watch`].
pub fn enqueued<'c, E: Decode + 'c>(database: impl Database<'c>) -> BoxFuture<'c, Result<Vec<E>, Error>> {
    read(database, Watch { after: "0".to_owned(), transaction: String::new() })
}

/// Follows one transaction, in a database that already holds events.
///
/// On PostgreSQL it never shows another transaction's events, so tests can share a database. SQLite does not
/// record which transaction wrote a row: once the watched one has ended, later ones show too.
#[derive(Clone, Debug)]
pub struct Watch {
    after: String,
    transaction: String,
}

impl Watch {
    /// Watches what `tx` enqueues from now on.
    pub async fn start(tx: &mut dyn Transaction) -> Result<Self, Error> {
        let driver = tx.driver();
        let sql = match driver.dialect() {
            Dialect::Postgres => "SELECT coalesce(max(seq), 0)::text, pg_current_xact_id()::xid::text FROM outbox",
            Dialect::Sqlite => "SELECT CAST(coalesce(max(seq), 0) AS text), '' FROM outbox",
        };
        let mut values = driver.query(sql, &[]).await?.into_iter().flatten();
        Ok(Self { after: values.next().unwrap_or_default(), transaction: values.next().unwrap_or_default() })
    }

    /// The transaction's events of `E`, in order. Pass `&mut tx` before the commit, or `&pool` after it.
    pub fn enqueued<'c, E: Decode + 'c>(&self, database: impl Database<'c>) -> BoxFuture<'c, Result<Vec<E>, Error>> {
        read(database, self.clone())
    }

    async fn rows(self, driver: &mut dyn Driver) -> Result<Vec<Vec<String>>, DatabaseError> {
        match driver.dialect() {
            // A visible row without a stamp is this transaction's own, and will commit after the others.
            Dialect::Postgres => {
                let sql = "SELECT type, version::text, payload::text FROM outbox LEFT JOIN outbox_queue q USING (seq) \
                           WHERE seq > $1::bigint AND ($2 IN ('', q.xmin::text) \
                           OR q.seq IS NULL AND $2 = pg_current_xact_id_if_assigned()::xid::text) \
                           ORDER BY position, seq";
                driver.query(sql, &[self.after, self.transaction]).await
            }
            Dialect::Sqlite => {
                let sql = "SELECT type, CAST(version AS text), payload FROM outbox WHERE seq > ? ORDER BY seq";
                driver.query(sql, &[self.after]).await
            }
        }
    }
}

/// Why the outbox could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The query failed.
    #[error("cannot read the outbox: {0}")]
    Database(#[from] DatabaseError),
    /// An event of a type that was asked for could not be decoded.
    #[error(transparent)]
    Decode(#[from] DecodeError),
}

fn read<'c, E: Decode + 'c>(database: impl Database<'c>, watch: Watch) -> BoxFuture<'c, Result<Vec<E>, Error>> {
    let opening = database.open();
    Box::pin(async {
        let rows = watch.rows(opening.await?.driver()).await?;
        let decoded = rows.iter().filter_map(|row| match row.as_slice() {
            [event_type, version, payload] => Some(E::decode(event_type, version.parse().ok()?, payload.as_bytes())),
            _ => None,
        });
        let wanted =
            decoded.filter(|event| !event.as_ref().is_err_and(|error| error.kind() == DecodeErrorKind::UnknownType));
        Ok(wanted.collect::<Result<_, _>>()?)
    })
}
