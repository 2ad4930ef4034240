//! Inserting into `outbox`, under a lock on each key. The triggers of migration 8 take the locks where they exist.

use crate::database::sql;
use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::MySql;
use crate::database::enqueue::{Enqueue, batch};
use crate::database::statement::{execute, query};
use crate::driver::error::{DatabaseError, PacketTooLarge};
use crate::driver::{Driver, Pending};
use crate::row::Row;

/// A smaller statement is sent without asking for the limit, which is 16 MiB or more by default.
const SMALL_PACKET: usize = 128 * 1024;
/// More than the protocol adds to the parameters.
const FRAMING: usize = 256;
/// Of an insert that other writers overtake.
const MOST_TRIES: u32 = 10;

impl Enqueue for MySql {
    /// Outside a transaction, a savepoint is forgotten at once.
    fn has_ended<'a>(&self, driver: &'a mut dyn Driver) -> Pending<'a, bool> {
        Box::pin(async {
            match driver.script(sql::mysql::TRY_SAVEPOINT).await {
                Err(error) if error.is_mysql(1305, "outbox_open does not exist") => Ok(true),
                outcome => outcome.map(|()| false),
            }
        })
    }

    fn insert_one<'a>(&self, driver: &'a mut dyn Driver, row: &Row) -> Pending<'a, u64> {
        let parameters = [String::new()]
            .into_iter()
            .chain(row.parameters())
            .collect();
        Box::pin(insert_locked(
            driver,
            sql::mysql::INSERT_CHECKED,
            parameters,
            [lock_name(row)].into(),
        ))
    }

    fn insert_many<'a>(&self, driver: &'a mut dyn Driver, rows: &[Row]) -> Pending<'a, u64> {
        let (parameters, keys) = (
            vec![String::new(), batch(rows)],
            rows.iter().map(lock_name).collect(),
        );
        Box::pin(insert_locked(
            driver,
            sql::mysql::INSERT_MANY,
            parameters,
            keys,
        ))
    }
}

/// The first parameter says whether the keys are locked. While it is empty, the statement fails without the triggers.
async fn insert_locked(
    driver: &mut dyn Driver,
    sql: &'static str,
    mut parameters: Vec<String>,
    keys: BTreeSet<u128>,
) -> Result<u64, DatabaseError> {
    // Several keys are locked first and in one order, if this user may. Two such calls then never deadlock.
    let is_locked = keys.len() > 1 && lock(driver, &keys).await?.is_none();
    if !is_locked {
        let mut tries = 1..MOST_TRIES;
        loop {
            match insert(driver, sql, &parameters).await {
                // The failed statement keeps the locks that it has waited for.
                Err(error)
                    if error.to_string().contains("was_overtaken") && tries.next().is_some() => {}
                Err(error) if error.is_mysql(1048, "'is_checked' cannot be null") => break,
                outcome => return outcome,
            }
        }
        // Tables from before migration 7 have no locks, and today's relay refuses them.
        if let Some(refusal) = lock(driver, &keys).await?
            && query(
                driver,
                sql::mysql::HAS_KEY_LOCKS,
                [],
                |rows: Vec<[String; 1]>| Some(!rows.is_empty()),
            )
            .await?
        {
            return Err(refusal);
        }
    }
    "1".clone_into(&mut parameters[0]);
    insert(driver, sql, &parameters).await
}

/// Gives the server's refusal if the table of locks is missing, or is closed to this user.
async fn lock(
    driver: &mut dyn Driver,
    keys: &BTreeSet<u128>,
) -> Result<Option<DatabaseError>, DatabaseError> {
    let names: serde_json::Value = keys.iter().map(|key| format!("{key:032x}")).collect();
    match insert(driver, sql::mysql::LOCK_KEYS, &[names.to_string()]).await {
        Ok(_) => Ok(None),
        Err(error) if error.is_denied_by_mysql() || error.is_missing_in_mysql() => Ok(Some(error)),
        Err(error) => Err(error),
    }
}

/// As the triggers compute it.
fn lock_name(row: &Row) -> u128 {
    let hash = Sha256::digest([row.aggregate(), row.key()].join("/"));
    u128::from_be_bytes(std::array::from_fn(|index| hash[index]))
}

/// The server hangs up on a packet that is too large, often before its error can be read.
pub(super) async fn insert(
    driver: &mut dyn Driver,
    sql: &'static str,
    parameters: &[String],
) -> Result<u64, DatabaseError> {
    let size = FRAMING + parameters.iter().map(String::len).sum::<usize>();
    let too_large = || DatabaseError::new(None, PacketTooLarge { size });
    if size > SMALL_PACKET {
        let read = |mut rows: Vec<[String; 1]>| rows.pop()?[0].parse::<usize>().ok();
        if size > query(driver, sql::mysql::PACKET_LIMIT, [], read).await? {
            return Err(too_large());
        }
    }
    match execute(driver, sql, parameters).await {
        Err(error) if error.is_mysql(1153, "max_allowed_packet") => Err(too_large()),
        outcome => outcome,
    }
}
