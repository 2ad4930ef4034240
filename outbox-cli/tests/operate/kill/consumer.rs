//! An instance of the consumer. Its handler fails now and then, and sometimes ends the process.

use std::time::Duration;

use outbox_consumer::{BoxError, Consumer, Handler, Monitor, Received, Source};
use sqlx::postgres::PgPoolOptions;
use sqlx::{PgConnection, PgPool};

use super::writer::Credited;

pub const SOURCE: &str = "OUTBOX_CONSUME_FROM";
pub const STARTED: &str = "the consumer has started";
pub const TABLES: &str = "CREATE TABLE effects (arrival bigserial, id text, account int, token bigint); \
                          CREATE INDEX ON effects (id); CREATE TABLE duplicates (); CREATE TABLE failures ();";

struct Ledger;

impl Handler for Ledger {
    const NAME: &'static str = "ledger";
    type Connection = PgConnection;
    type Event = Credited;

    async fn handle(
        &self,
        db: &mut PgConnection,
        received: Received<Credited>,
    ) -> Result<(), BoxError> {
        let Credited { account, token } = received.event;
        sqlx::query("INSERT INTO effects (id, account, token) VALUES ($1, $2, $3)")
            .bind(received.id.to_string())
            .bind(account)
            .bind(token)
            .execute(db)
            .await?;
        if token % 150 == 0 && fastrand::bool() {
            std::process::exit(9);
        }
        if token % 25 == 0 && fastrand::bool() {
            return Err("it fails now and then".into());
        }
        Ok(())
    }
}

/// It ends only if it cannot start.
pub async fn run(source: &str) {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .init();
    let pool = PgPoolOptions::new().max_connections(5);
    let pool = pool
        .connect_lazy(&std::env::var("DATABASE_URL").unwrap())
        .unwrap();
    let consumer = Consumer::new(pool.clone(), Source::parse(source).unwrap(), Ledger)
        .timeout(Duration::from_secs(1))
        .lease(Duration::from_secs(1))
        .max_attempts(2)
        .backoff(Duration::from_millis(20), Duration::from_millis(20));
    tokio::spawn(record(pool, consumer.monitor()));
    Box::pin(consumer.run()).await.unwrap();
}

/// Retries what is parked, as an operator would.
pub async fn operate(url: String) {
    let pool = PgPool::connect_lazy(&url).unwrap();
    let retry = "UPDATE outbox_inbox_parked SET state = 'waiting', attempts = 0, crashes = 0, due_at = now() \
                 WHERE state = 'parked'";
    loop {
        tokio::time::sleep(Duration::from_millis(300)).await;
        drop(sqlx::query(retry).execute(&pool).await);
    }
}

/// Keeps the figures past a kill, as a row for each duplicate and each failure. It may miss some.
async fn record(pool: PgPool, monitor: Monitor) {
    let inserts = [
        "INSERT INTO duplicates SELECT FROM generate_series(1, $1)",
        "INSERT INTO failures SELECT FROM generate_series(1, $1)",
    ];
    let mut recorded = [0, 0];
    loop {
        tokio::time::sleep(Duration::from_millis(25)).await;
        let stats = monitor.stats();
        let counts = [stats.duplicates, stats.failures];
        for ((insert, now), before) in inserts.into_iter().zip(counts).zip(recorded) {
            if now > before {
                drop(
                    sqlx::query(insert)
                        .bind((now - before).cast_signed())
                        .execute(&pool)
                        .await,
                );
            }
        }
        recorded = counts;
    }
}
