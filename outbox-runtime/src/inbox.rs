//! De-duplication for consumers.

use std::error::Error;
use std::fmt;
use std::ops::DerefMut;
use std::time::Duration;

use crate::database;
use crate::driver::asynchronous::{AsyncDatabase, AsyncTransaction};
use crate::driver::blocking::{self, BlockingDatabase, BlockingTransaction};
use crate::driver::error::DatabaseError;
use crate::driver::{BoxFuture, Database, Driver, OwnedTransaction, Transaction};
use crate::id::EventId;
use crate::transaction::require_transaction;

const PRUNE_BATCH: u64 = 5000;
/// PostgreSQL's answer to a statement in a transaction in which an earlier one has failed.
const ABORTED: &str = "25P02";
/// Why a handler that has returned `Ok` counts as failed.
pub const LOST_TRANSACTION: &str = "the handler returned Ok, but its transaction had ended, as it does when a statement \
                                    fails: return that error, or run the statement in a savepoint";

/// Gives each event one effect, however often it is delivered.
///
/// [`handle`](Self::handle) the event, and only then acknowledge it to the broker. The table comes from
/// [`migrate`](crate::migrate()), run on the consumer's database.
#[derive(Clone, Debug)]
pub struct Inbox {
    consumer: String,
}

impl Inbox {
    /// Instances of one consumer share a name. Consumers with different names each handle every event.
    pub fn new(consumer: impl Into<String>) -> Self {
        Self {
            consumer: consumer.into(),
        }
    }

    /// Claims the event in `tx`, runs `handler` on its connection unless the event has been handled, and commits.
    ///
    /// It gives what the handler gave, or `None` for a duplicate. Acknowledge the event after either. An error rolls
    /// `tx` back, and leaves the event to be handled again. It waits for another transaction as [`claim`](Self::claim)
    /// does.
    pub async fn handle<C, R>(
        &self,
        mut tx: impl OwnedTransaction + DerefMut<Target = C>,
        id: EventId,
        handler: impl AsyncFnOnce(&mut C) -> Result<R, Box<dyn Error + Send + Sync>>,
    ) -> Result<Option<R>, InboxError> {
        // The handler gets the connection, since a future with a closure over `sqlx::Transaction<'_>` cannot be spawned.
        if !self
            .claim(&mut tx, id)
            .await
            .map_err(InboxError::Database)?
        {
            return Box::new(tx)
                .__commit()
                .await
                .map(|()| None)
                .map_err(InboxError::Database);
        }
        let outcome = handler(&mut tx).await.map_err(InboxError::Handler)?;
        // A commit would report success, and roll back. A claim that is intact cannot be made a second time.
        match self.claim(&mut tx, id).await {
            Ok(false) => {}
            Err(error) if error.code().is_some_and(|code| code != ABORTED) => {
                return Err(InboxError::Database(error));
            }
            _ => return Err(InboxError::Handler(LOST_TRANSACTION.into())),
        }
        Box::new(tx)
            .__commit()
            .await
            .map(|()| Some(outcome))
            .map_err(InboxError::Database)
    }

    /// Returns true if the event is yours to handle in `tx`, and false if it has been handled. The compiler does not
    /// notice if that answer is ignored, so prefer [`handle`](Self::handle).
    ///
    /// While another transaction holds the claim, this waits for it: a rollback frees the event. Above READ COMMITTED,
    /// that wait can end in a serialization failure, to be retried as any other.
    #[must_use = "handle the event only if the claim returns true"]
    pub fn claim<'t>(
        &self,
        tx: &'t mut dyn Transaction,
        id: EventId,
    ) -> BoxFuture<'t, Result<bool, DatabaseError>> {
        let consumer = self.consumer.clone();
        Box::pin(async move { checked_claim(tx.driver(), &consumer, id).await })
    }

    /// As [`claim`](Self::claim), with the drivers of [`enqueue_in`](crate::OutboxEvent::enqueue_in).
    #[must_use = "handle the event only if the claim returns true"]
    pub fn claim_in<'t, Via>(
        &self,
        tx: impl AsyncTransaction<'t, Via>,
        id: EventId,
    ) -> BoxFuture<'t, Result<bool, DatabaseError>> {
        let (driver, consumer) = (tx.__driver(), self.consumer.clone());
        Box::pin(async move { checked_claim(&mut *driver?, &consumer, id).await })
    }

    /// As [`claim`](Self::claim), with Diesel or rusqlite.
    #[must_use = "handle the event only if the claim returns true"]
    pub fn claim_blocking<Via>(
        &self,
        tx: impl BlockingTransaction<Via>,
        id: EventId,
    ) -> Result<bool, DatabaseError> {
        blocking::run(tx, async |driver| {
            checked_claim(driver, &self.consumer, id).await
        })
    }

    /// Forgets this consumer's claims that are older than `age`, and gives their number.
    ///
    /// An event delivered again after that is handled again, so choose an age above the broker's retention and your
    /// longest outage. Pass `&pool`: each 5,000 rows then commit by themselves, and hold up no handler.
    pub fn prune<'c>(
        &self,
        database: impl Database<'c>,
        age: Duration,
    ) -> BoxFuture<'c, Result<u64, DatabaseError>> {
        let (opening, consumer) = (database.open(), self.consumer.clone());
        Box::pin(async move { prune(opening.await?.driver(), &consumer, age).await })
    }

    /// As [`prune`](Self::prune), with the drivers of [`migrate_in`](crate::migrate_in).
    pub fn prune_in<'c, Via>(
        &self,
        database: impl AsyncDatabase<'c, Via>,
        age: Duration,
    ) -> BoxFuture<'c, Result<u64, DatabaseError>> {
        let (driver, consumer) = (database.__statements(), self.consumer.clone());
        Box::pin(async move { prune(&mut *driver?, &consumer, age).await })
    }

    /// As [`prune`](Self::prune), with Diesel or rusqlite.
    pub fn prune_blocking<Via>(
        &self,
        database: impl BlockingDatabase<Via>,
        age: Duration,
    ) -> Result<u64, DatabaseError> {
        blocking::run(database, async |driver| {
            prune(driver, &self.consumer, age).await
        })
    }
}

/// Why [`Inbox::handle`] failed. Do not acknowledge the event.
#[derive(Debug)]
#[non_exhaustive]
pub enum InboxError {
    /// Your handler returned this, and its work was rolled back.
    Handler(Box<dyn Error + Send + Sync>),
    /// The claim or the commit failed.
    Database(DatabaseError),
}

impl fmt::Display for InboxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Handler(error) => write!(f, "the handler failed, and was rolled back: {error}"),
            Self::Database(error) => write!(f, "cannot use the inbox: {error}"),
        }
    }
}

/// The message holds the cause, so the source is what is behind that.
impl Error for InboxError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Handler(error) => error.source(),
            Self::Database(_) => None,
        }
    }
}

async fn checked_claim(
    driver: &mut dyn Driver,
    consumer: &str,
    id: EventId,
) -> Result<bool, DatabaseError> {
    require_transaction(driver).await?;
    let database = database::of(driver.dialect());
    Ok(database.insert_claim(driver, consumer, id).await? == 1)
}

async fn prune(
    driver: &mut dyn Driver,
    consumer: &str,
    age: Duration,
) -> Result<u64, DatabaseError> {
    let database = database::of(driver.dialect());
    let (until, mut pruned) = (database.time_ago(driver, age).await?, 0);
    loop {
        let rows = database
            .delete_claims(driver, consumer, &until, PRUNE_BATCH)
            .await?;
        pruned += rows;
        if rows < PRUNE_BATCH {
            return Ok(pruned);
        }
    }
}
