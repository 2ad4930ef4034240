//! Which destinations get the events of an aggregate.

use std::convert::Infallible;
use std::fmt::{self, Display};
use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};
use outbox_broker::error::printable;
use outbox_broker::sink::Failure;

use super::destination::Destination;
use crate::error::{Error, check};
use crate::identity::{Identity, ascii};
use crate::message::Message;
use crate::ordering::schedule::Concurrency;
use crate::outbox::matches;

type Check = Arc<dyn Fn(&Message) -> Result<(), Failure> + Send + Sync>;

/// Several destinations, for a [`Relay`](crate::Relay::with_routes) or a [`Replay`](crate::Replay::run_routes).
///
/// An event goes to every [route](Self::route) that matches its aggregate. If none does, it goes to every destination
/// given with [`to`](Self::to), and if there is none of those either, it waits.
#[derive(Clone, Default)]
#[must_use]
pub struct Routes {
    pub(crate) all: Vec<Route>,
    /// What each event must pass before it goes anywhere.
    pub(crate) check: Option<Check>,
}

#[derive(Clone)]
pub(crate) struct Route {
    pattern: Option<String>,
    pub destination: Destination,
    /// No other route of the relay has the same.
    pub name: String,
    /// What its confirmations are stored under.
    pub key: String,
}

impl Routes {
    /// Adds a destination for the aggregates that no route matches.
    pub fn to(self, destination: impl Into<Destination>) -> Self {
        self.add(None, destination.into())
    }

    /// Adds a destination for the aggregates that match, as in `payment*`. Commas separate several patterns.
    pub fn route(self, pattern: impl Into<String>, destination: impl Into<Destination>) -> Self {
        self.add(Some(pattern.into()), destination.into())
    }

    fn add(mut self, pattern: Option<String>, destination: Destination) -> Self {
        // Two sinks of one type, and two webhooks on one host, display alike.
        let numbered = |text: String, own: fn(&Destination) -> String| match self
            .all
            .iter()
            .filter(|other| own(&other.destination) == own(&destination))
            .count()
        {
            0 => text,
            earlier => format!("{text} #{}", earlier + 1),
        };
        let key_of = |destination: &Destination| destination.identity().key();
        let (name, key) = (
            numbered(ascii(&destination.to_string()), ToString::to_string),
            numbered(key_of(&destination), key_of),
        );
        self.all.push(Route {
            pattern,
            destination,
            name,
            key,
        });
        self
    }

    /// A bit for each route that takes the aggregate.
    pub(crate) fn of(&self, aggregate: &str) -> u64 {
        let mask = |takes: &dyn Fn(Option<&str>) -> bool| {
            let taking = self
                .all
                .iter()
                .enumerate()
                .filter(|(_, route)| takes(route.pattern.as_deref()));
            taking.fold(0, |mask, (index, _)| mask | 1 << index)
        };
        match mask(&|pattern| {
            pattern.is_some_and(|list| list.split(',').any(|one| matches(one.trim(), aggregate)))
        }) {
            0 => mask(&|pattern| pattern.is_none()),
            matching => matching,
        }
    }

    /// The routes whose bits are set, each with its index.
    pub(crate) fn among(&self, mask: u64) -> impl Iterator<Item = (usize, &Route)> + Clone {
        self.all
            .iter()
            .enumerate()
            .filter(move |(index, _)| mask >> index & 1 == 1)
    }

    /// What the narrowest of the aggregate's destinations takes at once.
    pub(crate) fn concurrency(&self, aggregate: &str) -> Concurrency {
        let each = self
            .among(self.of(aggregate))
            .map(|(_, route)| route.destination.concurrency);
        let narrowest = each.reduce(|one, other| Concurrency {
            keys: one.keys.min(other.keys),
            events_per_key: one.events_per_key.min(other.events_per_key),
        });
        narrowest.unwrap_or(Concurrency {
            keys: 1,
            events_per_key: 1,
        })
    }

    pub(crate) fn identities(&self, topic: &str) -> Vec<Identity> {
        let identity = |route: &Route| {
            route
                .destination
                .identity()
                .clone()
                .with_topic(topic)
                .with_pattern(route.pattern.as_deref())
        };
        self.all.iter().map(identity).collect()
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        check(
            (1..=64).contains(&self.all.len()),
            "the number of destinations",
            "must be from 1 to 64",
        )?;
        let is_pattern = |one: &str| {
            !one.is_empty()
                && one
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"*_-.".contains(&byte))
        };
        match self.all.iter().find(|route| {
            route
                .pattern
                .iter()
                .any(|list| !list.split(',').map(str::trim).all(is_pattern))
        }) {
            // The pattern may be the start of a URL that has a secret, so it is not quoted.
            Some(route) => Err(Error::setting(
                format!("the route to {}", printable(&route.name)),
                "needs the names of aggregates as its pattern, with `*` for any text and commas between them",
            )),
            None => Ok(()),
        }
    }

    pub(crate) async fn start(&self) -> Result<(), Error> {
        self.validate()?;
        try_join_all(self.all.iter().map(|route| route.destination.start()))
            .await
            .map(drop)
    }

    pub(crate) async fn follow_clusters(&self) -> Infallible {
        join_all(
            self.all
                .iter()
                .map(|route| route.destination.follow_cluster()),
        )
        .await;
        std::future::pending().await
    }
}

impl Display for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .all
                .iter()
                .map(|route| route.name.as_str())
                .collect::<Vec<_>>()
                .join(", "),
        )
    }
}

impl fmt::Debug for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.all.iter().map(|route| &route.name))
            .finish()
    }
}
