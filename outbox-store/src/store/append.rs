//! Adding events to a stream.

use std::ops::DerefMut;
use std::time::Duration;

use outbox_runtime::__private::{Backoff, BoxFuture};
use outbox_runtime::{Connection, EventId, Row, Transaction};

use super::Store;
use crate::aggregate::Aggregate;
use crate::database;
use crate::database::events::VERSION_LIMIT;
use crate::encryption::codec::encode;
use crate::error::Error;
use crate::pool::Pool;
use crate::projection::inline::apply_stream;
use crate::recorded::Stream;

/// How often [`Store::execute`] decides before it gives up.
const TRIES: u32 = 40;
/// It waits for a random part of this between them.
const CONFLICT_BACKOFF: Backoff =
    Backoff::new(Duration::from_millis(2), Duration::from_millis(256));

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
                let mut tx = self.pool.__begin().await.map_err(Error::from)?;
                tries += 1;
                match self
                    .append_on::<A>(tx.connection(), key.clone(), loaded.version, &events)
                    .await
                {
                    Ok(appended) => return Ok(tx.commit().await.map(|()| appended)?),
                    Err(Error::Conflict { .. }) if tries < TRIES => drop(tx),
                    Err(error) => return Err(error.into()),
                }
                tokio::time::sleep(CONFLICT_BACKOFF.after(tries).mul_f64(fastrand::f64())).await;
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
        let rows = encode(&self.keys, connection.driver(), events).await?;
        if let Some(row) = rows
            .iter()
            .find(|row| row.aggregate() != A::NAME || row.key() != key)
        {
            let part = if row.aggregate() == A::NAME {
                "key"
            } else {
                "aggregate"
            };
            return Err(Error::WrongStream {
                aggregate: A::NAME,
                event_type: row.event_type().to_owned(),
                part,
            });
        }
        let stream = Stream {
            aggregate: A::NAME,
            key: &key,
        };
        let conflict = Error::Conflict {
            aggregate: A::NAME,
            expected,
        };
        if rows.is_empty() {
            if database::on(connection.driver())?
                .stream_version(stream)
                .await?
                != expected
            {
                return Err(conflict);
            }
        } else {
            let parameters = rows.iter().map(Row::parameters).collect();
            if expected >= VERSION_LIMIT
                || !database::on(connection.driver())?
                    .append(stream, expected, parameters)
                    .await?
            {
                return Err(conflict);
            }
            if A::PUBLISH {
                outbox_runtime::enqueue_all_on(connection, &rows).await?;
            }
            for inline in &self.inline {
                apply_stream(&**inline, &self.keys, connection, stream).await?;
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
