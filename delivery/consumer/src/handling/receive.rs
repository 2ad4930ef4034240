//! Takes in events from outside. The claim, the look for a parked predecessor and the handler share one transaction.

use std::collections::HashSet;
use std::sync::Arc;

use super::outcome::{Fault, Outcome, Remedy, Setback};
use super::transaction::{Ending, Transaction};
use super::worker::{PATIENCE, Phase, Worker, within};
use crate::database::claims::Claimed;
use crate::database::parked::{Standing, State};
use crate::digest::Digest;
use crate::error::Error;
use crate::handler::Handler;
use crate::message::Message;

/// Gives out events, a transaction's worth at a time. Those of one key come in order.
pub(crate) trait Feed: Send + Sync {
    /// The events for the next transaction. There may be none, if the broker has taken them back.
    fn messages(&self) -> Vec<Arc<Message>>;

    /// They are handled or stored, with these outcomes.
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

/// What to do with each of the events of one transaction.
#[derive(Default)]
struct Plan<'m> {
    handle: Vec<&'m Message>,
    park: Vec<(&'m Message, Standing)>,
    outcomes: Vec<Outcome>,
}

impl<H: Handler> Worker<H> {
    /// Handles or stores the feed's events. After a setback, none of those that it has last given is taken in. A fault
    /// comes back only from several, which must then come one at a time.
    pub async fn receive(&self, feed: &mut impl Feed) -> Result<(), Setback> {
        let _turn = self.turn(false).await?;
        if self.is_guarding() && feed.messages().len() == 1 {
            return self.receive_guarded(feed).await;
        }
        match self.take_in(feed, None).await {
            Err(Setback::Fault(fault)) if feed.messages().len() == 1 => {
                self.take_in(feed, Some(&self.standing(fault, 0))).await
            }
            other => other,
        }
    }

    /// Stores the feed's events for the upkeep to handle. It waits for no handler's turn.
    pub async fn store(&self, feed: &mut impl Feed) -> Result<(), Setback> {
        if *self.phase.borrow() == Phase::Stopped {
            return Err(Error::Stopped.into());
        }
        self.take_in(feed, Some(&Standing::WAITING)).await?;
        self.retry_is_planned.notify_one();
        Ok(())
    }

    pub(super) fn standing(&self, fault: Fault, attempts: u32) -> Standing {
        fault.standing(attempts, &self.settings)
    }

    /// The error is not logged, since it may quote the payload.
    pub(super) fn note_parked(&self, message: &Message, standing: &Standing) -> Outcome {
        self.monitor
            .update(|stats| stats.failures += u64::from(standing.state != State::Newer));
        if standing.state == State::Retrying {
            self.retry_is_planned.notify_one();
        }
        let (consumer, id, state) = (H::NAME, message.id, standing.state.name());
        tracing::warn!(consumer, %id, state, attempts = standing.attempts, "an event holds its key: see `outbox inbox show --consumer {consumer} {id}`");
        Outcome::Parked {
            error: standing.error.clone(),
        }
    }

    /// Stores the event with a crash counted, and only then runs its handler.
    async fn receive_guarded(&self, feed: &mut impl Feed) -> Result<(), Setback> {
        let mut storing = Tentative {
            feed,
            outcomes: Vec::new(),
        };
        let started = self
            .transact(&mut storing, Some(&Standing::STARTED))
            .await?;
        let mut outcomes = storing.outcomes;
        if let Some(message) = started {
            self.count_guarded();
            outcomes = vec![self.run_started(&[&message], 0).await?];
        }
        feed.finish(outcomes);
        Ok(())
    }

    async fn take_in(
        &self,
        feed: &mut impl Feed,
        instead: Option<&Standing>,
    ) -> Result<(), Setback> {
        self.transact(feed, instead).await.map(drop)
    }

    /// Runs transactions on one connection, for as long as each commit begins the next and the feed has more. With
    /// `instead`, an event that would be handled is stored so, and the first such event comes back.
    async fn transact(
        &self,
        feed: &mut impl Feed,
        instead: Option<&Standing>,
    ) -> Result<Option<Message>, Setback> {
        // Read before the events are, so that none from before a restore gets past the check.
        let witnesses = self.witnesses.ids();
        let mut messages = feed.messages();
        let mut connection = within(PATIENCE, self.connect()).await?;
        self.confirm(connection.connection(), &witnesses).await?;
        let (mut tx, mut stored) = (Self::begin(&mut *connection).await?, None);
        let ending = loop {
            let (mut claimed, renamed) = match self.claim(&mut tx, &messages).await? {
                Ok(claimed) => claimed,
                Err(setback) => break Self::roll_back(tx, setback).await?,
            };
            let events: Vec<_> = renamed.as_ref().map_or_else(
                || messages.iter().map(|one| &**one).collect(),
                |one| vec![one],
            );
            let reuse = renamed
                .is_some()
                .then(|| self.standing(reused_id(&messages[0]), 0));
            let plan = self.plan(&events, &mut claimed, instead, reuse.as_ref());
            if !plan.park.is_empty() {
                within(self.patience(), self.on(tx.connection()).park(&plan.park)).await?;
            }
            let next = match self
                .handle_and_commit(tx, claimed.claim, &plan.handle, feed.displaced())
                .await?
            {
                Ok(next) => next,
                Err(ending) => break ending,
            };
            self.count(&events, &plan);
            stored = plan
                .park
                .iter()
                .find(|(_, standing)| standing.crashes > 0)
                .map(|(message, _)| (*message).clone());
            feed.finish(plan.outcomes);
            match next.filter(|_| instead.is_none() && feed.advance()) {
                Some(next) => (tx, messages) = (next, feed.messages()),
                None => break Ending::Committed,
            }
        };
        self.settle(connection, ending, messages.len() > 1).await?;
        Ok(stored)
    }

