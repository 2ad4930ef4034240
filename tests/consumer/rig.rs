//! A handler that each test scripts, and that records its effects in order.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use outbox_consumer::{BoxError, Consumer, Handler, Outcome, Permanent, Received, Source, testing};
use outbox_runtime::{Events, OutboxEvent, OwnedEnvelope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Database, MySqlConnection, PgConnection, Pool, SqliteConnection};
use tokio::sync::watch;

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "account")]
pub struct NotedV1 {
    #[outbox(key)]
    pub key: String,
    pub n: i64,
}

pub trait Numbered: Events + Send + 'static {
    fn n(&self) -> i64;
}

impl Numbered for NotedV1 {
    fn n(&self) -> i64 {
        self.n
    }
}

pub fn noted(key: &str, n: i64) -> OwnedEnvelope {
    testing::envelope(&NotedV1 {
        key: key.to_owned(),
        n,
    })
    .unwrap()
}

/// What the handler does after it has written its effect.
#[derive(Clone)]
pub enum Act {
    Fail(String),
    FailForGood,
    Panic,
    /// It fails after the statement.
    RunAndFail(&'static str),
    Abort,
    /// Until it is true.
    Wait(watch::Receiver<bool>),
    Run(&'static str),
    /// It ignores the statement's error.
    Swallow(&'static str),
    /// It gives the statement's error inside another.
    Wrap(&'static str),
    /// It ignores that a savepoint cannot begin, after which sqlx rolls all back.
    FailSavepoint,
}

/// What to do on which key and number. Clones share it.
#[derive(Clone, Default)]
pub struct Script(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    acts: Vec<(String, i64, Act)>,
    calls: Vec<(String, i64)>,
}

impl Script {
    pub fn on(&self, key: &str, n: i64, act: Act) {
        self.0.lock().unwrap().acts.push((key.to_owned(), n, act));
    }

    pub fn fail(&self, key: &str, n: i64) {
        self.on(key, n, Act::Fail("it is broken".to_owned()));
    }

    pub fn fix(&self, key: &str, n: i64) {
        self.0
            .lock()
            .unwrap()
            .acts
            .retain(|act| (&*act.0, act.1) != (key, n));
    }

    pub fn calls(&self, key: &str, n: i64) -> usize {
        self.0
            .lock()
            .unwrap()
            .calls
            .iter()
            .filter(|call| (&*call.0, call.1) == (key, n))
            .count()
    }

    fn call(&self, key: &str, n: i64) -> Option<Act> {
        let mut state = self.0.lock().unwrap();
        state.calls.push((key.to_owned(), n));
        state
            .acts
            .iter()
            .find(|act| (&*act.0, act.1) == (key, n))
            .map(|act| act.2.clone())
    }
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Wrapped(sqlx::Error);

pub struct Ledger<C, E = NotedV1>(pub Script, pub PhantomData<fn(C, E)>);

macro_rules! handlers {
    ($($connection:ty: $effect:expr),*) => {$(
        impl<E: Numbered> Handler for Ledger<$connection, E> {
            const NAME: &'static str = "ledger";
            type Connection = $connection;
            type Event = E;

            async fn handle(&self, db: &mut $connection, received: Received<E>) -> Result<(), BoxError> {
                let (key, n) = (received.key, received.event.n());
                sqlx::query($effect).bind(&key).bind(n).bind(&key).execute(&mut *db).await?;
                match self.0.call(&key, n) {
                    None => {}
                    Some(Act::Fail(text)) => return Err(text.into()),
                    Some(Act::FailForGood) => return Err(Permanent("it is broken").into()),
                    Some(Act::RunAndFail(sql)) => {
                        sqlx::Executor::execute(db, sql).await?;
                        return Err("it is broken".into());
                    }
                    Some(Act::Panic) => panic!("it is broken"),
                    Some(Act::Abort) => std::process::exit(70),
                    Some(Act::Wait(mut until)) => drop(until.wait_for(|is_time| *is_time).await),
                    Some(Act::Run(sql)) => sqlx::Executor::execute(db, sql).await.map(drop)?,
                    Some(Act::Wrap(sql)) => sqlx::Executor::execute(db, sql).await.map(drop).map_err(Wrapped)?,
                    Some(Act::FailSavepoint) => {
                        drop(sqlx::Executor::execute(&mut *db, "wrong").await);
                        drop(sqlx::Connection::begin(db).await);
                    }
                    Some(Act::Swallow(sql)) => drop(sqlx::Executor::execute(db, sql).await),
                }
                Ok(())
            }
        }
    )*};
}
const EFFECT: &str = "INSERT INTO effects SELECT $1, $2, count(*) FROM effects WHERE account = $3";
handlers!(
    PgConnection: EFFECT,
    SqliteConnection: EFFECT,
    MySqlConnection: "INSERT INTO effects SELECT ?, ?, count(*) FROM effects WHERE account = ?"
);

pub struct Rig<D: Database> {
    pub pool: Pool<D>,
    pub script: Script,
}

pub const EFFECTS: &str = "CREATE TABLE effects (account text, n bigint, place bigint)";

macro_rules! rigs {
    ($($database:ty: $connection:ty, $parameter:literal);*) => {$(
        #[allow(dead_code, reason = "some tests are for one database")]
        impl Rig<$database> {
            pub async fn install(&self) {
                outbox_runtime::migrate(&self.pool).await.unwrap();
                self.sql(EFFECTS).await;
            }

            /// It gives an event two attempts.
            pub fn consumer_of<E: Numbered>(&self) -> Consumer<Ledger<$connection, E>> {
                let pause = Duration::from_millis(5);
                self.default_consumer().max_attempts(2).backoff(pause, pause)
            }

            pub fn default_consumer<E: Numbered>(&self) -> Consumer<Ledger<$connection, E>> {
                Consumer::new(self.pool.clone(), Source::none(), Ledger(self.script.clone(), PhantomData))
            }

            pub fn consumer(&self) -> Consumer<Ledger<$connection>> {
                self.consumer_of()
            }

            pub async fn sql(&self, sql: &str) {
                sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.pool).await.unwrap();
            }

            pub async fn count(&self, from: &str) -> i64 {
                let count = AssertSqlSafe(format!("SELECT count(*) FROM {from}"));
                sqlx::query_scalar(count).fetch_one(&self.pool).await.unwrap()
            }

            pub async fn until_rows(&self, from: &str, rows: i64) {
                until(&format!("{from} has {rows} rows"), async || self.count(from).await == rows).await;
            }

            pub async fn effects(&self, key: &str) -> Vec<i64> {
                let effects = sqlx::query_scalar(concat!("SELECT n FROM effects WHERE account = ", $parameter, " ORDER BY place"));
                effects.bind(key).fetch_all(&self.pool).await.unwrap()
            }

            /// Waits until so many events are parked for an operator, and gives their errors.
            pub async fn parked(&self, events: i64) -> Vec<String> {
                self.until_rows("outbox_inbox_parked WHERE state = 'parked'", events).await;
                let errors = sqlx::query_scalar("SELECT error FROM outbox_inbox_parked WHERE state = 'parked' ORDER BY seq");
                let errors: Vec<Vec<u8>> = errors.fetch_all(&self.pool).await.unwrap();
                errors.into_iter().map(|error| String::from_utf8(error).unwrap()).collect()
            }

            /// As `outbox inbox retry --all`.
            pub async fn retry(&self) {
                self.sql("UPDATE outbox_inbox_parked SET state = 'waiting', attempts = 0, crashes = 0, due_at = parked_at \
                          WHERE state = 'parked'").await;
            }

            pub async fn until_drained(&self) {
                self.until_rows("outbox_inbox_parked", 0).await;
            }
        }
    )*};
}
rigs!(sqlx::Postgres: PgConnection, "$1"; sqlx::Sqlite: SqliteConnection, "$1"; sqlx::MySql: MySqlConnection, "?");

/// A migrated database with a table for the effects.
macro_rules! rig {
    ($pool:expr) => {{
        let rig = crate::rig::Rig {
            pool: $pool,
            script: crate::rig::Script::default(),
        };
        rig.install().await;
        rig
    }};
}
pub(crate) use rig;

pub async fn deliver<H: Handler>(consumer: &Consumer<H>, event: &OwnedEnvelope) -> Outcome {
    consumer.deliver(&event.as_envelope()).await.unwrap()
}

/// A consumer stores its first events before it handles them. After this it no longer does.
pub async fn warm_up<H: Handler>(consumer: &Consumer<H>) {
    for n in 0..100 {
        assert_eq!(deliver(consumer, &noted("warm", n)).await, Outcome::Handled);
    }
}

/// Polls for something that another task will do. Panics after a minute.
pub async fn until(what: &str, mut done: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !done().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
