//! An instance of the consumer. Its handler fails now and then, and sometimes ends the process.

use std::marker::PhantomData;
use std::time::Duration;

use outbox_consumer::{BoxError, Consumer, Handler, Monitor, Pool, Received, Source};
use sqlx::pool::PoolOptions;
use sqlx::{AnyPool, AssertSqlSafe, MySql, MySqlConnection, PgConnection, Postgres};

use super::writer::Credited;

pub const SOURCE: &str = "OUTBOX_CONSUME_FROM";
pub const STARTED: &str = "the consumer has started";
pub const TABLES: &str = "CREATE TABLE effects (arrival serial, id varchar(36), account int, token bigint); \
                          CREATE INDEX effects_by_id ON effects (id); \
                          CREATE TABLE duplicates (one int); CREATE TABLE failures (one int);";

struct Ledger<C>(PhantomData<fn(C)>);

macro_rules! handler {
    ($connection:ty) => {
        impl Handler for Ledger<$connection> {
            const NAME: &'static str = "ledger";
            type Connection = $connection;
            type Event = Credited;

            async fn handle(
                &self,
                db: &mut $connection,
                received: Received<Credited>,
            ) -> Result<(), BoxError> {
                let (id, Credited { account, token }) = (received.id, received.event);
                let insert = format!(
                    "INSERT INTO effects (id, account, token) VALUES ('{id}', {account}, {token})"
                );
                sqlx::raw_sql(AssertSqlSafe(insert)).execute(db).await?;
                if token % 150 == 0 && fastrand::bool() {
                    std::process::exit(9);
                }
                if token % 25 == 0 && fastrand::bool() {
                    return Err("it fails now and then".into());
                }
                Ok(())
            }
        }
    };
}

handler!(PgConnection);
handler!(MySqlConnection);

/// It ends only if it cannot start.
pub async fn run(source: &str) {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .init();
    sqlx::any::install_default_drivers();
    let url = std::env::var("DATABASE_URL").unwrap();
    if url.starts_with("mysql") {
        consume(pool::<MySql>(&url), &url, source).await;
    } else {
        consume(pool::<Postgres>(&url), &url, source).await;
    }
}

fn pool<D: sqlx::Database>(url: &str) -> sqlx::Pool<D> {
    let options = PoolOptions::new().max_connections(5);
    options.connect_lazy(url).unwrap()
}

async fn consume<C>(pool: impl Pool<Connection = C>, url: &str, source: &str)
where
    Ledger<C>: Handler<Connection = C>,
{
    let consumer = Consumer::new(pool, Source::parse(source).unwrap(), Ledger(PhantomData))
        .timeout(Duration::from_secs(1))
        .lease(Duration::from_secs(1))
        .max_attempts(2)
        .backoff(Duration::from_millis(20), Duration::from_millis(20));
    tokio::spawn(record(self::pool(url), consumer.monitor()));
    Box::pin(consumer.run()).await.unwrap();
}

/// Retries what is parked, as an operator would.
pub async fn operate(url: String) {
    let pool: AnyPool = pool(&url);
    let retry = "UPDATE outbox_inbox_parked SET state = 'waiting', attempts = 0, crashes = 0, due_at = now() \
                 WHERE state = 'parked'";
    loop {
        tokio::time::sleep(Duration::from_millis(300)).await;
        drop(sqlx::query(retry).execute(&pool).await);
    }
}

/// Keeps the figures past a kill, as a row for each duplicate and each failure. It may miss some.
async fn record(pool: AnyPool, monitor: Monitor) {
    let mut recorded = [0, 0];
    loop {
        tokio::time::sleep(Duration::from_millis(25)).await;
        let stats = monitor.stats();
        let counts = [stats.duplicates, stats.failures];
        let tables = ["duplicates", "failures"].into_iter();
        for ((table, now), before) in tables.zip(counts).zip(recorded) {
            if now > before {
                let rows: Vec<_> = (before..now).map(|_| "(1)").collect();
                let insert = format!("INSERT INTO {table} VALUES {}", rows.join(","));
                drop(sqlx::raw_sql(AssertSqlSafe(insert)).execute(&pool).await);
            }
        }
        recorded = counts;
    }
}
