//! Sends an event to all of its destinations, and remembers which have it while another has not.

use std::collections::{HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use futures_util::future::join_all;
use outbox_broker::sink::{Failure, Verdict};
use outbox_runtime::EventId;

use super::routes::{Route, Routes};
use crate::database::confirmed::Confirmation;
use crate::message::Message;

/// Past this many events that only some destinations have, one that fails is tried before the others get more.
const MOST_PARTIAL: usize = 100_000;

/// One outbox's view of the routes.
pub(crate) struct Router {
    pub routes: Routes,
    state: Mutex<State>,
}

/// What one destination has answered since it was last reported.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub published: u64,
    pub failures: u64,
    pub rejected: u64,
    /// Its last answer was an outage.
    pub is_failing: bool,
}

struct State {
    /// By `seq` and id.
    partial: HashMap<(i64, EventId), Partial>,
    /// One for each route.
    tallies: Vec<Tally>,
}

#[derive(Default)]
struct Partial {
    /// A bit for each route that has confirmed the event.
    confirmed: u64,
    /// The event's partition key. It is `None` where the database has this already.
    key: Option<Arc<str>>,
}

impl Router {
    pub fn new(routes: Routes) -> Self {
        let tallies = vec![Tally::default(); routes.all.len()];
        Self {
            routes,
            state: Mutex::new(State {
                partial: HashMap::new(),
                tallies,
            }),
        }
    }

    pub fn has_several(&self) -> bool {
        self.routes.all.len() > 1
    }

    /// Publishes events of one key, and gives how many of the first all their destinations have confirmed. A failure is
    /// the first event's.
    pub async fn send(&self, run: &[Message]) -> Result<usize, Failure> {
        let run = self.checked(run)?;
        match (self.routes.of(run[0].aggregate()), &self.routes.all[..]) {
            (0, _) => Err(Failure::outage(
                "no route takes this aggregate: add one, or a destination for the rest",
            )),
            (_, [only]) => send_to(only, run).await,
            (targets, _) => Box::pin(self.fan_out(run, targets)).await,
        }
    }

