//! Business transactions. An account's row lock decides the commit order, which `truth` records.

use std::time::Duration;

use outbox_runtime::OutboxEvent;
use sqlx::{Connection, PgConnection};
use tokio::sync::watch;

pub const TABLES: &str = "CREATE TABLE accounts AS SELECT account, 0 AS n FROM generate_series(0, 11) AS account; \
                          CREATE TABLE truth (id text PRIMARY KEY, account int, token bigint, n int);";

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "account")]
pub struct Credited {
    #[outbox(key)]
    pub account: i32,
    pub token: i64,
}

pub async fn run(url: String, mut random: fastrand::Rng, writing: watch::Receiver<bool>) {
    let mut connection = None;
    while *writing.borrow() {
        tokio::time::sleep(Duration::from_millis(random.u64(..150))).await;
        match &mut connection {
            None => connection = PgConnection::connect(&url).await.ok(),
            Some(open) => {
                if write(open, &mut random).await.is_err() {
                    connection = None;
                }
            }
        }
    }
}

async fn write(
    connection: &mut PgConnection,
    random: &mut fastrand::Rng,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let (account, lock_first) = (random.i32(0..12).min(random.i32(0..12)), random.bool());
    let mut tx = connection.begin().await?;
    if lock_first {
        sqlx::query("SELECT FROM accounts WHERE account = $1 FOR UPDATE")
            .bind(account)
            .execute(&mut *tx)
            .await?;
    }
    let mut events = Vec::new();
    for _ in 0..random.u8(1..=4) {
        let token = random.i64(..);
        events.push((Credited { account, token }.enqueue(&mut tx).await?, token));
    }
    // Gives another writer the time to overtake.
    tokio::time::sleep(Duration::from_millis(random.u64(..60))).await;
    for (id, token) in events {
        let record = "WITH a AS (UPDATE accounts SET n = n + 1 WHERE account = $2 RETURNING n) \
                      INSERT INTO truth SELECT $1, $2, $3, n FROM a";
        sqlx::query(record)
            .bind(id.to_string())
            .bind(account)
            .bind(token)
            .execute(&mut *tx)
            .await?;
    }
    Ok(if random.u8(..7) == 0 {
        tx.rollback().await
    } else {
        tx.commit().await
    }?)
}
