//! The claims in `outbox_inbox`. There is no `RETURNING` and no transaction id, so a transaction writes a token into its
//! claims, and knows them by that.
//!
//! A handler's DDL commits in the middle. So a claim gets its digest, and a parked event is deleted, only at the end.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::{DatabaseError, EventId};
use serde_json::{Value, json};
use uuid::Uuid;

use outbox_runtime::__private::inbox_sql;

use super::MySql;
use crate::database::claims::{Claim, Claimed, Claims, ids, keys};
use crate::database::parked::key_hashes;
use crate::database::sql;
use crate::database::statement::array;
use crate::digest::Digest;
use crate::error::Error;
use crate::message::Message;

/// The SQLSTATE of a deadlock.
const DEADLOCK: &str = "40001";
/// The SQLSTATE of a missing privilege.
const DENIED: &str = "42000";

#[async_trait]
impl Claims for MySql<'_> {
    /// All that it needs, if it lacks any.
    async fn missing_grants(&mut self) -> Result<Vec<String>, Error> {
        match self.0.driver.script(sql::mysql::TRY_PRIVILEGES).await {
            Err(error) if error.code() == Some(DENIED) => self
                .0
                .driver
                .query(sql::mysql::GRANTS, &[])
                .await
                .map(|rows| rows.concat()),
            outcome => outcome.map(|()| Vec::new()),
        }
        .map_err(Error::driver)
    }

    async fn claim(&mut self, events: &[&Message], idle: Duration) -> Result<Claimed, Error> {
        let token = self.mark(idle).await?;
        let inserted = self
            .write_claims(inbox_sql::mysql::CLAIM, &token, events)
            .await?;
        let claimed: HashSet<EventId> = if inserted == events.len() as u64 {
            events.iter().map(|event| event.id).collect()
        } else {
            // Only if there are any, since two that hold a duplicate's shared lock would deadlock here.
            let all: Vec<_> = events.iter().map(|event| event.id).collect();
            let mut unfinished = self.digests(&all).await?;
            unfinished.retain(|_, digest| *digest == Some(Digest::UNFINISHED));
            if unfinished.len() as u64 > inserted {
                self.0
                    .execute(
                        inbox_sql::mysql::TAKE_OVER,
                        [token.clone(), array(unfinished.keys())],
                    )
                    .await?;
            }
            self.0
                .column(inbox_sql::mysql::OWN_CLAIMS, [token.clone(), ids(events)])
                .await?
        };
        let own = events.iter().filter(|event| claimed.contains(&event.id));
        Ok(Claimed {
            claim: Claim {
                transaction: token,
                events: own.map(|event| (event.id, event.digest)).collect(),
                are_parked: false,
            },
            ids: claimed,
            held: key_hashes(
                self.0
                    .column(inbox_sql::mysql::HELD, [keys(events)])
                    .await?,
            ),
        })
    }

    async fn unpark(
        &mut self,
        events: &[&Message],
        idle: Duration,
    ) -> Result<Option<Claim>, Error> {
        let token = self.mark(idle).await?;
        self.write_claims(inbox_sql::mysql::RENEW_CLAIMS, &token, events)
            .await?;
        let locked = self
            .0
            .execute(inbox_sql::mysql::LOCK_PARKED, [ids(events)])
            .await?;
        Ok((locked == events.len() as u64).then(|| Claim {
            transaction: token,
            events: events
                .iter()
                .map(|event| (event.id, event.digest))
                .collect(),
            are_parked: true,
        }))
    }

    /// A deadlock rolls it back.
    async fn is_intact(&mut self, claim: &Claim) -> Result<bool, Error> {
        let one = array(claim.events.first().map(|(id, _)| id));
        self.0
            .has_rows(
                inbox_sql::mysql::OWN_CLAIMS,
                [claim.transaction.clone(), one],
            )
            .await
    }

    async fn finish(&mut self, claim: &Claim) -> Result<bool, Error> {
        let all = claim.events.len() as u64;
        let digests = claim
            .events
            .iter()
            .map(|(id, digest)| json!([id.to_string(), digest.0]));
        let parameters = [
            claim.transaction.clone(),
            digests.collect::<Value>().to_string(),
        ];
        let ids = array(claim.events.iter().map(|(id, _)| id));
        Ok(self
            .0
            .execute(inbox_sql::mysql::FINISH_CLAIMS, parameters)
            .await?
            == all
            && (!claim.are_parked || self.0.execute(inbox_sql::mysql::UNPARK, [ids]).await? == all))
    }

    fn can_terminate(&self) -> bool {
        true
    }

    async fn terminate(&mut self, claim: &Claim) -> Result<(), Error> {
        let (driver, token) = (&mut *self.0.driver, [claim.transaction.clone()]);
        let terminating = async {
            driver.execute(sql::mysql::FIND_SESSION, &token).await?;
            match driver.script(sql::mysql::TERMINATE).await {
                // It has ended by itself.
                Err(_)
                    if driver
                        .query(sql::mysql::HAS_SESSION, &token)
                        .await?
                        .is_empty() =>
                {
                    Ok(())
                }
                outcome => outcome,
            }
        };
        terminating.await.map_err(Error::driver)
    }

    /// A handler's error comes with its number. A commit's has an SQLSTATE, which is longer, and is never a refusal, since
    /// no constraint is deferred.
    fn refusals(&self) -> fn(&str) -> bool {
        // A row changed since the snapshot, a shutdown, a lock wait, a deadlock, a killed session, NOWAIT.
        const PASSING: [&str; 6] = ["1020", "1053", "1205", "1213", "1927", "3572"];
        |code| code.len() == 4 && !PASSING.contains(&code)
    }
}

impl MySql<'_> {
    /// Limits the session's idle time, and gives it a new token.
    async fn mark(&mut self, idle: Duration) -> Result<String, Error> {
        let token = Uuid::now_v7().simple().to_string();
        let seconds = idle.as_millis().div_ceil(1000).to_string();
        let parameters = [seconds, token.clone(), token.clone()];
        self.0
            .driver
            .execute(sql::mysql::MARK, &parameters)
            .await
            .map_err(Error::driver)?;
        Ok(token)
    }

    /// Two that wait for a claim deadlock when its holder rolls back. Nothing else is written yet, so the loser begins again.
    async fn write_claims(
        &mut self,
        sql: &'static str,
        token: &str,
        events: &[&Message],
    ) -> Result<u64, Error> {
        loop {
            match self.0.execute(sql, [token.to_owned(), ids(events)]).await {
                Err(Error::Database { error, .. })
                    if error.as_ref().and_then(DatabaseError::code) == Some(DEADLOCK) =>
                {
                    for script in [sql::mysql::ROLL_BACK, sql::mysql::BEGIN_PLAIN] {
                        self.0.driver.script(script).await.map_err(Error::driver)?;
                    }
                }
                outcome => return outcome,
            }
        }
    }
}
