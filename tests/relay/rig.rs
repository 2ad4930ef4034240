//! A database, relays and a recording sink for each test.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use outbox_relay::{Failure, Message, Mode, Monitor, Outbox, Relay, Sink};
use outbox_testbed::{MySql, Postgres, Vendor};
use sqlx::any::{AnyPoolOptions, install_default_drivers};
use sqlx::{Any, AnyPool, AssertSqlSafe, Transaction};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

/// Defines each test for each of these setups.
macro_rules! suite {
    (@ [everywhere]) => {
        #[tokio::test(flavor = "multi_thread")]
        async fn sqlite() {
            test(crate::rig::Rig::sqlite().await).await;
        }

        crate::rig::suite!(@ [postgres]);
        crate::rig::suite!(@ [mysql]);
    };
    (@ [mysql]) => {
        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs MySQL: run `cargo xtask test`"]
        async fn on_mysql() {
            test(crate::rig::Rig::mysql(outbox_testbed::Vendor::MySql).await).await;
        }

        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs MariaDB: run `cargo xtask test`"]
        async fn on_mariadb() {
            test(crate::rig::Rig::mysql(outbox_testbed::Vendor::MariaDb).await).await;
        }
    };
    (@ [postgres]) => {
        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs PostgreSQL: run `cargo xtask test`"]
        async fn poll() {
            test(crate::rig::Rig::postgres(outbox_testbed::Postgres::shared()).await).await;
        }

        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs PostgreSQL: run `cargo xtask test`"]
        async fn cdc() {
            test(crate::rig::Rig::cdc(outbox_testbed::Postgres::shared()).await).await;
        }
    };
    ($setups:tt $(async fn $name:ident($rig:ident) $body:block)*) => {$(
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            async fn test($rig: crate::rig::Rig) $body

            crate::rig::suite!(@ $setups);
        }
    )*};
}
pub(crate) use suite;

pub const INSERT: &str = "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload)";

pub struct Rig {
    pub url: String,
    pub pool: AnyPool,
    pub outbox: Outbox,
    pub sink: Recorder,
    pub mode: Mode,
    _files: Option<tempfile::TempDir>,
}

