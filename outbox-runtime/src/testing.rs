//! Helpers for your own tests: the typed events that code has enqueued.
//!
//! They read the table, so run no relay against the test's database.

use crate::database;
use crate::database::testing::Since;
use crate::decode::Decode;
use crate::decode_error::{DecodeError, DecodeErrorKind};
use crate::driver::error::DatabaseError;
use crate::driver::{BoxFuture, Database, Transaction};

/// Every event of `E` in the outbox, in the order of delivery, upcast.
///
/// `E` is one event or an `EventSet`; other types are left out. Pass `&pool` after the commit, or `&mut tx` to
/// include what that transaction has enqueued so far. To see one transaction alone, use a [`Watch`].
pub fn enqueued<'c, E: Decode + 'c>(
    database: impl Database<'c>,
) -> BoxFuture<'c, Result<Vec<E>, Error>> {
    read(database, Since::default())
}

/// Follows one transaction, in a database that already holds events.
///
/// On PostgreSQL it never shows another transaction's events, so tests can share a database. SQLite does not
/// record which transaction wrote a row: once the watched one has ended, later ones show too.
#[derive(Clone, Debug)]
pub struct Watch {
    since: Since,
}

impl Watch {
    /// Watches what `tx` enqueues from now on.
    pub async fn start(tx: &mut dyn Transaction) -> Result<Self, Error> {
        let driver = tx.driver();
        Ok(Self {
            since: database::of(driver.dialect()).watch(driver).await?,
        })
    }

    /// The transaction's events of `E`, in order. Pass `&mut tx` before the commit, or `&pool` after it.
    pub fn enqueued<'c, E: Decode + 'c>(
        &self,
        database: impl Database<'c>,
    ) -> BoxFuture<'c, Result<Vec<E>, Error>> {
        read(database, self.since.clone())
    }
}

/// Why the outbox could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The query failed.
    #[error("cannot read the outbox: {0}")]
    Database(DatabaseError),
    /// An event of a type that was asked for could not be decoded.
    #[error(transparent)]
    Decode(#[from] DecodeError),
}

impl From<DatabaseError> for Error {
    fn from(error: DatabaseError) -> Self {
        Self::Database(error)
    }
}

fn read<'c, E: Decode + 'c>(
    database: impl Database<'c>,
    since: Since,
) -> BoxFuture<'c, Result<Vec<E>, Error>> {
    let opening = database.open();
    Box::pin(async {
        let mut connection = opening.await?;
        let driver = connection.driver();
        let events = database::of(driver.dialect())
            .enqueued(driver, since)
            .await?;
        let decoded = events
            .iter()
            .map(|event| E::decode(&event.name, event.version, event.payload.as_bytes()));
        let wanted = decoded.filter(|event| {
            !event
                .as_ref()
                .is_err_and(|error| error.kind() == DecodeErrorKind::UnknownType)
        });
        Ok(wanted.collect::<Result<_, _>>()?)
    })
}