    /// What must be stored with these events as they are parked, so that a retry by any relay repeats nothing.
    pub fn confirmations<'a>(
        &self,
        rejected: impl Iterator<Item = &'a Message>,
    ) -> Vec<Confirmation> {
        let (keys, state): (HashSet<_>, _) = (rejected.map(Message::key).collect(), self.state());
        let of_keys = state
            .partial
            .iter()
            .filter(|(_, partial)| partial.key.as_deref().is_some_and(|key| keys.contains(key)));
        let confirmations = of_keys.flat_map(|(&(seq, id), partial)| {
            let confirmation = move |(_, route): (usize, &Route)| Confirmation {
                seq,
                id,
                destination: route.key.clone(),
                name: route.name.clone(),
            };
            self.routes.among(partial.confirmed).map(confirmation)
        });
        confirmations.collect()
    }

    /// Takes in what was stored for events that an operator has retried.
    pub fn recall(&self, stored: Vec<Confirmation>) {
        let mut state = self.state();
        for Confirmation {
            seq,
            id,
            destination,
            ..
        } in stored
        {
            if let Some(index) = self
                .routes
                .all
                .iter()
                .position(|route| route.key == destination)
            {
                state.partial.entry((seq, id)).or_default().confirmed |= 1 << index;
            }
        }
    }

    /// For an idle relay, whose entries are left from events that were discarded or that another relay has taken. Says
    /// whether they were so many that it has forgotten them, and the stored ones too.
    pub fn forget_if_full(&self) -> bool {
        let mut state = self.state();
        let is_full = state
            .partial
            .values()
            .filter(|partial| partial.key.is_some())
            .count()
            >= MOST_PARTIAL / 2;
        if is_full {
            state.partial = HashMap::new();
        }
        is_full
    }

    /// Each route's name, with its answers since the last call.
    pub fn take_tallies(&self) -> Vec<(&str, Tally)> {
        let restart = |tally: &mut Tally| {
            std::mem::replace(
                tally,
                Tally {
                    is_failing: tally.is_failing,
                    ..Tally::default()
                },
            )
        };
        let names = self.routes.all.iter().map(|route| route.name.as_str());
        names
            .zip(self.state().tallies.iter_mut().map(restart))
            .collect()
    }

    /// The events up to the first that fails the check.
    fn checked<'a>(&self, run: &'a [Message]) -> Result<&'a [Message], Failure> {
        let Some(check) = &self.routes.check else {
            return Ok(run);
        };
        let check = |message| {
            std::panic::catch_unwind(AssertUnwindSafe(|| check(message)))
                .unwrap_or_else(|_| Err(Failure::outage("the check panicked")))
        };
        check(&run[0])?;
        Ok(&run[..=run[1..]
            .iter()
            .take_while(|message| check(message).is_ok())
            .count()])
    }

    async fn fan_out(&self, run: &[Message], targets: u64) -> Result<usize, Failure> {
        let (mut confirmed, first): (Vec<_>, _) = {
            let state = self.state();
            let failing = self.routes.among(targets).filter(|(index, _)| {
                state.tallies[*index].is_failing && state.partial.len() >= MOST_PARTIAL
            });
            let confirmed = run.iter().map(|message| {
                state
                    .partial
                    .get(&name_of(message))
                    .map_or(0, |partial| partial.confirmed)
            });
            (
                confirmed.collect(),
                failing.fold(0, |mask, (index, _)| mask | 1 << index),
            )
        };
        let mut failures = Vec::new();
        for wave in [first, targets & !first] {
            if failures
                .iter()
                .all(|failure: &Failure| failure.verdict == Verdict::Rejection)
            {
                failures.extend(self.send_wave(run, wave, &mut confirmed).await);
            }
        }

        let done = confirmed
            .iter()
            .take_while(|confirmed| **confirmed & targets == targets)
            .count();
        let mut state = self.state();
        for (place, (message, confirmed)) in run.iter().zip(confirmed).enumerate() {
            if place >= done && confirmed != 0 {
                state.partial.insert(
                    name_of(message),
                    Partial {
                        confirmed,
                        key: Some(Arc::clone(&message.0.key)),
                    },
                );
            } else {
                state.partial.remove(&name_of(message));
            }
        }
        // An event is parked only once no other destination lacks it, since an operator may then discard it.
        let gravest = failures.iter().min_by_key(|failure| match failure.verdict {
            Verdict::Closed => 0,
            Verdict::Outage => 1,
            Verdict::Rejection => 2,
        });
        match gravest {
            Some(gravest) if done == 0 => {
                let alike = failures
                    .iter()
                    .filter(|failure| failure.verdict == gravest.verdict);
                Err(Failure {
                    reason: alike
                        .map(|failure| failure.reason.as_str())
                        .collect::<Vec<_>>()
                        .join("; "),
                    ..gravest.clone()
                })
            }
            _ => Ok(done),
        }
    }

    /// Sends each route of the wave the first events that it lacks. Gives the failures that are the first event's.
    async fn send_wave(&self, run: &[Message], wave: u64, confirmed: &mut [u64]) -> Vec<Failure> {
        let sends = self.routes.among(wave).filter_map(|(index, route)| {
            let lacks = |confirmed: &u64| confirmed >> index & 1 == 0;
            let start = confirmed.iter().position(lacks)?;
            let events = &run[start..][..confirmed[start..]
                .iter()
                .take_while(|confirmed| lacks(confirmed))
                .count()];
            Some(async move { (index, route, start, send_to(route, events).await) })
        });
        let answers = join_all(sends.collect::<Vec<_>>()).await;
        let (mut state, mut failures) = (self.state(), Vec::new());
        for (index, route, start, answer) in answers {
            let tally = &mut state.tallies[index];
            tally.is_failing = answer
                .as_ref()
                .is_err_and(|failure| failure.verdict != Verdict::Rejection);
            match answer {
                Ok(events) => {
                    tally.published += events as u64;
                    confirmed[start..][..events]
                        .iter_mut()
                        .for_each(|confirmed| *confirmed |= 1 << index);
                }
                Err(failure) => {
                    *if tally.is_failing {
                        &mut tally.failures
                    } else {
                        &mut tally.rejected
                    } += 1;
                    failures.extend((start == 0).then(|| Failure {
                        reason: format!("{}: {failure}", route.name),
                        ..failure
                    }));
                }
            }
        }
        failures
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn name_of(message: &Message) -> (i64, EventId) {
    (message.0.receipt.seq, message.id())
}

async fn send_to(route: &Route, run: &[Message]) -> Result<usize, Failure> {
    // The panic's message may quote the payload, so it is left to the panic hook.
    let outcome = AssertUnwindSafe(route.destination.send(run))
        .catch_unwind()
        .await;
    outcome.unwrap_or_else(|_| Err(Failure::outage("the sink panicked")))
}
