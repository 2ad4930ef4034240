//! The claims in `outbox_inbox`. There is one writer, so nothing waits inside a transaction.

use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::EventId;

use super::Sqlite;
use crate::database::claims::{Claimed, Claims, TransactionId};
use crate::database::parked::key_hashes;
use crate::database::statement::{array, sql};
use crate::error::Error;
use crate::message::KeyHash;

#[async_trait]
impl Claims for Sqlite<'_> {
    async fn missing_grants(&mut self) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    async fn claim(
        &mut self,
        ids: &[EventId],
        keys: &[KeyHash],
        _idle: Duration,
    ) -> Result<Claimed, Error> {
        Ok(Claimed {
            transaction: self.mark().await?,
            ids: self.0.column(sql!("claim"), [array(ids)]).await?,
            held: key_hashes(
                self.0
                    .column(sql!("held"), [array(keys.iter().map(|key| &key.0))])
                    .await?,
            ),
        })
    }

    async fn unpark(
        &mut self,
        ids: &[EventId],
        _idle: Duration,
    ) -> Result<Option<TransactionId>, Error> {
        let transaction = self.mark().await?;
        self.0.execute(sql!("renew_claims"), [array(ids)]).await?;
        Ok(
            (self.0.execute(sql!("unpark"), [array(ids)]).await? == ids.len() as u64)
                .then_some(transaction),
        )
    }

    async fn is_intact(&mut self, _transaction: &TransactionId) -> Result<bool, Error> {
        match self.0.driver.script(sql!("check_mark")).await {
            Ok(()) => Ok(true),
            Err(error) if error.to_string().contains("no such savepoint") => Ok(false),
            Err(error) => Err(Error::driver(error)),
        }
    }

    /// As after `INSERT OR ROLLBACK`, or with a full disk.
    fn fails_silently(&self) -> bool {
        true
    }

    fn can_terminate(&self) -> bool {
        false
    }

    /// The connection rolls back by itself once its statement has ended.
    async fn terminate(&mut self, _transaction: &TransactionId) -> Result<(), Error> {
        Ok(())
    }

    /// All but busy, locked, an I/O error, or a full disk.
    fn refusals(&self) -> fn(&str) -> bool {
        |code| {
            !code
                .parse::<u32>()
                .is_ok_and(|extended| matches!(extended & 0xff, 5 | 6 | 10 | 13))
        }
    }
}

impl Sqlite<'_> {
    /// A transaction has no id here. A savepoint lasts just as long.
    async fn mark(&mut self) -> Result<TransactionId, Error> {
        self.0
            .driver
            .script(sql!("mark"))
            .await
            .map_err(Error::driver)?;
        Ok(TransactionId(String::new()))
    }
}
