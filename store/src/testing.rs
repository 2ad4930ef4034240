//! Given, when, then: tests of an aggregate's decisions, with no database.

use std::fmt::Debug;

use crate::aggregate::Aggregate;

/// Starts from the state that these events fold into.
pub fn given<A: Aggregate>(events: impl IntoIterator<Item = A::Event>) -> Given<A> {
    Given(A::default()).and(events)
}

/// A state to decide on.
#[derive(Debug)]
#[must_use = "call `when` or `state`"]
pub struct Given<A>(A);

impl<A: Aggregate> Given<A> {
    /// The state so far.
    pub fn state(&self) -> &A {
        &self.0
    }

    /// Makes a decision, as [`Store::execute`](crate::Store::execute) would.
    pub fn when<E>(self, decide: impl FnOnce(&A) -> Result<Vec<A::Event>, E>) -> When<A, E> {
        When {
            outcome: decide(&self.0),
            given: self,
        }
    }

    fn and(mut self, events: impl IntoIterator<Item = A::Event>) -> Self {
        events.into_iter().for_each(|event| self.0.apply(&event));
        self
    }
}

/// A decision to make assertions on.
#[must_use = "call `then` or `then_refused`"]
pub struct When<A: Aggregate, E> {
    given: Given<A>,
    outcome: Result<Vec<A::Event>, E>,
}

impl<A: Aggregate<Event: Debug>, E: Debug> When<A, E> {
    /// Panics unless the decision gave exactly these events. Returns the state after them.
    #[track_caller]
    pub fn then(self, expected: impl IntoIterator<Item = A::Event>) -> A
    where
        A::Event: PartialEq,
    {
        let expected = Vec::from_iter(expected);
        let is_as_expected = self
            .outcome
            .as_ref()
            .is_ok_and(|events| *events == expected);
        assert!(
            is_as_expected,
            "expected the events {expected:#?}, but the decision gave {:#?}",
            self.outcome
        );
        self.given.and(expected).0
    }

    /// Panics unless the decision was refused with this error.
    #[track_caller]
    pub fn then_refused(self, expected: &E)
    where
        E: PartialEq,
    {
        let is_as_expected = self.outcome.as_ref().is_err_and(|error| error == expected);
        assert!(
            is_as_expected,
            "expected the refusal {expected:#?}, but the decision gave {:#?}",
            self.outcome
        );
    }
}
