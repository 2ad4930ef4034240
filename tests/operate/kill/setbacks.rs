//! What an operator does to the consumers' memory: in their database, and on the broker.

use rdkafka::admin::{AdminClient, AdminOptions};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use crate::brokers::nats;
use crate::rig::eventually;

const TABLES: [&str; 4] = [
    "outbox_inbox",
    "outbox_inbox_parked",
    "effects",
    "outbox_inbox_positions",
];
const DISCONNECT: &str = "SELECT pg_stat_clear_snapshot(); \
                          SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'consumer';";

/// As soon as there are some effects.
pub async fn back_up(url: String) {
    let copy = TABLES
        .map(|table| format!("CREATE TABLE IF NOT EXISTS old_{table} AS SELECT * FROM {table};"))
        .concat();
    let script = format!(
        "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 / (count(*) / 30) FROM effects; {copy} COMMIT"
    );
    while run(&url, &script).await.is_err() {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
}

/// It ends the consumers' sessions, as a restore or a failover does.
pub async fn restore(url: &str) {
    let copy = TABLES.map(|table| format!("DELETE FROM {table}; INSERT INTO {table} OVERRIDING SYSTEM VALUE SELECT * FROM old_{table};"));
    let script = format!(
        "{DISCONNECT} BEGIN; LOCK {}; {} {DISCONNECT} COMMIT",
        TABLES.join(", "),
        copy.concat()
    );
    eventually("the tables are restored", async || {
        Ok(run(url, &script).await?)
    })
    .await;
}

/// Deletes the group or the durable.
pub async fn forget(source: &str) {
    let (scheme, host) = source.split('?').next().unwrap().split_once("://").unwrap();
    eventually("the broker has forgotten the consumer", async || {
        if scheme == "kafka" {
            let admin: AdminClient<_> = rdkafka::ClientConfig::new()
                .set("bootstrap.servers", host)
                .create()?;
            admin
                .delete_groups(&["ledger"], &AdminOptions::new())
                .await?
                .remove(0)
                .map_err(|(_, code)| code)?;
        } else {
            let context = nats::connect(host.rsplit(':').next().unwrap().parse()?).await?;
            context
                .delete_consumer_from_stream("ledger", "account")
                .await?;
        }
        Ok(())
    })
    .await;
}

async fn run(url: &str, script: &str) -> sqlx::Result<()> {
    PgConnection::connect(url)
        .await?
        .execute(AssertSqlSafe(script))
        .await
        .map(drop)
}
