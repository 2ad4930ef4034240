//! Receives new events. One transaction claims each event, checks whether its key is held by a parked event, and
//! then runs the handler or parks the event.

use std::collections::HashSet;
use std::sync::Arc;

use super::outcome::{Fault, Outcome, Remedy, TxError};
use super::transaction::{Ending, Transaction};
use super::worker::{Phase, QUERY_TIMEOUT, Worker, within};
use crate::database::claims::Claimed;
use crate::database::parked::{ParkStatus, State};
use crate::digest::Digest;
use crate::error::Error;
use crate::handler::Handler;
use crate::message::Message;

/// Supplies events, one transaction's worth at a time. The events of one key come in order.
pub(crate) trait Feed: Send + Sync {
    /// The events for the next transaction. There may be none, if the broker has taken them back.
    fn messages(&self) -> Vec<Arc<Message>>;

    /// Reports the outcome of each event from `messages`, after the commit.
    fn finish(&mut self, outcomes: Vec<Outcome>);

    /// Moves on to further events that are waiting. False if there are none.
    fn advance(&mut self) -> bool {
        false
    }

    /// Completes if the handler should make way for other keys.
    fn displaced(&self) -> impl Future<Output = ()> + Send {
        std::future::pending()
    }
}

impl<H: Handler> Worker<H> {
    /// Handles or parks the feed's events. After an error, the feed's current events are still unfinished.
    ///
    /// A single event that fails is parked. A fault is returned only for a batch, which the caller must then retry one
    /// event at a time.
    pub async fn receive(&self, feed: &mut impl Feed) -> Result<(), TxError> {
        let _turn = self.turn(false).await?;
        if self.is_guarding() && feed.messages().len() == 1 {
            return self.receive_guarded(feed).await;
        }
        match self.run_transactions(feed, None).await {
            Err(TxError::Fault(fault)) if feed.messages().len() == 1 => {
                let status = fault.park_status(0, &self.settings);
                self.run_transactions(feed, Some(&status)).await.map(drop)
            }
            other => other.map(drop),
        }
    }

    /// Stores the feed's events for the upkeep task to handle, without waiting for a concurrency permit.
    pub async fn store(&self, feed: &mut impl Feed) -> Result<(), TxError> {
        if *self.phase.borrow() == Phase::Stopped {
            return Err(Error::Stopped.into());
        }
        self.run_transactions(feed, Some(&ParkStatus::WAITING))
            .await?;
        self.retry_is_planned.notify_one();
        Ok(())
    }

    /// Stores the event with a crash counted, and only then runs its handler.
    async fn receive_guarded(&self, feed: &mut impl Feed) -> Result<(), TxError> {
        let mut deferred = DeferredFeed {
            feed,
            outcomes: Vec::new(),
        };
        let started = self
            .run_transactions(&mut deferred, Some(&ParkStatus::STARTED))
            .await?;
        let mut outcomes = deferred.outcomes;
        if let Some(message) = started {
            self.count_guarded();
            outcomes = vec![self.run_started(&[&message], 0).await?];
        }
        feed.finish(outcomes);
        Ok(())
    }

