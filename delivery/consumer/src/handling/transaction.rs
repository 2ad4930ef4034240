//! Runs handlers in the transaction that has claimed their events, and tells a handler's faults from database errors.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use outbox_runtime::__private::LOST_TRANSACTION;
use outbox_runtime::Connection;

use super::call::{CallError, call};
use super::outcome::{Fault, Remedy, TxError, causes};
use super::worker::{Phase, QUERY_TIMEOUT, Worker, within};
use crate::database::claims::Claim;
use crate::database::pool::{Committed, OpenTransaction, PooledConnection, code};
use crate::error::Error;
use crate::handler::Handler;
use crate::message::Message;

/// The time limit for all handlers of a batch together. Longer than PostgreSQL takes to find a deadlock.
const BATCH_TIMEOUT: Duration = Duration::from_secs(2);
/// The time limit for ending an abandoned transaction. If the database is slower, the timeout was not the handler's
/// fault.
const TERMINATE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) type Transaction<'c, H> = OpenTransaction<'c, <H as Handler>::Connection>;

/// How a transaction has ended.
pub(super) enum Ending {
    Committed,
    RolledBack(TxError),
    /// A handler was dropped, perhaps in the middle of a statement.
    Abandoned(Claim, TxError),
}

impl<H: Handler> Worker<H> {
    /// How long a transaction may be idle before the database ends it, to free the locks of a frozen process.
    pub(super) fn idle_limit(&self) -> Duration {
        self.settings.timeout + Duration::from_secs(2)
    }

    /// The time limit for a statement that may wait for another instance's handler.
    pub(super) fn lock_timeout(&self) -> Duration {
        self.idle_limit() + QUERY_TIMEOUT
    }

