//! The claims in `outbox_inbox`. There is one writer, so nothing waits inside a transaction.

use std::time::Duration;

use async_trait::async_trait;

use outbox_runtime::__private::inbox_sql;

use super::Sqlite;
use crate::database::claims::{Claim, Claimed, Claims, digests_by_id, ids, keys};
use crate::database::parked::key_hashes;
use crate::database::sql;
use crate::error::Error;
use crate::message::Message;

#[async_trait]
impl Claims for Sqlite<'_> {
    async fn missing_grants(&mut self) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    async fn claim(&mut self, events: &[&Message], _idle: Duration) -> Result<Claimed, Error> {
        Ok(Claimed {
            claim: self.mark().await?,
            ids: self
                .0
                .column(inbox_sql::sqlite::CLAIM, [digests_by_id(events)])
                .await?,
            held: key_hashes(
                self.0
                    .column(inbox_sql::sqlite::HELD, [keys(events)])
                    .await?,
            ),
        })
    }

    async fn unpark(
        &mut self,
        events: &[&Message],
        _idle: Duration,
    ) -> Result<Option<Claim>, Error> {
        let claim = self.mark().await?;
        self.0
            .execute(inbox_sql::sqlite::RENEW_CLAIMS, [ids(events)])
            .await?;
        Ok((self
            .0
            .execute(inbox_sql::sqlite::UNPARK, [ids(events)])
            .await?
            == events.len() as u64)
            .then_some(claim))
    }

    /// `INSERT OR ROLLBACK` and a full disk roll it back.
    async fn is_intact(&mut self, _: &Claim) -> Result<bool, Error> {
        match self.0.driver.script(sql::sqlite::CHECK_MARK).await {
            Ok(()) => Ok(true),
            Err(error) if error.to_string().contains("no such savepoint") => Ok(false),
            Err(error) => Err(Error::driver(error)),
        }
    }

    fn can_terminate(&self) -> bool {
        false
    }

    /// The connection rolls back by itself once its statement has ended.
    async fn terminate(&mut self, _: &Claim) -> Result<(), Error> {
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
    async fn mark(&mut self) -> Result<Claim, Error> {
        self.0
            .driver
            .script(sql::sqlite::MARK)
            .await
            .map_err(Error::driver)?;
        Ok(Claim::default())
    }
}