    /// Claims the feed's events and runs the handler, on one connection, for as long as each commit begins the next
    /// transaction and the feed has more events.
    ///
    /// With `park_as`, parks the events in that state and runs no handler. Returns the event that was parked as
    /// started, if any: the caller must run its handler.
    async fn run_transactions(
        &self,
        feed: &mut impl Feed,
        park_as: Option<&ParkStatus>,
    ) -> Result<Option<Message>, TxError> {
        // Read the witnesses before the events, so that no event from before a restore passes `confirm`.
        let witnesses = self.witnesses.ids();
        let mut messages = feed.messages();
        let mut connection = within(QUERY_TIMEOUT, self.connect()).await?;
        self.confirm(connection.connection(), &witnesses).await?;
        let (mut tx, mut started) = (Self::begin(&mut connection).await?, None);
        let ending = loop {
            let (mut claimed, renamed) = match self.claim(&mut tx, &messages).await? {
                Ok(claimed) => claimed,
                Err(failure) => break Self::roll_back(tx, failure).await?,
            };
            let events: Vec<_> = renamed.as_ref().map_or_else(
                || messages.iter().map(|one| &**one).collect(),
                |one| vec![one],
            );
            let reuse = renamed
                .is_some()
                .then(|| reused_id(&messages[0]).park_status(0, &self.settings));
            let plan = self.plan(&events, &mut claimed, park_as, reuse.as_ref());
            if !plan.park.is_empty() {
                within(
                    self.lock_timeout(),
                    self.on(tx.connection()).park(&plan.park),
                )
                .await?;
            }
            let next = match self
                .handle_and_commit(tx, claimed.claim, &plan.handle, feed.displaced())
                .await?
            {
                Ok(next) => next,
                Err(ending) => break ending,
            };
            self.record_committed(&events, &plan);
            started = plan.started().cloned();
            feed.finish(plan.outcomes);
            match next.filter(|_| park_as.is_none() && feed.advance()) {
                Some(next) => (tx, messages) = (next, feed.messages()),
                None => break Ending::Committed,
            }
        };
        self.settle(connection, ending, messages.len() > 1).await?;
        Ok(started)
    }

    /// Claims the events. A single event with a different event's id is claimed under a new id, and the renamed copy is
    /// returned. In a batch, a reused id is a fault.
    ///
    /// After the inner error the caller must roll back. The outer error is an outage.
    async fn claim(
        &self,
        tx: &mut Transaction<'_, H>,
        messages: &[Arc<Message>],
    ) -> Result<Result<(Claimed, Option<Message>), TxError>, Error> {
        let events: Vec<&Message> = messages.iter().map(|one| &**one).collect();
        let reused_in_batch = || TxError::Fault(reused_id(&messages[0]));
        if has_repeated_id(&events) {
            return Ok(Err(reused_in_batch()));
        }
        let mut database = self.on(tx.connection());
        let claimed = within(
            self.lock_timeout(),
            database.claim(&events, self.idle_limit()),
        )
        .await?;
        let claimed_before: Vec<_> = events
            .iter()
            .map(|one| one.id)
            .filter(|id| !claimed.ids.contains(id))
            .collect();
        if claimed_before.is_empty() {
            return Ok(Ok((claimed, None)));
        }

        // The digest of the earlier claim tells a duplicate from a reused id.
        let digests = within(QUERY_TIMEOUT, database.digests(&claimed_before)).await?;
        if digests
            .values()
            .any(|digest| *digest == Some(Digest::UNFINISHED))
        {
            return Ok(Err(TxError::Conflict(Error::database(
                "another instance is still handling an event",
            ))));
        }
        let reuses_id = |one: &&Message| {
            digests
                .get(&one.id)
                .copied()
                .flatten()
                .is_some_and(|digest| digest != one.digest)
        };
        if !events.iter().any(reuses_id) {
            return Ok(Ok((claimed, None)));
        }
        let [message] = events[..] else {
            return Ok(Err(reused_in_batch()));
        };
        let renamed = message.renamed();
        let claimed = within(
            self.lock_timeout(),
            database.claim(&[&renamed], self.idle_limit()),
        )
        .await?;
        Ok(Ok((claimed, Some(renamed))))
    }

