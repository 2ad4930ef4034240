//! Takes in events from outside. The claim, the look for a parked predecessor and the handler share one transaction.

use std::collections::HashSet;

use super::outcome::{Fault, Outcome, Setback};
use super::worker::{PATIENCE, Worker, within};
use crate::database::claims::Claimed;
use crate::database::parked::{Standing, State};
use crate::handler::Handler;
use crate::message::Message;

/// What to do with each of the events of one transaction.
#[derive(Default)]
struct Plan<'m> {
    handle: Vec<&'m Message>,
    park: Vec<(&'m Message, Standing)>,
    outcomes: Vec<Outcome>,
}

impl<H: Handler> Worker<H> {
    /// Takes in all of the messages or none. Those of one key must be in order, and follow those that were taken in
    /// before. A fault comes back only from several, which must then come one at a time.
    pub async fn receive(&self, messages: &[&Message]) -> Result<Vec<Outcome>, Setback> {
        let _turn = self.turn(false).await?;
        let &[message] = messages else {
            return self.claim(messages, None).await;
        };
        if self.is_guarding() {
            return self
                .receive_guarded(message)
                .await
                .map(|outcome| vec![outcome]);
        }
        match self.claim(messages, None).await {
            Err(Setback::Fault(fault)) => self.claim(messages, Some(self.standing(fault, 0))).await,
            other => other,
        }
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
        tracing::warn!(consumer, %id, state, attempts = standing.attempts, "an event holds its key: see `outbox inbox show --consumer NAME ID`");
        Outcome::Parked {
            error: standing.error.clone(),
        }
    }

    async fn receive_guarded(&self, message: &Message) -> Result<Outcome, Setback> {
        match self
            .claim(&[message], Some(Standing::STARTED))
            .await?
            .remove(0)
        {
            Outcome::Handled => {
                self.count_guarded();
                self.run_started(&[message], 0).await
            }
            other => Ok(other),
        }
    }

    /// With `instead`, an event that would be handled is stored so. If that is as started, it counts as handled.
    async fn claim(
        &self,
        messages: &[&Message],
        instead: Option<Standing>,
    ) -> Result<Vec<Outcome>, Setback> {
        let ids: Vec<_> = messages.iter().map(|message| message.id).collect();
        let keys = Vec::from_iter(
            messages
                .iter()
                .map(|message| message.key_hash.clone())
                .collect::<HashSet<_>>(),
        );

        let mut connection = within(PATIENCE, self.connect()).await?;
        let mut tx = Self::begin(&mut *connection).await?;
        let mut claimed = within(
            self.patience(),
            self.on(tx.connection())
                .claim(&ids, &keys, self.idle_limit()),
        )
        .await?;
        let plan = self.plan(messages, &mut claimed, instead.as_ref());
        if !plan.park.is_empty() {
            within(self.patience(), self.on(tx.connection()).park(&plan.park)).await?;
        }
        let ending = self
            .handle_and_commit(tx, claimed.transaction, &plan.handle)
            .await?;
        self.settle(connection, ending, messages.len() > 1).await?;

        let mut parked = 0;
        for (message, standing) in &plan.park {
            if standing.state != State::Waiting {
                self.note_parked(message, standing);
                parked += 1;
            }
        }
        let count = |kind: &Outcome| {
            plan.outcomes
                .iter()
                .filter(|outcome| *outcome == kind)
                .count() as u64
        };
        self.monitor.update(|stats| {
            stats.parked += parked;
            stats.waiting += plan.park.len() as u64 - parked;
            stats.duplicates += count(&Outcome::Duplicate);
        });
        Ok(plan.outcomes)
    }

    fn plan<'m>(
        &self,
        messages: &[&'m Message],
        claimed: &mut Claimed,
        instead: Option<&Standing>,
    ) -> Plan<'m> {
        let mut plan = Plan::default();
        for &message in messages {
            let outcome = if !claimed.ids.remove(&message.id) {
                Outcome::Duplicate
            } else if claimed.held.contains(&message.key_hash) {
                plan.park.push((message, Standing::WAITING));
                Outcome::Waiting
            } else if let Some(standing) = Self::screen(message)
                .map(|fault| self.standing(fault, 0))
                .or(instead.cloned())
            {
                claimed.held.insert(message.key_hash.clone());
                plan.park.push((message, standing.clone()));
                if standing.state == State::Waiting {
                    Outcome::Handled
                } else {
                    Outcome::Parked {
                        error: standing.error,
                    }
                }
            } else {
                plan.handle.push(message);
                Outcome::Handled
            };
            plan.outcomes.push(outcome);
        }
        plan
    }
}