impl Rig {
    pub async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let rig = Self::on(format!(
            "sqlite://{}/test.db?mode=rwc",
            folder.path().display()
        ))
        .await;
        rig.sql("PRAGMA journal_mode = WAL").await;
        Self {
            _files: Some(folder),
            ..rig
        }
    }

    pub async fn postgres(cluster: &Postgres) -> Self {
        Self::on(cluster.create_database()).await
    }

    pub async fn mysql(vendor: Vendor) -> Self {
        Self::on(MySql::shared(vendor).create_database()).await
    }

    pub async fn cdc(cluster: &Postgres) -> Self {
        Self::postgres(cluster).await.in_mode(Mode::Cdc)
    }

    pub fn in_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    pub async fn on(url: String) -> Self {
        install_default_drivers();
        let outbox = Outbox::connect(&url).await.unwrap();
        outbox.migrate().await.unwrap();
        let pool = AnyPoolOptions::new()
            .max_connections(12)
            .connect(&url)
            .await
            .unwrap();
        Self {
            url,
            pool,
            outbox,
            sink: Recorder::default(),
            mode: Mode::Poll,
            _files: None,
        }
    }

    pub fn is_sqlite(&self) -> bool {
        self.url.starts_with("sqlite")
    }

    pub fn is_postgres(&self) -> bool {
        self.url.starts_with("postgres")
    }

    pub fn is_mysql(&self) -> bool {
        self.url.starts_with("mysql")
    }

    /// Spells casts, times and backslashes as this database does.
    pub fn spell(&self, sql: impl Into<String>) -> AssertSqlSafe<String> {
        let sql = sql.into();
        AssertSqlSafe(if self.is_mysql() {
            sql.replace(" AS text)", " AS char)")
                .replace(":00Z'", ":00'")
                .replace('\\', "\\\\")
        } else {
            sql
        })
    }

    pub async fn sql(&self, sql: impl Into<String>) {
        sqlx::raw_sql(self.spell(sql))
            .execute(&self.pool)
            .await
            .unwrap();
    }

    /// Runs SQL in a transaction that stays open.
    pub async fn begin(&self, sql: impl Into<String>) -> Transaction<'static, Any> {
        let mut tx = self.pool.begin().await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql.into()))
            .execute(&mut *tx)
            .await
            .unwrap();
        tx
    }

    pub async fn count(&self, from: &str) -> i64 {
        sqlx::query_scalar(self.spell(format!("SELECT count(*) FROM {from}")))
            .fetch_one(&self.pool)
            .await
            .unwrap()
    }

    /// Commits one event whose payload is a number.
    pub async fn enqueue(&self, key: &str, number: u32) {
        self.sql(one(key, number)).await;
    }

    /// Commits the events 1 to `events` in one transaction. `key` is an expression of their number `n`.
    pub async fn enqueue_many(&self, aggregate: &str, key: &str, events: u32) {
        let json = if self.is_postgres() { "json" } else { "text" };
        let limit = if self.is_mysql() {
            "/*!80000 SET cte_max_recursion_depth = 1000000 */ /*M! SET max_recursive_iterations = 1000000 */;"
        } else {
            ""
        };
        self.sql(format!(
            "{limit} {INSERT} WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {events}) \
             SELECT '{aggregate}', CAST({key} AS text), 'Noted', 1, CAST(CAST(n AS text) AS {json}) FROM numbers"
        ))
        .await;
    }

    pub fn relay(&self) -> Relay {
        self.relay_on(self.outbox.clone())
    }

    pub fn relay_on(&self, outbox: impl Into<Outbox>) -> Relay {
        Relay::new(outbox, self.sink.clone()).mode(self.mode)
    }

    pub async fn start(&self) -> Running {
        self.run(self.relay()).await
    }

    /// Starts a relay, and waits until it has its place. The first in CDC mode must read the WAL, unless it has a
    /// backlog, or a test would pass by polling.
    pub async fn run(&self, relay: Relay) -> Running {
        let (started, idle) = (
            self.outbox.status().await.unwrap().relays.len(),
            self.count("outbox").await == 0,
        );
        let running = Running::spawn(relay);
        let Running { monitor, task, .. } = &running;
        let has_its_place = async || match self.mode {
            Mode::Cdc if started > 0 => {
                monitor.stats().partitions > 0
                    || self.count("outbox_relays WHERE standby").await > 0
            }
            Mode::Cdc if idle => monitor.stats().reads_wal,
            _ => monitor.stats().partitions > 0,
        };
        until("the relay has its place", async || {
            task.is_finished() || has_its_place().await
        })
        .await;
        running
    }

    pub async fn until_rows(&self, from: &str, rows: i64) {
        until(&format!("{from} has {rows} rows"), async || {
            self.count(from).await == rows
        })
        .await;
    }

    pub async fn until_empty(&self) {
        self.until_rows("outbox", 0).await;
    }
}

pub fn one(key: &str, number: u32) -> String {
    format!("{INSERT} VALUES ('order', '{key}', 'Noted', 1, '{number}');")
}

pub struct Running {
    pub monitor: Monitor,
    pub stop: oneshot::Sender<()>,
    pub task: JoinHandle<Result<(), outbox_relay::Error>>,
}

impl Running {
    pub fn spawn(relay: Relay) -> Self {
        let ((stop, stopped), monitor) = (oneshot::channel(), relay.monitor());
        Self {
            monitor,
            stop,
            task: tokio::spawn(relay.run_until(async { drop(stopped.await) })),
        }
    }

    pub async fn stop(self) {
        drop(self.stop);
        self.task.await.unwrap().unwrap();
    }
}

