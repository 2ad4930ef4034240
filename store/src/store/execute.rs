//! Loading, deciding and appending, again until no other append comes in between.

use std::time::Duration;

use outbox_runtime::__private::{Backoff, BoxFuture, Driver};
use outbox_runtime::{Connection, EnqueueError};

use super::Store;
use super::append::Appended;
use super::load::Loaded;
use super::repeats::check_once;
use crate::aggregate::{Aggregate, stream_of};
use crate::command::Command;
use crate::database;
use crate::error::Error;
use crate::pool::Pool;

/// How often a command is decided before it gives up.
const TRIES: u32 = 40;
/// It waits for a random part of this between them.
const CONFLICT_BACKOFF: Backoff =
    Backoff::new(Duration::from_millis(2), Duration::from_millis(256));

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

enum Found<A> {
    State(Loaded<A>),
    Outcome(Appended),
}

impl<P: Pool> Store<P> {
    /// Loads a stream, lets you decide on its state, and appends the events that you return, in a transaction of its
    /// own. If another append comes in between, it starts again, so `decide` must have no other effect.
    pub fn execute<'s, A: Aggregate, E: Send + 's>(
        &'s self,
        key: impl ToString,
        decide: impl FnMut(&A) -> Result<Vec<A::Event>, E> + Send + 's,
    ) -> BoxFuture<'s, Result<Appended, ExecuteError<E>>> {
        self.execute_with(key, Command::new(), decide)
    }

    /// As [`execute`](Self::execute), with an id or headers. A refusal stores nothing, so its retry is decided anew.
    pub fn execute_with<'s, A: Aggregate, E: Send + 's>(
        &'s self,
        key: impl ToString,
        command: Command,
        decide: impl FnMut(&A) -> Result<Vec<A::Event>, E> + Send + 's,
    ) -> BoxFuture<'s, Result<Appended, ExecuteError<E>>> {
        Box::pin(self.run(None, key.to_string(), command, decide))
    }

    /// As [`execute_with`](Self::execute_with), in a transaction that is open on `connection`, such as a handler's. It
    /// uses snapshots, and saves none.
    pub fn execute_on<'t, A: Aggregate, E: Send + 't>(
        &'t self,
        connection: &'t mut P::Connection,
        key: impl ToString,
        command: Command,
        decide: impl FnMut(&A) -> Result<Vec<A::Event>, E> + Send + 't,
    ) -> BoxFuture<'t, Result<Appended, ExecuteError<E>>> {
        let key = key.to_string();
        Box::pin(async move {
            if !connection.driver().in_transaction() {
                return Err(Error::Write(EnqueueError::NoTransaction).into());
            }
            database::on(connection.driver())?
                .lock_for_writing()
                .await?;
            let appended = self
                .run(Some(connection), key, command.clone(), decide)
                .await?;
            Ok(check_once::<P>(connection, &command, appended).await?)
        })
    }

    async fn run<A: Aggregate, E>(
        &self,
        mut callers: Option<&mut P::Connection>,
        key: String,
        command: Command,
        mut decide: impl FnMut(&A) -> Result<Vec<A::Event>, E>,
    ) -> Result<Appended, ExecuteError<E>> {
        let (id, mut tries) = (command.checked_id()?, 0);
        loop {
            let found = if let Some(tx) = &mut callers {
                self.find::<A>(tx.driver(), &key, id, false).await?
            } else {
                let mut connection = self.pool.__any().__acquire().await.map_err(Error::from)?;
                self.find::<A>(connection.driver(), &key, id, true).await?
            };
            let Loaded { state, version } = match found {
                Found::State(loaded) => loaded,
                Found::Outcome(appended) => return Ok(appended),
            };
            let events = match (decide(&state), id) {
                (Ok(events), _) => events,
                (Err(refusal), None) => return Err(ExecuteError::Refused(refusal)),
                (Err(refusal), Some(id)) => {
                    let earlier = if let Some(tx) = callers {
                        wait_for_earlier::<A>(tx.driver(), &key, id).await?
                    } else {
                        let mut tx = self
                            .pool
                            .__any()
                            .__begin(database::sql::BEGIN)
                            .await
                            .map_err(Error::from)?;
                        wait_for_earlier::<A>(tx.driver(), &key, id).await?
                    };
                    return earlier.ok_or(ExecuteError::Refused(refusal));
                }
            };
            let outcome = match &mut callers {
                Some(tx) => {
                    self.append_on::<A>(tx, &key, &command, version, &events)
                        .await
                }
                None => {
                    self.append_alone::<A>(&key, &command, version, &events)
                        .await
                }
            };
            tries += 1;
            if !matches!(outcome, Err(Error::Conflict { .. })) || tries == TRIES {
                return Ok(outcome?);
            }
            tokio::time::sleep(CONFLICT_BACKOFF.after(tries).mul_f64(fastrand::f64())).await;
        }
    }

    /// The load comes first. In the other order a retry could miss the outcome, and then be refused by its own events.
    async fn find<A: Aggregate>(
        &self,
        driver: &mut dyn Driver,
        key: &str,
        id: Option<&str>,
        saves: bool,
    ) -> Result<Found<A>, Error> {
        let loaded = self.load_current(driver, key, saves).await?;
        let earlier = match id {
            Some(id) => Appended::earlier::<A>(driver, key, id).await?,
            None => None,
        };
        Ok(earlier.map_or(Found::State(loaded), Found::Outcome))
    }

    async fn append_alone<A: Aggregate>(
        &self,
        key: &str,
        command: &Command,
        expected: u64,
        events: &[A::Event],
    ) -> Result<Appended, Error> {
        let mut tx = self.pool.__any().__begin(database::sql::BEGIN).await?;
        let appended = self
            .append_on::<A>(tx.connection(), key, command, expected, events)
            .await?;
        Ok(tx.commit().await.map(|()| appended)?)
    }
}

/// A first try may be about to commit, and its retry must not be told that it was refused. Taking the id waits for it.
async fn wait_for_earlier<A: Aggregate>(
    tx: &mut dyn Driver,
    key: &str,
    id: &str,
) -> Result<Option<Appended>, Error> {
    let stream = stream_of::<A>(key);
    if database::on(tx)?.record_command(stream, id, 0, &[]).await? {
        database::on(tx)?.delete_command(stream, id).await?;
        return Ok(None);
    }
    Appended::earlier::<A>(tx, key, id).await
}