    pub(super) async fn begin(
        connection: &mut PooledConnection<H::Connection>,
    ) -> Result<Transaction<'_, H>, Error> {
        within(QUERY_TIMEOUT, async {
            connection.begin().await.map_err(Error::driver)
        })
        .await
    }

    /// If the rollback fails, the connection is broken, which is most likely why the handler failed.
    pub(super) async fn roll_back(
        tx: Transaction<'_, H>,
        failure: TxError,
    ) -> Result<Ending, Error> {
        within(QUERY_TIMEOUT, async {
            tx.rollback().await.map_err(Error::driver)
        })
        .await?;
        Ok(Ending::RolledBack(failure))
    }

    /// Runs the handler for each event, and commits. Returns the next transaction if the commit has begun one.
    ///
    /// The inner error says how the transaction failed. After the outer error, the connection is lost.
    pub(super) async fn handle_and_commit<'c>(
        &self,
        mut tx: Transaction<'c, H>,
        claim: Claim,
        events: &[&Message],
        displaced: impl Future<Output = ()>,
    ) -> Result<Result<Option<Transaction<'c, H>>, Ending>, Error> {
        let (started, is_shared) = (Instant::now(), events.len() > 1);
        let limit = if is_shared {
            BATCH_TIMEOUT.min(self.settings.timeout)
        } else {
            self.settings.timeout
        };
        let can_terminate = self.on(tx.connection()).can_terminate();
        let finished = tokio::select! {
            biased;
            handled = self.handle(tx.connection(), &claim, events) => Ok(handled),
            () = tokio::time::sleep(limit) => Err(self.timed_out()),
            () = displaced, if can_terminate && !events.is_empty() => Err(TxError::Displaced),
            () = self.reaches(Phase::Stopped) => return Ok(Err(Ending::Abandoned(claim, Error::Stopped.into()))),
        };
        let took = started.elapsed();
        self.handler_time.fetch_add(
            u64::try_from(took.as_micros()).unwrap_or(0),
            Ordering::Relaxed,
        );
        match finished {
            Ok(Ok(())) => {}
            Ok(Err(failure)) => return Self::roll_back(tx, failure).await.map(Err),
            Err(failure) if can_terminate => return Ok(Err(Ending::Abandoned(claim, failure))),
            Err(failure) => {
                // Wait for the running statement to end: until then its lock keeps the failure from being stored.
                tx.rollback().await.map_err(Error::driver)?;
                return Ok(Err(Ending::RolledBack(failure)));
            }
        }
        if !within(self.lock_timeout(), self.on(tx.connection()).finish(&claim)).await? {
            return Self::roll_back(tx, lost_transaction()).await.map(Err);
        }
        let is_refusal = self.on(tx.connection()).refusals();
        let next = match within(self.lock_timeout(), async { Ok(tx.commit_claims().await) }).await?
        {
            Ok(Committed::Done) => None,
            Ok(Committed::AndBegun(next)) => Some(next),
            Ok(Committed::Lost) => return Ok(Err(Ending::RolledBack(lost_transaction()))),
            // The database refused the handler's writes at the commit, as a deferred constraint does.
            Err(error) if !events.is_empty() && error.code().is_some_and(is_refusal) => {
                let fault = Fault::new(
                    Remedy::Retry,
                    format_args!("the commit was refused: {error}"),
                );
                return Ok(Err(Ending::RolledBack(TxError::Fault(fault))));
            }
            Err(error) if error.code().is_some() => {
                return Ok(Err(Ending::RolledBack(TxError::Conflict(Error::driver(
                    error,
                )))));
            }
            Err(error) => return Err(Error::driver(error)),
        };
        if !events.is_empty() {
            self.batching().committed(events.len(), took);
            self.monitor
                .update(|stats| stats.handled += events.len() as u64);
        }
        Ok(Ok(next))
    }

    /// Returns a sound connection to the pool, or ends an abandoned transaction. A failure also shrinks the next
    /// batches.
    pub(super) async fn settle(
        &self,
        connection: PooledConnection<H::Connection>,
        ending: Ending,
        is_shared: bool,
    ) -> Result<(), TxError> {
        let (failure, is_costly) = match ending {
            Ending::Committed => {
                connection.release();
                return Ok(());
            }
            Ending::RolledBack(failure) => {
                connection.release();
                let is_costly = matches!(failure, TxError::Conflict(_));
                (failure, is_costly)
            }
            Ending::Abandoned(claim, failure) => {
                drop(connection);
                (
                    self.terminate(&claim)
                        .await
                        .err()
                        .map_or(failure, TxError::Outage),
                    true,
                )
            }
        };
        self.batching().failed();
        if is_shared && is_costly {
            self.batching().cool_down(Instant::now());
        }
        Err(failure)
    }

    async fn handle(
        &self,
        db: &mut H::Connection,
        claim: &Claim,
        events: &[&Message],
    ) -> Result<(), TxError> {
        for (index, message) in events.iter().enumerate() {
            // The event was stored before this build began to ignore its type.
            if self.ignores(message) {
                continue;
            }
            let event = message
                .envelope()
                .map_err(|error| TxError::Fault(Fault::new(Remedy::Operator, error)))?;
            match call(&*self.handler, &self.opener, db, &event).await {
                Ok(()) => {}
                Err(CallError::Decode(error)) => {
                    return Err(TxError::Fault(Fault::of_decoder(&error)));
                }
                Err(CallError::Handler(error)) => {
                    let is_refusal = self.on(db).refusals();
                    return Err(
                        match causes(&*error)
                            .filter_map(code)
                            .find(|code| !is_refusal(code))
                        {
                            Some(code) => TxError::Conflict(Error::database(format_args!(
                                "it gave a handler the error {code}"
                            ))),
                            None => TxError::Fault(Fault::of_handler(&*error)),
                        },
                    );
                }
            }
            // After the last event, the commit checks that the transaction is intact.
            let is_last = index + 1 == events.len();
            if !db.driver().in_transaction() || !is_last && !self.on(db).is_intact(claim).await? {
                return Err(lost_transaction());
            }
        }
        Ok(())
    }

    async fn terminate(&self, claim: &Claim) -> Result<(), Error> {
        let terminating = async {
            let mut connection = within(TERMINATE_TIMEOUT * 2, self.connect()).await?;
            within(
                TERMINATE_TIMEOUT,
                self.on(connection.connection()).terminate(claim),
            )
            .await?;
            connection.release();
            Ok(())
        };
        match terminating.await {
            _ if *self.phase.borrow() == Phase::Stopped => Err(Error::Stopped),
            outcome => outcome,
        }
    }

    fn timed_out(&self) -> TxError {
        let (timeout, fix) = (
            self.settings.timeout,
            "fix it, or raise the consumer's `timeout`",
        );
        TxError::Fault(Fault::new(
            Remedy::Retry,
            format_args!("the handler did not finish within {timeout:?}: {fix}"),
        ))
    }
}

fn lost_transaction() -> TxError {
    TxError::Fault(Fault::new(Remedy::Retry, LOST_TRANSACTION))
}