    /// Claims the events. If a single one has the id of another event, it is claimed under a new id, and comes back so.
    async fn claim(
        &self,
        tx: &mut Transaction<'_, H>,
        messages: &[Arc<Message>],
    ) -> Result<Result<(Claimed, Option<Message>), Setback>, Error> {
        let mut database = self.on(tx.connection());
        let mut seen = HashSet::new();
        let distinct: Vec<_> = messages
            .iter()
            .map(|one| &**one)
            .filter(|one| seen.insert(one.id))
            .collect();
        let split = || Err(Setback::Fault(reused_id(&messages[0])));
        if distinct.len() < messages.len() {
            return Ok(split());
        }
        let claimed = within(
            self.patience(),
            database.claim(&distinct, self.idle_limit()),
        )
        .await?;
        let known: Vec<_> = distinct
            .iter()
            .map(|one| one.id)
            .filter(|id| !claimed.ids.contains(id))
            .collect();
        if known.is_empty() {
            return Ok(Ok((claimed, None)));
        }
        let digests = within(PATIENCE, database.digests(&known)).await?;
        if digests
            .values()
            .any(|digest| *digest == Some(Digest::UNFINISHED))
        {
            return Ok(Err(Setback::Conflict(Error::database(
                "another instance is still handling an event",
            ))));
        }
        let is_other = |one: &&Message| {
            digests
                .get(&one.id)
                .copied()
                .flatten()
                .is_some_and(|digest| digest != one.digest)
        };
        match distinct[..] {
            _ if !distinct.iter().any(is_other) => Ok(Ok((claimed, None))),
            [message] => {
                let renamed = message.renamed();
                let claimed = within(
                    self.patience(),
                    database.claim(&[&renamed], self.idle_limit()),
                )
                .await?;
                Ok(Ok((claimed, Some(renamed))))
            }
            _ => Ok(split()),
        }
    }

    /// With `reuse`, the event is parked so even if its key is held, since it would otherwise be handled in its turn.
    fn plan<'m>(
        &self,
        messages: &[&'m Message],
        claimed: &mut Claimed,
        instead: Option<&Standing>,
        reuse: Option<&Standing>,
    ) -> Plan<'m> {
        let mut plan = Plan::default();
        for &message in messages {
            if !claimed.ids.contains(&message.id) {
                plan.outcomes.push(Outcome::Duplicate);
                continue;
            }
            let standing = (reuse.cloned())
                .or_else(|| {
                    claimed
                        .held
                        .contains(&message.key_hash)
                        .then_some(Standing::WAITING)
                })
                .or_else(|| self.screen(message).map(|fault| self.standing(fault, 0)))
                .or_else(|| instead.cloned());
            let Some(standing) = standing else {
                plan.handle.push(message);
                plan.outcomes.push(Outcome::Handled);
                continue;
            };
            plan.outcomes.push(match standing.state {
                State::Waiting => Outcome::Waiting,
                _ => Outcome::Parked {
                    error: standing.error.clone(),
                },
            });
            claimed.held.insert(message.key_hash.clone());
            plan.park.push((message, standing));
        }
        plan
    }

    /// For a plan that has committed.
    fn count(&self, messages: &[&Message], plan: &Plan<'_>) {
        for (message, standing) in plan
            .park
            .iter()
            .filter(|(_, standing)| standing.state != State::Waiting)
        {
            self.note_parked(message, standing);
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

/// A feed that is not told yet what has come of its events.
struct Tentative<'f, F> {
    feed: &'f F,
    outcomes: Vec<Outcome>,
}

impl<F: Feed> Feed for Tentative<'_, F> {
    fn messages(&self) -> Vec<Arc<Message>> {
        self.feed.messages()
    }

    fn finish(&mut self, outcomes: Vec<Outcome>) {
        self.outcomes = outcomes;
    }
}
