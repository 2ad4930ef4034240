//! De-duplication for consumers.

use std::time::Duration;

use crate::database::BoxFuture;
use crate::{Database, DatabaseError, Dialect, EventId, Transaction};

const PRUNE_BATCH: u64 = 5000;

/// Gives each event one effect, however often it is delivered.
///
/// Claim the event in the transaction that handles it, commit, and only then acknowledge it to the broker. The table
/// comes from [`migrate`](crate::migrate), run on the consumer's database.
#[derive(Clone, Debug)]
pub struct Inbox {
    consumer: String,
}

impl Inbox {
    /// Instances of one consumer share a name. Consumers with different names each handle every event.
    pub fn new(consumer: impl Into<String>) -> Self {
        Self { consumer: consumer.into() }
    }

    /// Returns true if the event is yours to handle in `tx`, and false if it has been handled.
    ///
    /// While another transaction holds the claim, this waits for it: a rollback frees the event. Above READ COMMITTED,
    /// that wait can end in a serialization failure, to be retried as any other.
    #[must_use = "handle the event only if the claim returns true"]
    pub fn claim<'t>(&self, tx: &'t mut dyn Transaction, id: EventId) -> BoxFuture<'t, Result<bool, DatabaseError>> {
        let (driver, parameters) = (tx.driver(), [self.consumer.clone(), id.to_string()]);
        let sql = match driver.dialect() {
            Dialect::Postgres => {
                "INSERT INTO outbox_inbox (consumer, event_id) VALUES ($1, $2::uuid) ON CONFLICT DO NOTHING"
            }
            Dialect::Sqlite => "INSERT INTO outbox_inbox (consumer, event_id) VALUES (?, ?) ON CONFLICT DO NOTHING",
        };
        Box::pin(async move { Ok(driver.execute(sql, &parameters).await? == 1) })
    }

    /// Forgets this consumer's claims that are older than `age`, and gives their number.
    ///
    /// An event delivered again after that is handled again, so choose an age above the broker's retention and your
    /// longest outage. Pass `&pool`: each 5,000 rows then commit by themselves, and hold up no handler.
    pub fn prune<'c>(&self, database: impl Database<'c>, age: Duration) -> BoxFuture<'c, Result<u64, DatabaseError>> {
        // Both databases can count a thousand years back.
        let seconds = age.as_secs_f64().min(3e10);
        let (opening, consumer) = (database.open(), self.consumer.clone());
        Box::pin(async move {
            let mut connection = opening.await?;
            let driver = connection.driver();
            let (cutoff, delete) = match driver.dialect() {
                Dialect::Postgres => (
                    "SELECT (clock_timestamp() - $1::float8 * interval '1 second')::text",
                    "DELETE FROM outbox_inbox WHERE ctid = ANY (ARRAY (SELECT ctid FROM outbox_inbox \
                     WHERE consumer = $1 AND claimed_at <= $2::timestamptz ORDER BY claimed_at LIMIT $3::integer))",
                ),
                Dialect::Sqlite => (
                    "SELECT strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-' || ? || ' seconds')",
                    "DELETE FROM outbox_inbox WHERE consumer = ?1 AND event_id IN (SELECT event_id FROM outbox_inbox \
                     WHERE consumer = ?1 AND claimed_at <= ?2 ORDER BY claimed_at LIMIT CAST(?3 AS integer))",
                ),
            };
            let cutoff = driver.query(cutoff, &[format!("{seconds:.3}")]).await?.concat().concat();
            let (parameters, mut pruned) = ([consumer, cutoff, PRUNE_BATCH.to_string()], 0);
            loop {
                let rows = driver.execute(delete, &parameters).await?;
                pruned += rows;
                if rows < PRUNE_BATCH {
                    return Ok(pruned);
                }
            }
        })
    }
}
