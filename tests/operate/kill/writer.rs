//! Business transactions. An account's row lock decides the commit order, which `truth` records.

use std::time::Duration;

use outbox_runtime::OutboxEvent;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection};
use tokio::sync::watch;

pub const TABLES: &str = "CREATE TABLE accounts (account int PRIMARY KEY, n int DEFAULT 0); \
                          INSERT INTO accounts (account) VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11); \
                          CREATE TABLE truth (id varchar(36) PRIMARY KEY, account int, token bigint, n int);";

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "account")]
pub struct Credited {
    #[outbox(key)]
    pub account: i32,
    pub token: i64,
}

pub async fn run(url: String, mut random: fastrand::Rng, writing: watch::Receiver<bool>) {
    while *writing.borrow() {
        tokio::time::sleep(Duration::from_millis(random.u64(..150))).await;
        drop(if url.starts_with("mysql") {
            on_mysql(&url, &mut random, &writing).await
        } else {
            on_postgres(&url, &mut random, &writing).await
        });
    }
}

/// Defines a function that writes on one connection, until that fails.
macro_rules! writer {
    ($name:ident, $connection:ty) => {
        async fn $name(
            url: &str,
            random: &mut fastrand::Rng,
            writing: &watch::Receiver<bool>,
        ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
            let mut connection = <$connection>::connect(url).await?;
            while *writing.borrow() {
                let account = random.i32(0..12).min(random.i32(0..12));
                let mut tx = connection.begin().await?;
                if random.bool() {
                    let lock = format!("SELECT 1 FROM accounts WHERE account = {account} FOR UPDATE");
                    sqlx::raw_sql(AssertSqlSafe(lock)).execute(&mut *tx).await?;
                }
                let mut events = Vec::new();
                for _ in 0..random.u8(1..=4) {
                    let token = random.i64(..);
                    events.push((Credited { account, token }.enqueue(&mut tx).await?, token));
                }
                // Gives another writer the time to overtake.
                tokio::time::sleep(Duration::from_millis(random.u64(..60))).await;
                for (id, token) in events {
                    let record = format!(
                        "UPDATE accounts SET n = n + 1 WHERE account = {account}; \
                         INSERT INTO truth SELECT '{id}', account, {token}, n FROM accounts WHERE account = {account}"
                    );
                    sqlx::raw_sql(AssertSqlSafe(record)).execute(&mut *tx).await?;
                }
                if random.u8(..7) == 0 {
                    tx.rollback().await?;
                } else {
                    tx.commit().await?;
                }
                tokio::time::sleep(Duration::from_millis(random.u64(..150))).await;
            }
            Ok(())
        }
    };
}

writer!(on_postgres, PgConnection);
writer!(on_mysql, MySqlConnection);
