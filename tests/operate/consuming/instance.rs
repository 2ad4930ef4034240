//! A consumer in a process of its own. Files in a folder tell its handler what to do with each event.

use std::fs::{self, File};
use std::io::Write;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::time::Duration;

use outbox_consumer::{BoxError, Consumer, Handler, Monitor, Pool, Received, Source};
use outbox_runtime::{EventSet, OutboxEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgPoolOptions;
use sqlx::{PgConnection, SqliteConnection, SqlitePool};
use tokio::signal::unix::{SignalKind, signal};

/// The variable that makes a test's process an instance. It holds a [`Setup`].
pub const SETUP: &str = "OUTBOX_TEST_INSTANCE";
pub const NAME: &str = "recorder";

#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub database: String,
    pub source: String,
    pub folder: PathBuf,
    pub knows_v2: bool,
    pub timeout: Duration,
    pub grace: Duration,
    pub max_parked: u64,
}

/// The figures that an instance prints whenever they change.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub is_live: bool,
    pub is_ready: bool,
    pub is_standby: bool,
    pub duplicates: u64,
    pub skipped: u64,
    pub failures: u64,
    pub error: String,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order")]
struct NotedV1 {
    #[outbox(key)]
    key: String,
    n: i32,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = NotedV1)]
struct NotedV2 {
    #[outbox(key)]
    key: String,
    n: i32,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "payment")]
struct PaidV1 {
    #[outbox(key)]
    key: String,
    n: i32,
}

#[derive(EventSet)]
enum Old {
    Noted(NotedV1),
    Paid(PaidV1),
}

impl From<NotedV1> for NotedV2 {
    fn from(NotedV1 { key, n }: NotedV1) -> Self {
        Self { key, n }
    }
}

#[derive(EventSet)]
enum New {
    Noted(NotedV2),
    Paid(PaidV1),
}

struct Recorder<C, E>(PathBuf, PhantomData<fn(C, E)>);

macro_rules! recorders {
    ($($connection:ty, $set:ident, $noted:ident;)*) => {$(
        impl Handler for Recorder<$connection, $set> {
            const NAME: &'static str = NAME;
            type Connection = $connection;
            type Event = $set;

            async fn handle(&self, db: &mut $connection, received: Received<$set>) -> Result<(), BoxError> {
                let ($set::Noted($noted { key, n }) | $set::Paid(PaidV1 { key, n })) = received.event;
                sqlx::query("INSERT INTO effects (key, n) VALUES ($1, $2)").bind(&key).bind(n).execute(db).await?;
                self.obey(&key, n).await
            }
        }
    )*};
}

recorders! {
    PgConnection, Old, NotedV1;
    PgConnection, New, NotedV2;
    SqliteConnection, Old, NotedV1;
}

impl<C, E> Recorder<C, E> {
    async fn obey(&self, key: &str, n: i32) -> Result<(), BoxError> {
        let file = |order: &str| self.0.join(format!("{order} {key} {n}"));
        if file("hold").exists() {
            let mut holders = File::options()
                .create(true)
                .append(true)
                .open(file("holders"))?;
            holders.write_all(format!("{}\n", std::process::id()).as_bytes())?;
        }
        while file("hold").exists() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        if file("crash").exists() {
            std::process::exit(9);
        }
        if fs::exists(file("fail"))? {
            return Err("it was told to fail".into());
        }
        Ok(())
    }
}

pub async fn run(setup: &str) {
    let setup: Setup = serde_json::from_str(setup).unwrap();
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .init();
    let outcome = if setup.database.starts_with("sqlite") {
        let pool = SqlitePool::connect(&setup.database).await.unwrap();
        consume::<_, Old>(pool, &setup).await
    } else {
        let pool = PgPoolOptions::new().max_connections(5);
        let pool = pool.connect_lazy(&setup.database).unwrap();
        if setup.knows_v2 {
            consume::<_, New>(pool, &setup).await
        } else {
            consume::<_, Old>(pool, &setup).await
        }
    };
    if let Err(error) = outcome {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

async fn consume<P: Pool, E>(pool: P, setup: &Setup) -> Result<(), outbox_consumer::Error>
where
    Recorder<P::Connection, E>: Handler<Connection = P::Connection>,
{
    let mut terminated = signal(SignalKind::terminate()).unwrap();
    let handler = Recorder::<P::Connection, E>(setup.folder.clone(), PhantomData);
    let consumer = Consumer::new(pool, Source::parse(&setup.source)?, handler)
        .timeout(setup.timeout)
        .grace(setup.grace)
        .max_parked(setup.max_parked)
        .max_attempts(2)
        .backoff(Duration::from_millis(20), Duration::from_millis(20))
        .lease(Duration::from_secs(2));
    tokio::spawn(report(consumer.monitor()));
    let shutdown = async {
        terminated.recv().await;
        eprintln!("it was told to stop");
    };
    Box::pin(consumer.run_until(shutdown)).await
}

async fn report(monitor: Monitor) {
    let mut last = Report::default();
    loop {
        let stats = monitor.stats();
        let report = Report {
            is_live: monitor.is_live(),
            is_ready: monitor.is_ready(),
            is_standby: stats.is_standby,
            duplicates: stats.duplicates,
            skipped: stats.skipped,
            failures: stats.failures,
            error: stats.error().unwrap_or_default().to_owned(),
        };
        if report != last {
            println!("\n{}", serde_json::to_string(&report).unwrap());
            last = report;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