    /// Sorts the events into duplicates, events to park and events to handle.
    ///
    /// `reuse` is the status of an event with a reused id. That status applies even if the key is held, since an event
    /// that only waited would be handled in its turn.
    fn plan<'m>(
        &self,
        messages: &[&'m Message],
        claimed: &mut Claimed,
        park_as: Option<&ParkStatus>,
        reuse: Option<&ParkStatus>,
    ) -> Plan<'m> {
        let mut plan = Plan::default();
        for &message in messages {
            if !claimed.ids.contains(&message.id) {
                plan.outcomes.push(Outcome::Duplicate);
                continue;
            }
            let status = (reuse.cloned())
                .or_else(|| {
                    claimed
                        .held
                        .contains(&message.key_hash)
                        .then_some(ParkStatus::WAITING)
                })
                .or_else(|| {
                    self.screen(message)
                        .map(|fault| fault.park_status(0, &self.settings))
                })
                .or_else(|| park_as.cloned());
            let Some(status) = status else {
                plan.handle.push(message);
                plan.outcomes.push(Outcome::Handled);
                continue;
            };
            plan.outcomes.push(match status.state {
                State::Waiting => Outcome::Waiting,
                _ => Outcome::Parked {
                    error: status.error.clone(),
                },
            });
            claimed.held.insert(message.key_hash.clone());
            plan.park.push((message, status));
        }
        plan
    }

    /// Updates the statistics and the restore witnesses after a plan has committed.
    fn record_committed(&self, messages: &[&Message], plan: &Plan<'_>) {
        for (message, status) in plan
            .park
            .iter()
            .filter(|(_, status)| status.state != State::Waiting)
        {
            self.note_parked(message, status);
        }
        for (message, outcome) in messages.iter().zip(&plan.outcomes) {
            self.witnesses
                .note(message.id, *outcome == Outcome::Duplicate);
            self.monitor.update(|stats| match outcome {
                Outcome::Duplicate => stats.duplicates += 1,
                Outcome::Waiting => stats.waiting += 1,
                Outcome::Parked { .. } => stats.parked += 1,
                Outcome::Handled | Outcome::Skipped => {}
            });
        }
    }

    /// Counts and logs a parked event. The error is not logged, since it may quote the payload.
    pub(super) fn note_parked(&self, message: &Message, status: &ParkStatus) -> Outcome {
        self.monitor
            .update(|stats| stats.failures += u64::from(status.state != State::Newer));
        if status.state == State::Retrying {
            self.retry_is_planned.notify_one();
        }
        let (consumer, id, state) = (H::NAME, message.id, status.state.name());
        tracing::warn!(consumer, %id, state, attempts = status.attempts, "an event holds its key: see `outbox inbox show --consumer {consumer} {id}`");
        Outcome::Parked {
            error: status.error.clone(),
        }
    }
}

/// What to do with each of the events of one transaction.
#[derive(Default)]
struct Plan<'m> {
    handle: Vec<&'m Message>,
    park: Vec<(&'m Message, ParkStatus)>,
    /// The outcome of each event, which holds only once the transaction has committed.
    outcomes: Vec<Outcome>,
}

impl<'m> Plan<'m> {
    /// The first event that is parked with a crash counted, ahead of its handler.
    fn started(&self) -> Option<&'m Message> {
        self.park
            .iter()
            .find(|(_, status)| status.crashes > 0)
            .map(|(message, _)| *message)
    }
}

fn has_repeated_id(events: &[&Message]) -> bool {
    let mut seen = HashSet::new();
    !events.iter().all(|event| seen.insert(event.id))
}

fn reused_id(message: &Message) -> Fault {
    let (id, fix) = (
        message.id,
        "give each event an id of its own, and retry this one to have it handled, or discard it",
    );
    Fault::new(
        Remedy::Operator,
        format_args!("its id, {id}, is that of a different event: {fix}"),
    )
}

/// Wraps a feed, and keeps the outcomes back until the handler has run.
struct DeferredFeed<'f, F> {
    feed: &'f F,
    outcomes: Vec<Outcome>,
}

impl<F: Feed> Feed for DeferredFeed<'_, F> {
    fn messages(&self) -> Vec<Arc<Message>> {
        self.feed.messages()
    }

    fn finish(&mut self, outcomes: Vec<Outcome>) {
        self.outcomes = outcomes;
    }
}
