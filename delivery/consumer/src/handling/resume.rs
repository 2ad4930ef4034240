//! Handles the events in the parked table, oldest first for each key.

use std::time::Instant;

use outbox_runtime::EventId;

use super::outcome::{Fault, Outcome, Remedy, TxError};
use super::transaction::Ending;
use super::worker::{QUERY_TIMEOUT, Worker, ask, within};
use crate::database::parked::{ParkedEvent, State};
use crate::error::Error;
use crate::handler::Handler;
use crate::message::{KeyHash, Message};

/// An event is parked once the process has crashed this many times in its handler. After the first crash, the handler
/// runs alone.
const MAX_CRASHES: u32 = 3;

/// The most transactions that one key's parked events get before other keys have a turn.
const MAX_TRANSACTIONS: usize = 32;

#[derive(Default)]
pub(crate) struct Resumed {
    /// The outcome of the `watched` event, if that event was tried.
    pub watched: Option<Outcome>,
    pub has_more: bool,
}

impl<H: Handler> Worker<H> {
    /// Handles the key's stored events while the first is due, for at most `MAX_TRANSACTIONS` transactions.
    pub async fn resume(
        &self,
        key: &KeyHash,
        watched: Option<EventId>,
    ) -> Result<Resumed, TxError> {
        let (mut found, mut singles) = (Resumed::default(), 0_usize);
        for _ in 0..MAX_TRANSACTIONS {
            self.cancel_interrupted().await?;
            let limit = if singles > 0 {
                1
            } else {
                self.batching().get(Instant::now())
            };
            let events = ask!(self, QUERY_TIMEOUT, first_of(key, limit)).await?;
            let Some(first) = events.first().filter(|first| self.is_ready(first)) else {
                return Ok(found);
            };
            let sharing = events
                .iter()
                .take_while(|event| self.may_share(event))
                .count();
            let batch: Vec<_> = events
                .iter()
                .take(sharing.max(1))
                .map(|event| &event.message)
                .collect();
            let ids: Vec<_> = batch.iter().map(|message| message.id).collect();

            let _turn = self.turn(first.crashes > 0).await?;
            // A `start` that returns an error may still have committed, and counted a crash.
            let started = ask!(self, QUERY_TIMEOUT, start(first, &ids)).await;
            if !started.inspect_err(|_| self.interrupted().extend(&ids))? {
                return Ok(found);
            }
            let outcome = if first.crashes >= MAX_CRASHES {
                let fault = "the process has ended each time that it handled this event: look for an abort, or a lack of memory";
                self.fail(
                    &first.message,
                    Fault::new(Remedy::Operator, fault),
                    first.attempts,
                )
                .await
            } else {
                self.run_started(&batch, first.attempts).await
            };
            singles = singles.saturating_sub(1);
            match outcome {
                Ok(outcome) if watched.is_some_and(|id| ids.contains(&id)) => {
                    found.watched = Some(outcome)
                }
                Ok(_) => {}
                Err(TxError::Fault(_)) => singles = batch.len(),
                Err(failure) => return Err(failure),
            }
        }
        Ok(Resumed {
            has_more: true,
            ..found
        })
    }

    /// Handles a key's first stored events, each of which has a crash counted. A single event that fails is parked, so
    /// a fault is returned only for a batch.
    pub(super) async fn run_started(
        &self,
        messages: &[&Message],
        attempts: u32,
    ) -> Result<Outcome, TxError> {
        let outcome = match (self.unpark(messages).await, messages) {
            (Err(TxError::Fault(fault)), [message]) => self.fail(message, fault, attempts).await,
            (outcome, _) => outcome,
        };
        if outcome.is_err() {
            self.interrupted()
                .extend(messages.iter().map(|message| message.id));
            // On an error the ids stay in `interrupted`, and a later call takes the crashes back.
            drop(self.cancel_interrupted().await);
        }
        outcome
    }

    async fn unpark(&self, messages: &[&Message]) -> Result<Outcome, TxError> {
        let mut connection = within(QUERY_TIMEOUT, self.connect()).await?;
        let mut tx = Self::begin(&mut connection).await?;
        let taken = within(
            self.lock_timeout(),
            self.on(tx.connection()).unpark(messages, self.idle_limit()),
        )
        .await?;
        let ending = match taken {
            Some(claim) => {
                let committed = self
                    .handle_and_commit(tx, claim, messages, std::future::pending())
                    .await?;
                committed.err().unwrap_or(Ending::Committed)
            }
            None => {
                drop(tx);
                Ending::RolledBack(TxError::Conflict(Error::database(
                    "a parked event was taken by another",
                )))
            }
        };
        self.settle(connection, ending, messages.len() > 1).await?;
        self.monitor
            .update(|stats| stats.waiting = stats.waiting.saturating_sub(messages.len() as u64));
        Ok(Outcome::Handled)
    }

    async fn fail(
        &self,
        message: &Message,
        fault: Fault,
        attempts: u32,
    ) -> Result<Outcome, TxError> {
        let status = fault.park_status(attempts, &self.settings);
        ask!(self, self.lock_timeout(), update(message.id, &status)).await?;
        Ok(self.note_parked(message, &status))
    }

    fn is_ready(&self, event: &ParkedEvent) -> bool {
        event.is_due || event.state == State::Newer && self.screen(&event.message).is_none()
    }

    fn may_share(&self, event: &ParkedEvent) -> bool {
        event.state == State::Waiting
            && event.attempts + event.crashes == 0
            && self.screen(&event.message).is_none()
    }
}
