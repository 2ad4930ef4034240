//! The transaction that a handler runs in.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::EventId;

use crate::error::Error;
use crate::message::KeyHash;

#[async_trait]
pub(crate) trait Claims {
    /// Statements that grant what a consumer lacks.
    async fn missing_grants(&mut self) -> Result<Vec<String>, Error>;

    /// Claims those of the events that are not claimed, and waits for any transaction that is claiming one. The
    /// database may end this transaction once it has been idle for `idle`, so that a frozen process lets go.
    async fn claim(
        &mut self,
        ids: &[EventId],
        keys: &[KeyHash],
        idle: Duration,
    ) -> Result<Claimed, Error>;

    /// Deletes parked events, and renews their claims, which may have been pruned. `None` unless all were there.
    async fn unpark(
        &mut self,
        ids: &[EventId],
        idle: Duration,
    ) -> Result<Option<TransactionId>, Error>;

    /// Whether the transaction can still commit what it has claimed.
    async fn is_intact(&mut self, transaction: &TransactionId) -> Result<bool, Error>;

    /// Whether statements go on working after the transaction has been rolled back by an error.
    fn fails_silently(&self) -> bool;

    fn can_terminate(&self) -> bool;

    /// From another connection, ends a transaction that may be in the middle of a statement.
    async fn terminate(&mut self, transaction: &TransactionId) -> Result<(), Error>;

    /// Tells by its code an error that is the statement's own fault from one that the database's state has caused.
    fn refusals(&self) -> fn(&str) -> bool;
}

pub(crate) struct Claimed {
    pub transaction: TransactionId,
    pub ids: HashSet<EventId>,
    /// Those of the keys that have a parked event.
    pub held: HashSet<KeyHash>,
}

#[derive(Clone)]
pub(crate) struct TransactionId(pub String);
