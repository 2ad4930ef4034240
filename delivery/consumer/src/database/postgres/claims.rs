//! The claims in `outbox_inbox`.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::EventId;

use outbox_runtime::__private::inbox_sql;

use super::Postgres;
use crate::database::claims::{Claim, Claimed, Claims, digests_by_id, ids, keys};
use crate::database::parked::key_hashes;
use crate::database::sql;
use crate::database::statement::parse;
use crate::error::Error;
use crate::message::Message;

#[async_trait]
impl Claims for Postgres<'_> {
    async fn missing_grants(&mut self) -> Result<Vec<String>, Error> {
        Ok(self
            .0
            .driver
            .query(sql::postgres::MISSING_GRANTS, &[])
            .await
            .map_err(Error::driver)?
            .concat())
    }

    async fn claim(&mut self, events: &[&Message], idle: Duration) -> Result<Claimed, Error> {
        let keys = keys(events);
        let parameters = [
            digests_by_id(events),
            keys.clone(),
            idle.as_millis().to_string(),
        ];
        let [transaction, claimed, held, _] =
            self.0.row(inbox_sql::postgres::CLAIM, parameters).await?;
        let claimed: HashSet<EventId> = claimed
            .split_terminator(',')
            .map(parse)
            .collect::<Result<_, _>>()?;
        let mut held = held.split_terminator(',').map(Into::into).collect();
        // The statement may have waited for one that parked an event, which its snapshot does not show.
        if (1..events.len()).contains(&claimed.len()) {
            held = self.0.column(inbox_sql::postgres::HELD, [keys]).await?;
        }
        Ok(Claimed {
            claim: Claim {
                transaction,
                ..Claim::default()
            },
            ids: claimed,
            held: key_hashes(held),
        })
    }

    async fn unpark(
        &mut self,
        events: &[&Message],
        idle: Duration,
    ) -> Result<Option<Claim>, Error> {
        let [transaction, deleted, _] = self
            .0
            .row(
                inbox_sql::postgres::UNPARK,
                [ids(events), idle.as_millis().to_string()],
            )
            .await?;
        Ok((parse::<usize>(&deleted)? == events.len()).then(|| Claim {
            transaction,
            ..Claim::default()
        }))
    }

    /// Statements fail in a transaction that has failed, and the commit has a check of its own.
    async fn is_intact(&mut self, _: &Claim) -> Result<bool, Error> {
        Ok(true)
    }

    fn can_terminate(&self) -> bool {
        true
    }

    async fn terminate(&mut self, claim: &Claim) -> Result<(), Error> {
        let parameters = std::slice::from_ref(&claim.transaction);
        self.0
            .driver
            .execute(sql::postgres::TERMINATE, parameters)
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