/// Polls for something that the relay does by itself. Panics after two minutes.
pub async fn until(what: &str, mut done: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !done().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Confirm,
    Outage,
    Reject,
    /// No answer until the rule changes.
    Hold,
}

type Rule = Arc<dyn Fn(&Message) -> Answer + Send + Sync>;

/// Records what it confirms. Its answers follow a rule that a test can change.
#[derive(Clone)]
pub struct Recorder {
    rule: watch::Sender<Rule>,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    confirmed: Vec<Message>,
    in_flight: HashMap<(String, String), u32>,
    overlaps: u32,
}

impl Default for Recorder {
    fn default() -> Self {
        Self {
            rule: watch::Sender::new(Arc::new(|_| Answer::Confirm)),
            log: Arc::default(),
        }
    }
}

impl Recorder {
    pub fn answer(&self, rule: impl Fn(&Message) -> Answer + Send + Sync + 'static) {
        self.rule.send_replace(Arc::new(rule));
    }

    pub fn answer_if(
        &self,
        answer: Answer,
        applies: impl Fn(&Message) -> bool + Send + Sync + 'static,
    ) {
        self.answer(move |message| {
            if applies(message) {
                answer
            } else {
                Answer::Confirm
            }
        });
    }

    pub fn recover(&self) {
        self.answer(|_| Answer::Confirm);
    }

    pub fn messages(&self) -> Vec<Message> {
        self.log.lock().unwrap().confirmed.clone()
    }

    /// The numbers confirmed for a key, with any duplicates.
    pub fn numbers(&self, key: &str) -> Vec<u32> {
        self.messages()
            .iter()
            .filter(|message| message.key() == key)
            .map(number)
            .collect()
    }

    pub fn in_flight(&self) -> u32 {
        self.log.lock().unwrap().in_flight.values().sum()
    }

    /// How often a key had two calls under way.
    pub fn overlaps(&self) -> u32 {
        self.log.lock().unwrap().overlaps
    }

    pub async fn until(&self, key: &str, numbers: &[u32]) {
        until(&format!("{key} has {numbers:?}"), async || {
            self.numbers(key).len() >= numbers.len()
        })
        .await;
        assert_eq!(self.numbers(key), numbers);
    }

    /// Asserts that so many events came, and that each key's first deliveries have rising numbers.
    pub fn assert_in_order(&self, events: usize) {
        let (mut ids, mut last) = (HashSet::new(), HashMap::new());
        for message in self
            .messages()
            .iter()
            .filter(|message| ids.insert(message.id()))
        {
            let before = last.insert(
                (message.aggregate().to_owned(), message.key().to_owned()),
                number(message),
            );
            assert!(
                before < Some(number(message)),
                "{} came after {before:?} on {}",
                number(message),
                message.key()
            );
        }
        assert_eq!(ids.len(), events);
    }
}

pub fn number(message: &Message) -> u32 {
    serde_json::from_slice(message.payload()).unwrap_or(0)
}

impl Sink for Recorder {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let lane = (message.aggregate().to_owned(), message.key().to_owned());
        {
            let mut log = self.log.lock().unwrap();
            let calls = log.in_flight.entry(lane.clone()).or_default();
            *calls += 1;
            log.overlaps += u32::from(*calls > 1);
        }
        tokio::task::yield_now().await;
        let mut answer = Answer::Hold;
        let has_answer = |rule: &Rule| {
            answer = rule(message);
            answer != Answer::Hold
        };
        drop(self.rule.subscribe().wait_for(has_answer).await);
        let mut log = self.log.lock().unwrap();
        *log.in_flight.get_mut(&lane).unwrap() -= 1;
        match answer {
            Answer::Confirm => log.confirmed.push(message.clone()),
            Answer::Reject => return Err(Failure::rejection("too\0large'; --\u{1b}[2J")),
            Answer::Outage | Answer::Hold => return Err(Failure::outage("down\0")),
        }
        Ok(())
    }
}
