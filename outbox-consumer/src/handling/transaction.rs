//! Runs handlers in a transaction that has claimed their events, and tells their faults from the database's.

use std::time::{Duration, Instant};

use outbox_runtime::Connection;

use super::call::{CallError, call};
use super::outcome::{Fault, Remedy, Setback, causes};
use super::worker::{PATIENCE, Phase, Worker, within};
use crate::database::claims::TransactionId;
use crate::database::pool::{OpenTransaction, PooledConnection, code};
use crate::error::Error;
use crate::handler::Handler;
use crate::message::Message;

/// For all handlers of a shared transaction. It is longer than PostgreSQL takes to find a deadlock.
const SHARED_TIMEOUT: Duration = Duration::from_secs(2);
/// A database that takes longer to answer may be why a handler ran out of time.
const PROMPT: Duration = Duration::from_secs(2);

pub(super) type Transaction<'c, H> = Box<dyn OpenTransaction<'c, <H as Handler>::Connection> + 'c>;

/// How a transaction has ended.
pub(super) enum Ending {
    Committed,
    RolledBack(Setback),
    /// A handler was dropped, perhaps in the middle of a statement.
    Abandoned(TransactionId),
}

impl<H: Handler> Worker<H> {
    /// After this, the database may end a transaction of a process that is frozen.
    pub(super) fn idle_limit(&self) -> Duration {
        self.settings.timeout + Duration::from_secs(2)
    }

    /// For a statement that may wait for another instance's handler.
    pub(super) fn patience(&self) -> Duration {
        self.idle_limit() + PATIENCE
    }

    pub(super) async fn begin(
        connection: &mut dyn PooledConnection<H::Connection>,
    ) -> Result<Transaction<'_, H>, Error> {
        within(PATIENCE, async {
            connection.begin().await.map_err(Error::driver)
        })
        .await
    }

    /// Handles the events, and commits. After an error here, the connection is lost.
    pub(super) async fn handle_and_commit(
        &self,
        mut tx: Transaction<'_, H>,
        transaction: TransactionId,
        events: &[&Message],
    ) -> Result<Ending, Error> {
        let (started, is_shared) = (Instant::now(), events.len() > 1);
        let limit = if is_shared {
            SHARED_TIMEOUT.min(self.settings.timeout)
        } else {
            self.settings.timeout
        };
        let handled = tokio::select! {
            biased;
            handled = self.handle(tx.connection(), &transaction, events) => Some(handled),
            () = tokio::time::sleep(limit) => None,
            () = self.reaches(Phase::Stopped) => return Ok(Ending::Abandoned(transaction)),
        };
        let Some(handled) = handled else {
            if self.on(tx.connection()).can_terminate() {
                return Ok(Ending::Abandoned(transaction));
            }
            // The failure cannot be stored before the statement has ended, and let go of the database.
            tx.rollback().await.map_err(Error::driver)?;
            return Ok(Ending::RolledBack(self.timed_out()));
        };
        let took = started.elapsed();
        if let Err(setback) = handled {
            // If this fails, the handler has most likely failed because the connection did.
            within(PATIENCE, async {
                tx.rollback().await.map_err(Error::driver)
            })
            .await?;
            return Ok(Ending::RolledBack(setback));
        }
        let is_refusal = self.on(tx.connection()).refusals();
        match within(self.patience(), async { Ok(tx.commit().await) }).await? {
            Ok(()) if events.is_empty() => {}
            Ok(()) => {
                self.sharing().committed(events.len(), took);
                self.monitor
                    .update(|stats| stats.handled += events.len() as u64);
            }
            // As by a deferred constraint.
            Err(error) if !events.is_empty() && error.code().is_some_and(is_refusal) => {
                let fault = Fault::new(
                    Remedy::Retry,
                    format_args!("the commit was refused: {error}"),
                );
                return Ok(Ending::RolledBack(Setback::Fault(fault)));
            }
            Err(error) if error.code().is_some() => {
                return Ok(Ending::RolledBack(Setback::Conflict(Error::driver(error))));
            }
            Err(error) => return Err(Error::driver(error)),
        }
        Ok(Ending::Committed)
    }

    /// Returns the connection if it is sound, and learns from a transaction that has not committed.
    pub(super) async fn settle(
        &self,
        connection: Box<dyn PooledConnection<H::Connection>>,
        ending: Ending,
        is_shared: bool,
    ) -> Result<(), Setback> {
        let (setback, is_costly) = match ending {
            Ending::Committed => {
                connection.release();
                return Ok(());
            }
            Ending::RolledBack(setback) => {
                connection.release();
                let is_costly = matches!(setback, Setback::Conflict(_));
                (setback, is_costly)
            }
            Ending::Abandoned(transaction) => {
                drop(connection);
                (self.terminate(&transaction).await, true)
            }
        };
        self.sharing().failed();
        if is_shared && is_costly {
            self.sharing().rest(Instant::now());
        }
        Err(setback)
    }

    async fn handle(
        &self,
        db: &mut H::Connection,
        transaction: &TransactionId,
        events: &[&Message],
    ) -> Result<(), Setback> {
        for (index, message) in events.iter().enumerate() {
            let event = message
                .envelope()
                .map_err(|error| Setback::Fault(Fault::new(Remedy::Operator, error)))?;
            match call(&*self.handler, db, &event).await {
                Ok(()) => {}
                Err(CallError::Decode(error)) => {
                    return Err(Setback::Fault(Fault::of_decoder(&error)));
                }
                Err(CallError::Handler(error)) => {
                    let is_refusal = self.on(db).refusals();
                    return Err(
                        match causes(&*error)
                            .filter_map(code)
                            .find(|code| !is_refusal(code))
                        {
                            Some(code) => Setback::Conflict(Error::database(format_args!(
                                "it gave a handler the error {code}"
                            ))),
                            None => Setback::Fault(Fault::of_handler(&*error)),
                        },
                    );
                }
            }
            // A commit would report success, and roll back.
            let (is_open, mut database) = (db.driver().in_transaction(), self.on(db));
            let must_ask = database.fails_silently() || index + 1 == events.len();
            if !is_open || must_ask && !database.is_intact(transaction).await? {
                let fault = "the handler returned Ok, but its transaction had ended, as it does when a statement fails: \
                             return that error, or run the statement in a savepoint";
                return Err(Setback::Fault(Fault::new(Remedy::Retry, fault)));
            }
        }
        Ok(())
    }

    async fn terminate(&self, transaction: &TransactionId) -> Setback {
        let terminating = async {
            let mut connection = within(PROMPT * 2, self.connect()).await?;
            within(
                PROMPT,
                self.on(connection.connection()).terminate(transaction),
            )
            .await?;
            connection.release();
            Ok(())
        };
        match terminating.await {
            _ if *self.phase.borrow() == Phase::Stopped => Setback::Outage(Error::Stopped),
            Err(error) => Setback::Outage(error),
            Ok(()) => self.timed_out(),
        }
    }

    fn timed_out(&self) -> Setback {
        let (timeout, fix) = (
            self.settings.timeout,
            "fix it, or raise the consumer's `timeout`",
        );
        Setback::Fault(Fault::new(
            Remedy::Retry,
            format_args!("the handler did not finish within {timeout:?}: {fix}"),
        ))
    }
}
