//! Adding events to a stream.

use std::ops::DerefMut;
use std::time::Duration;

use outbox_runtime::__private::{Driver, key_hash};
use outbox_runtime::{Connection, Dialect, EventId, Events, Row, Transaction};

use crate::keys::{Keyring, Keys};
use crate::pool::texts;
use crate::{Aggregate, BoxFuture, Error, Pool, Store, projection};

/// How often [`Store::execute`] decides before it gives up.
const TRIES: u32 = 40;

/// What an append has added.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Appended {
    /// The stream's version now: the number of its events.
    pub version: u64,
    /// The new events' ids, in order.
    pub ids: Vec<EventId>,
    pub(crate) aggregate: &'static str,
    pub(crate) key: String,
}

/// Why [`Store::execute`] appended nothing.
#[derive(Debug, thiserror::Error)]
pub enum ExecuteError<E> {
    /// Your decision returned this.
    #[error("{0}")]
    Refused(E),
    /// The store failed, or the stream changed under each of 40 tries.
    #[error(transparent)]
    Store(#[from] Error),
}

impl<P: Pool> Store<P> {
    /// Appends events if the stream has exactly `expected` so far; a new stream has 0. They commit with `tx`.
    ///
    /// If another transaction is appending to the stream, this waits for it. Above READ COMMITTED, PostgreSQL reports a
    /// conflict with a concurrent append as a serialization failure, and ends the transaction.
    pub fn append<'t, A: Aggregate>(
        &'t self,
        tx: &'t mut (impl Transaction + DerefMut<Target = P::Connection>),
        key: impl ToString,
        expected: u64,
        events: &'t [A::Event],
    ) -> BoxFuture<'t, Result<Appended, Error>> {
        Box::pin(self.append_on::<A>(tx, key.to_string(), expected, events))
    }

    /// Loads a stream, lets you decide on its state, and appends the events that you return, in a transaction of its
    /// own. If another append comes in between, it starts again, so `decide` must have no other effect.
    pub fn execute<'s, A: Aggregate, E: Send + 's>(
        &'s self,
        key: impl ToString,
        mut decide: impl FnMut(&A) -> Result<Vec<A::Event>, E> + Send + 's,
    ) -> BoxFuture<'s, Result<Appended, ExecuteError<E>>> {
        let key = key.to_string();
        Box::pin(async move {
            let mut tries = 0;
            loop {
                let loaded = self.load::<A>(&key).await?;
                let events = decide(&loaded.state).map_err(ExecuteError::Refused)?;
                let mut tx = self.pool.__lend(true).await.map_err(Error::from)?;
                tries += 1;
                match self.append_on::<A>(tx.connection(), key.clone(), loaded.version, &events).await {
                    Ok(appended) => return Ok(tx.commit().await.map(|()| appended)?),
                    Err(Error::Conflict { .. }) if tries < TRIES => drop(tx),
                    Err(error) => return Err(error.into()),
                }
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..1 << tries.min(8)))).await;
            }
        })
    }

    async fn append_on<A: Aggregate>(
        &self,
        connection: &mut P::Connection,
        key: String,
        expected: u64,
        events: &[A::Event],
    ) -> Result<Appended, Error> {
        let rows = write(&self.keys, connection.driver(), events).await?;
        if let Some(row) = rows.iter().find(|row| row.aggregate() != A::NAME || row.key() != key) {
            let part = if row.aggregate() == A::NAME { "key" } else { "aggregate" };
            return Err(Error::WrongStream { aggregate: A::NAME, event_type: row.event_type().to_owned(), part });
        }
        if rows.is_empty() {
            let sql = "SELECT CAST(coalesce(max(stream_version), 0) AS text) FROM outbox_events \
                       WHERE aggregatetype = $1 AND aggregateid = $2";
            if connection.driver().query(sql, &texts![A::NAME, key]).await?.concat() != texts![expected] {
                return Err(Error::Conflict { aggregate: A::NAME, expected });
            }
        } else {
            insert(connection.driver(), A::NAME, &key, expected, rows.iter().map(Row::parameters)).await?;
            if A::PUBLISH {
                outbox_runtime::enqueue_all_on(connection, &rows).await?;
            }
            for inline in &self.inline {
                projection::apply_stream(&**inline, &self.keys, connection, A::NAME, &key).await?;
            }
        }
        Ok(Appended {
            version: expected + rows.len() as u64,
            ids: rows.iter().map(Row::id).collect(),
            aggregate: A::NAME,
            key,
        })
    }
}

/// Serializes events, with their personal data encrypted.
pub(crate) async fn write<E: Events + Sync>(
    keys: &Keys,
    driver: &mut dyn Driver,
    events: &[E],
) -> Result<Vec<Row>, Error> {
    let rows = Keyring::default().run(keys, driver, || events.iter().map(E::__to_row).collect::<Vec<_>>()).await?;
    Ok(rows.into_iter().collect::<Result<_, _>>()?)
}

/// Inserts all of the rows or none, with one statement that a conflict does not fail.
pub(crate) async fn insert(
    driver: &mut dyn Driver,
    aggregate: &'static str,
    key: &str,
    expected: u64,
    rows: impl IntoIterator<Item = [String; 8]>,
) -> Result<(), Error> {
    let conflict = Error::Conflict { aggregate, expected };
    if expected >= 1 << 62 {
        return Err(conflict);
    }
    let mut parameters = Vec::from(texts![aggregate, key, expected, key_hash(aggregate, key)]);
    let rows = Vec::from_iter(rows);
    let inserted = match (driver.dialect(), rows.as_slice()) {
        (Dialect::Postgres, [[id, _aggregate, _key, rest @ ..]]) => {
            parameters.extend([id].into_iter().chain(rest).cloned());
            driver.execute(include_str!("sql/append_one_postgres.sql"), &parameters).await? > 0
        }
        (Dialect::Postgres, _) => {
            parameters.push(serde_json::Value::from_iter(rows).to_string());
            !driver.query(include_str!("sql/append_postgres.sql"), &parameters).await?.is_empty()
        }
        _ => {
            parameters.push(serde_json::Value::from_iter(rows).to_string());
            driver.execute(include_str!("sql/append_sqlite.sql"), &parameters).await? > 0
        }
    };
    if inserted { Ok(()) } else { Err(conflict) }
}
