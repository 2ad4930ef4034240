//! The transaction that a handler runs in.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::EventId;
use serde_json::Value;

use outbox_runtime::__private::inbox_sql;

use super::statement::{Connected, array, parse};
use crate::digest::Digest;
use crate::error::Error;
use crate::message::{KeyHash, Message};

#[async_trait]
pub(crate) trait Claims: Connected {
    /// Statements that grant what a consumer lacks.
    async fn missing_grants(&mut self) -> Result<Vec<String>, Error>;

    /// Claims those of the events that are not claimed, and waits for any transaction that is claiming one. No two may
    /// have one id. The database may end this transaction once it has been idle for `idle`, so that a frozen process
    /// lets go.
    async fn claim(&mut self, events: &[&Message], idle: Duration) -> Result<Claimed, Error>;

    /// Those of these ids that are claimed, with the digest of each claim that has one.
    async fn digests(
        &mut self,
        ids: &[EventId],
    ) -> Result<HashMap<EventId, Option<Digest>>, Error> {
        let read = |[id, digest]: [String; 2]| Ok((parse(&id)?, digest.parse().ok().map(Digest)));
        self.session()
            .rows(inbox_sql::DIGESTS, [array(ids)])
            .await?
            .into_iter()
            .map(read)
            .collect()
    }

    /// Takes parked events, and renews their claims, which may have been pruned. `None` unless all were there. They
    /// are gone once the transaction has committed.
    async fn unpark(&mut self, events: &[&Message], idle: Duration)
    -> Result<Option<Claim>, Error>;

    /// Whether the transaction has not been rolled back, on a database whose statements go on working after that.
    async fn is_intact(&mut self, claim: &Claim) -> Result<bool, Error>;

    /// The last step before the commit. False if that would not commit what was claimed.
    async fn finish(&mut self, claim: &Claim) -> Result<bool, Error> {
        self.is_intact(claim).await
    }

    fn can_terminate(&self) -> bool;

    /// From another connection, ends a transaction that may be in the middle of a statement.
    async fn terminate(&mut self, claim: &Claim) -> Result<(), Error>;

    /// Tells by its code an error that is the statement's own fault from one that the database's state has caused.
    fn refusals(&self) -> fn(&str) -> bool;
}

pub(crate) struct Claimed {
    pub claim: Claim,
    pub ids: HashSet<EventId>,
    /// Those of the events' keys that have a parked event.
    pub held: HashSet<KeyHash>,
}

/// What a database needs to finish or end a transaction that has claimed events.
#[derive(Default)]
pub(crate) struct Claim {
    pub(super) transaction: String,
    pub(super) events: Vec<(EventId, Digest)>,
    pub(super) are_parked: bool,
}

/// A JSON array.
pub(super) fn ids(events: &[&Message]) -> String {
    array(events.iter().map(|event| event.id))
}

/// A JSON array.
pub(super) fn keys(events: &[&Message]) -> String {
    array(
        events
            .iter()
            .map(|event| &event.key_hash.0)
            .collect::<HashSet<_>>(),
    )
}

/// A JSON object.
pub(super) fn digests_by_id(events: &[&Message]) -> String {
    events
        .iter()
        .map(|event| (event.id.to_string(), event.digest.0))
        .collect::<Value>()
        .to_string()
}
