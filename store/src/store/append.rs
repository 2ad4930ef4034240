//! Adding events to a stream.

use std::collections::HashSet;
use std::ops::DerefMut;

use outbox_runtime::__private::{BoxFuture, Driver, require_transaction};
use outbox_runtime::{Connection, EventId, Row, Transaction};

use super::Store;
use super::repeats::{check_once, check_same_events};
use crate::aggregate::{Aggregate, stream_of};
use crate::command::Command;
use crate::database;
use crate::database::events::VERSION_LIMIT;
use crate::encryption::codec::encode;
use crate::error::Error;
use crate::pool::Pool;
use crate::projection::inline::apply_stream;
use crate::recorded::Stream;

/// What an append has added.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Appended {
    /// The stream's version after it: the number of its events.
    pub version: u64,
    /// The new events' ids, in order.
    pub ids: Vec<EventId>,
    /// Whether the stream had the [command's id](Command::id) already. This is then what the first call added.
    pub is_repeat: bool,
    pub(crate) aggregate: &'static str,
    pub(crate) key: String,
}

impl Appended {
    /// What the command with this id has added, if it has committed. One of this same transaction is no retry.
    pub(super) async fn earlier<A: Aggregate>(
        driver: &mut dyn Driver,
        key: &str,
        id: &str,
    ) -> Result<Option<Self>, Error> {
        let outcome = database::on(driver)?
            .command_outcome(stream_of::<A>(key), id)
            .await?;
        if let Some((.., true)) = outcome {
            return Err(Error::CommandIdReused { aggregate: A::NAME });
        }
        Ok(outcome.map(|(version, ids, _)| Self {
            version,
            ids,
            is_repeat: true,
            aggregate: A::NAME,
            key: key.to_owned(),
        }))
    }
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
        self.append_with::<A>(tx, key, Command::new(), expected, events)
    }

    /// As [`append`](Self::append), with an id or headers. A repeat gets the first outcome, whatever it expects. One
    /// with other events is [`Error::CommandIdReused`].
    pub fn append_with<'t, A: Aggregate>(
        &'t self,
        tx: &'t mut (impl Transaction + DerefMut<Target = P::Connection>),
        key: impl ToString,
        command: Command,
        expected: u64,
        events: &'t [A::Event],
    ) -> BoxFuture<'t, Result<Appended, Error>> {
        let (connection, key) = (&mut **tx, key.to_string());
        Box::pin(async move {
            let appended = self
                .append_on::<A>(connection, &key, &command, expected, events)
                .await?;
            if appended.is_repeat {
                let rows = encode(&self.keys, connection.driver(), events).await?;
                check_same_events::<A>(connection.driver(), &appended, &rows).await?;
            }
            check_once::<P>(connection, &command, appended).await
        })
    }

    pub(super) async fn append_on<A: Aggregate>(
        &self,
        connection: &mut P::Connection,
        key: &str,
        command: &Command,
        expected: u64,
        events: &[A::Event],
    ) -> Result<Appended, Error> {
        let (stream, id) = (stream_of::<A>(key), command.checked_id()?);
        require_transaction(connection.driver()).await?;
        let rows = encode(&self.keys, connection.driver(), events).await?;
        let rows = rows
            .into_iter()
            .map(|row| command.add_headers(row))
            .collect::<Result<Vec<_>, _>>()?;
        check_stream::<A>(&rows, key)?;
        if expected >= VERSION_LIMIT {
            return Err(conflict::<A>(expected));
        }
        let appended = Appended {
            version: expected + rows.len() as u64,
            ids: rows.iter().map(Row::id).collect(),
            is_repeat: false,
            aggregate: A::NAME,
            key: key.to_owned(),
        };
        // The record goes first, so that a retry which races this call waits there, having written nothing.
        if let Some(id) = id
            && !database::on(connection.driver())?
                .record_command(stream, id, appended.version, &appended.ids)
                .await?
        {
            // If it has been pruned just now, the caller decides again.
            return Appended::earlier::<A>(connection.driver(), key, id)
                .await?
                .ok_or(conflict::<A>(expected));
        }
        let inserted = insert::<A>(connection.driver(), stream, expected, &rows).await;
        if let (Some(id), Err(Error::Conflict { .. } | Error::Duplicate { .. })) = (id, &inserted) {
            database::on(connection.driver())?
                .delete_command(stream, id)
                .await?;
        }
        inserted?;
        if !rows.is_empty() {
            if A::PUBLISH {
                outbox_runtime::enqueue_all_on(connection, &rows).await?;
            }
            for inline in &self.inline {
                apply_stream(&**inline, &self.keys, connection, stream).await?;
            }
        }
        Ok(appended)
    }
}

fn conflict<A: Aggregate>(expected: u64) -> Error {
    Error::Conflict {
        aggregate: A::NAME,
        expected,
    }
}

fn check_stream<A: Aggregate>(rows: &[Row], key: &str) -> Result<(), Error> {
    let stranger = rows
        .iter()
        .find(|row| row.aggregate() != A::NAME || row.key() != key);
    stranger.map_or(Ok(()), |row| {
        Err(Error::WrongStream {
            aggregate: A::NAME,
            event_type: row.event_type().to_owned(),
            part: if row.aggregate() == A::NAME {
                "key"
            } else {
                "aggregate"
            },
        })
    })
}

async fn insert<A: Aggregate>(
    driver: &mut dyn Driver,
    stream: Stream<'_>,
    expected: u64,
    rows: &[Row],
) -> Result<(), Error> {
    let mut database = database::on(driver)?;
    let own_ids: Vec<_> = rows
        .iter()
        .filter(|row| row.__has_own_id())
        .map(Row::id)
        .collect();
    if !own_ids.is_empty() {
        // The search has seen the first `expected` events, and the insert succeeds only if there are no others.
        database.lock_for_writing().await?;
        let (version, stored) = database.find_ids(stream, &own_ids).await?;
        if version != expected {
            return Err(conflict::<A>(expected));
        }
        let mut seen = HashSet::new();
        if let Some(id) = stored.or_else(|| own_ids.into_iter().find(|id| !seen.insert(*id))) {
            return Err(Error::Duplicate {
                aggregate: A::NAME,
                id,
            });
        }
    }
    let is_as_expected = if rows.is_empty() {
        database.stream_version(stream).await? == expected
    } else {
        database
            .append(
                stream,
                expected,
                rows.iter().map(Row::__true_parameters).collect(),
            )
            .await?
    };
    is_as_expected.then_some(()).ok_or(conflict::<A>(expected))
}
