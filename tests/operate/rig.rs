//! A database for each test, and the processes that work on it.

use std::fs::{self, File};
use std::process::{Child, Command, Output, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use outbox_testbed::{AWS_ENVIRONMENT, MySql, Postgres, Vendor, run};
use sqlx::{AnyPool, AssertSqlSafe};

/// Defines a module for each function, with a test for each database. The three paths make its argument from the rig.
macro_rules! on_each_database {
    ($($test:ident),+ $(,)?) => {
        $(crate::rig::on_each_database!($test: std::future::ready, std::future::ready, std::future::ready);)+
    };
    ($test:ident: $sqlite:path, $postgres:path, $mysql:path) => {
        mod $test {
            use outbox_testbed::Vendor;

            use crate::rig::Rig;

            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                super::$test($sqlite(Rig::sqlite().await).await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL: run `cargo xtask test`"]
            async fn postgres() {
                super::$test($postgres(Rig::postgres().await).await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs MySQL: run `cargo xtask test`"]
            async fn mysql() {
                super::$test($mysql(Rig::mysql(Vendor::MySql).await).await).await;
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs MariaDB: run `cargo xtask test`"]
            async fn mariadb() {
                super::$test($mysql(Rig::mysql(Vendor::MariaDb).await).await).await;
            }
        }
    };
}
pub(crate) use on_each_database;

pub struct Rig {
    pub url: String,
    pub pool: AnyPool,
    pub files: tempfile::TempDir,
}

impl Rig {
    pub async fn postgres() -> Self {
        Self::on(
            Postgres::shared().create_database(),
            tempfile::tempdir().unwrap(),
        )
        .await
    }

    pub async fn mysql(vendor: Vendor) -> Self {
        let url = MySql::shared(vendor).create_database();
        Self::on(url, tempfile::tempdir().unwrap()).await
    }

    pub async fn sqlite() -> Self {
        let files = tempfile::tempdir().unwrap();
        Self::on(
            format!("sqlite://{}/test.db", files.path().display()),
            files,
        )
        .await
    }

    pub async fn on(url: String, files: tempfile::TempDir) -> Self {
        sqlx::any::install_default_drivers();
        #[allow(deprecated, reason = "it is the relay's provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        run(outbox(&url).arg("migrate"));
        // A server's certificate may be one that only the relay's own client takes.
        let is_bare = url.starts_with("postgres") && !url.contains('?');
        let in_the_clear = url.clone() + if is_bare { "?sslmode=disable" } else { "" };
        Self {
            pool: AnyPool::connect(&in_the_clear).await.unwrap(),
            url,
            files,
        }
    }

    pub fn is_mysql(&self) -> bool {
        self.url.starts_with("mysql")
    }

    /// Leaves the database as it was before `migrate`.
    pub async fn emptied(self) -> Self {
        let url = match self.url.rsplit_once('/') {
            Some((server, name)) if !self.url.starts_with("sqlite") => {
                self.sql(format!("CREATE DATABASE {name}_empty")).await;
                format!("{server}/{name}_empty")
            }
            _ => format!("{}.empty?mode=rwc", self.url),
        };
        let pool = AnyPool::connect(&url).await.unwrap();
        Self { url, pool, ..self }
    }

    pub async fn sql(&self, sql: impl Into<String>) {
        let mut sql = sql.into();
        if self.is_mysql() {
            // Its times have no zone.
            sql = sql.replace("0Z'", "0'");
        }
        sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&self.pool)
            .await
            .unwrap();
    }

    pub async fn count(&self, from: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM {from}")))
            .fetch_one(&self.pool)
            .await
            .unwrap()
    }

    pub async fn until_rows(&self, from: &str, rows: i64) {
        until(&format!("{from} has {rows} rows"), async || {
            self.count(from).await == rows
        })
        .await;
    }

    /// Commits events in one transaction, each as a key and a payload.
    pub async fn enqueue(
        &self,
        aggregate: &str,
        events: impl IntoIterator<Item = (impl ToString, impl ToString)>,
    ) {
        let values = events.into_iter().map(|(key, payload)| {
            format!(
                "('{aggregate}', '{}', 'Noted', 1, '{}')",
                key.to_string(),
                payload.to_string()
            )
        });
        let values = values.collect::<Vec<_>>().join(",");
        self.sql(format!("INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) VALUES {values}"))
            .await;
    }

    pub fn outbox(&self, arguments: &[&str]) -> Output {
        outbox(&self.url).args(arguments).output().unwrap()
    }

    /// What a command that must succeed prints.
    pub fn say(&self, arguments: &[&str]) -> String {
        run(outbox(&self.url).args(arguments))
    }

    pub fn status(&self) -> serde_json::Value {
        serde_json::from_str(&self.say(&["status", "--format", "json"])).unwrap()
    }

    pub fn relay(&self, to: &str, arguments: &[&str]) -> Process {
        Process::spawn(
            outbox(&self.url)
                .args(["relay", "--to", to])
                .args(arguments),
        )
    }
}

pub fn outbox(database: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_outbox"));
    command
        .env("DATABASE_URL", database)
        .env("NO_PROXY", "*")
        .envs(AWS_ENVIRONMENT)
        .stdin(Stdio::null());
    // Set OUTBOX_MODE=cdc to run the tests on PostgreSQL in that mode.
    if !database.starts_with("postgres") {
        command.env_remove("OUTBOX_MODE");
    }
    command
}

/// A process has one.
pub fn recorder() -> &'static PrometheusHandle {
    static RECORDER: OnceLock<PrometheusHandle> = OnceLock::new();
    RECORDER.get_or_init(|| PrometheusBuilder::new().install_recorder().unwrap())
}

/// A child that is killed when it is dropped.
pub struct Process {
    pub child: Child,
    files: tempfile::TempDir,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let files = tempfile::tempdir().unwrap();
        let file = |name| File::create(files.path().join(name)).unwrap();
        Self {
            child: command
                .envs(AWS_ENVIRONMENT)
                .stdout(file("out"))
                .stderr(file("log"))
                .spawn()
                .unwrap(),
            files,
        }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.files.path().join("out")).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.files.path().join("log")).unwrap()
    }

    /// Each event that it has printed.
    pub fn events(&self) -> Vec<serde_json::Value> {
        let output = self.output();
        let lines = output
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        lines
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub async fn until_printed(&self, events: usize) {
        until(&format!("it prints {events} events"), async || {
            self.events().len() >= events
        })
        .await;
    }

    pub async fn until_logged(&self, text: &str) {
        until(&format!("it logs {text:?}"), async || {
            self.log().contains(text)
        })
        .await;
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args([
            "-c",
            r#"kill "-$0" "$1""#,
            name,
            &self.child.id().to_string(),
        ]));
    }

    pub async fn succeeds(&mut self) {
        until("it exits", async || {
            self.child.try_wait().unwrap().is_some()
        })
        .await;
        let status = self.child.wait().unwrap();
        assert!(status.success(), "{status}");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("A process logged:\n{}", self.log());
        }
    }
}

/// Tries until it succeeds, as after an election. Panics after two minutes.
pub async fn eventually<T>(
    what: &str,
    mut attempt: impl AsyncFnMut() -> Result<T, async_nats::Error>,
) -> T {
    let mut outcome = None;
    let succeeds = async || {
        outcome = attempt()
            .await
            .inspect_err(|error| eprintln!("not yet: {error}"))
            .ok();
        outcome.is_some()
    };
    until(what, succeeds).await;
    outcome.unwrap()
}

/// The status and the body that a relay's `--metrics` address answers with.
pub async fn get(address: &str, path: &str) -> reqwest::Result<(u16, String)> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()?;
    let response = client
        .get(format!("http://{address}/{path}"))
        .send()
        .await?;
    Ok((response.status().as_u16(), response.text().await?))
}

/// Polls for something that another process will do. Panics after two minutes.
pub async fn until(what: &str, mut done: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !done().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
