//! The claims in `outbox_inbox`. There is no `RETURNING` and no transaction id, so a transaction writes a token into its
//! claims, and knows them by that.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::{DatabaseError, EventId};
use uuid::Uuid;

use super::MySql;
use crate::database::claims::{Claimed, Claims, TransactionId};
use crate::database::parked::key_hashes;
use crate::database::statement::{array, sql};
use crate::error::Error;
use crate::message::KeyHash;

/// The SQLSTATE of a deadlock.
const DEADLOCK: &str = "40001";
/// The SQLSTATE of a missing privilege.
const DENIED: &str = "42000";

#[async_trait]
impl Claims for MySql<'_> {
    /// All that it needs, if it lacks any.
    async fn missing_grants(&mut self) -> Result<Vec<String>, Error> {
        match self.0.driver.script(sql!("try_privileges")).await {
            Err(error) if error.code() == Some(DENIED) => self
                .0
                .driver
                .query(sql!("grants"), &[])
                .await
                .map(|rows| rows.concat()),
            outcome => outcome.map(|()| Vec::new()),
        }
        .map_err(Error::driver)
    }

    async fn claim(
        &mut self,
        ids: &[EventId],
        keys: &[KeyHash],
        idle: Duration,
    ) -> Result<Claimed, Error> {
        let token = self.mark(idle).await?;
        let inserted = self.write_claims(sql!("claim"), &token, ids).await?;
        let claimed: HashSet<EventId> = if inserted == ids.len() as u64 {
            ids.iter().copied().collect()
        } else {
            self.0
                .column(sql!("own_claims"), [token.clone(), array(ids)])
                .await?
        };
        let keys = array(keys.iter().map(|key| &key.0));
        Ok(Claimed {
            transaction: transaction_id(&token, claimed.iter().next()),
            ids: claimed,
            held: key_hashes(self.0.column(sql!("held"), [keys]).await?),
        })
    }

    async fn unpark(
        &mut self,
        ids: &[EventId],
        idle: Duration,
    ) -> Result<Option<TransactionId>, Error> {
        let token = self.mark(idle).await?;
        self.write_claims(sql!("renew_claims"), &token, ids).await?;
        let deleted = self.0.execute(sql!("unpark"), [array(ids)]).await?;
        Ok((deleted == ids.len() as u64).then(|| transaction_id(&token, ids.first())))
    }

    /// Also if the handler has committed the claims, as DDL does. No event of theirs comes again, so the rest must commit.
    async fn is_intact(&mut self, transaction: &TransactionId) -> Result<bool, Error> {
        let (token, id) = parts(transaction);
        self.0
            .has_rows(sql!("own_claims"), [token.to_owned(), array([id])])
            .await
    }

    /// As after a deadlock.
    fn fails_silently(&self) -> bool {
        true
    }

    fn can_terminate(&self) -> bool {
        true
    }

    async fn terminate(&mut self, transaction: &TransactionId) -> Result<(), Error> {
        let (driver, token) = (&mut *self.0.driver, [parts(transaction).0.to_owned()]);
        let terminating = async {
            driver.execute(sql!("find_session"), &token).await?;
            match driver.script(sql!("terminate")).await {
                // It has ended by itself.
                Err(_) if driver.query(sql!("has_session"), &token).await?.is_empty() => Ok(()),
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
            .execute(sql!("mark"), &parameters)
            .await
            .map_err(Error::driver)?;
        Ok(token)
    }

    /// Two that wait for a claim deadlock when its holder rolls back. Nothing else is written yet, so the loser begins again.
    async fn write_claims(
        &mut self,
        sql: &'static str,
        token: &str,
        ids: &[EventId],
    ) -> Result<u64, Error> {
        loop {
            match self.0.execute(sql, [token.to_owned(), array(ids)]).await {
                Err(Error::Database { error, .. })
                    if error.as_ref().and_then(DatabaseError::code) == Some(DEADLOCK) =>
                {
                    let again = concat!(sql!("roll_back"), sql!("begin_plain"));
                    self.0.driver.script(again).await.map_err(Error::driver)?;
                }
                outcome => return outcome,
            }
        }
    }
}

/// The token, and one of the events that it has claimed.
fn transaction_id(token: &str, claimed: Option<&EventId>) -> TransactionId {
    let claimed = claimed.map(ToString::to_string).unwrap_or_default();
    TransactionId(format!("{token} {claimed}"))
}

fn parts(transaction: &TransactionId) -> (&str, &str) {
    transaction.0.split_once(' ').unwrap_or_default()
}
