//! The claims in `outbox_inbox`.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::EventId;

use super::Postgres;
use crate::database::claims::{Claimed, Claims, TransactionId};
use crate::database::parked::key_hashes;
use crate::database::statement::{array, parse, sql};
use crate::error::Error;
use crate::message::KeyHash;

/// A statement in a transaction in which an earlier one has failed.
const ABORTED: &str = "25P02";

#[async_trait]
impl Claims for Postgres<'_> {
    async fn missing_grants(&mut self) -> Result<Vec<String>, Error> {
        Ok(self
            .0
            .driver
            .query(sql!("missing_grants"), &[])
            .await
            .map_err(Error::driver)?
            .concat())
    }

    async fn claim(
        &mut self,
        ids: &[EventId],
        keys: &[KeyHash],
        idle: Duration,
    ) -> Result<Claimed, Error> {
        let keys = array(keys.iter().map(|key| &key.0));
        let parameters = [array(ids), keys.clone(), idle.as_millis().to_string()];
        let [transaction, claimed, held, _] = self.0.row(sql!("claim"), parameters).await?;
        let claimed: HashSet<EventId> = claimed
            .split_terminator(',')
            .map(parse)
            .collect::<Result<_, _>>()?;
        let mut held = held.split_terminator(',').map(Into::into).collect();
        // The statement may have waited for one that parked an event, which its snapshot does not show.
        if (1..ids.len()).contains(&claimed.len()) {
            held = self.0.column(sql!("held"), [keys]).await?;
        }
        Ok(Claimed {
            transaction: TransactionId(transaction),
            ids: claimed,
            held: key_hashes(held),
        })
    }

    async fn unpark(
        &mut self,
        ids: &[EventId],
        idle: Duration,
    ) -> Result<Option<TransactionId>, Error> {
        let [transaction, deleted, _] = self
            .0
            .row(sql!("unpark"), [array(ids), idle.as_millis().to_string()])
            .await?;
        Ok((parse::<usize>(&deleted)? == ids.len()).then_some(TransactionId(transaction)))
    }

    async fn is_intact(&mut self, transaction: &TransactionId) -> Result<bool, Error> {
        match self.0.driver.query(sql!("transaction"), &[]).await {
            Ok(rows) => Ok(rows.concat().concat() == transaction.0),
            Err(error) if error.code() == Some(ABORTED) => Ok(false),
            Err(error) => Err(Error::driver(error)),
        }
    }

    fn fails_silently(&self) -> bool {
        false
    }

    fn can_terminate(&self) -> bool {
        true
    }

    async fn terminate(&mut self, transaction: &TransactionId) -> Result<(), Error> {
        let parameters = std::slice::from_ref(&transaction.0);
        self.0
            .driver
            .execute(sql!("terminate"), parameters)
            .await
            .map(drop)
            .map_err(Error::driver)
    }

    /// All but a lost conflict, a lock that was not free, or the end of the session. One event may always run out of
    /// memory or disk, and where that is the server's state, storing the failure fails too.
    fn refusals(&self) -> fn(&str) -> bool {
        |code| {
            !["40", "55P03", "57P", "25P03"]
                .iter()
                .any(|start| code.starts_with(start))
        }
    }
}
