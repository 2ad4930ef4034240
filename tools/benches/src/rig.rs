//! The event, the databases and the rounds that every part uses.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Instant;

use outbox_runtime::OutboxEvent;
use outbox_testbed::Postgres;
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, PgPool};

/// About 250 bytes as JSON.
#[derive(
    Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent,
)]
#[outbox(aggregate = "order")]
pub struct Placed {
    #[outbox(key)]
    pub order_id: String,
    pub customer_id: String,
    pub cents: u64,
    pub currency: String,
    pub items: Vec<String>,
    pub note: String,
}

pub fn placed(order: impl ToString) -> Placed {
    Placed {
        order_id: order.to_string(),
        customer_id: "0193e6a2-7b1c-7000-8000-000000000001".into(),
        cents: 4200,
        currency: "EUR".into(),
        items: vec![
            "sku-000123".into(),
            "sku-004567".into(),
            "sku-089012".into(),
        ],
        note: "Leave the parcel with the concierge if nobody answers the door.".into(),
    }
}

pub fn payload() -> String {
    serde_json::to_string(&placed("order-123456")).unwrap()
}

pub fn cluster() -> &'static Postgres {
    static CLUSTER: OnceLock<Postgres> = OnceLock::new();
    CLUSTER.get_or_init(|| Postgres::start(&["shared_buffers=1GB", "max_wal_size=8GB"]))
}

pub fn peer_file(package: &str, file: &str) -> String {
    let mut metadata = Command::new(env!("CARGO"));
    metadata
        .args(["metadata", "--format-version=1"])
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    let metadata: serde_json::Value =
        serde_json::from_str(&outbox_testbed::run(&mut metadata)).unwrap();
    let package = metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["name"] == package)
        .unwrap();
    std::fs::read_to_string(
        PathBuf::from(package["manifest_path"].as_str().unwrap()).with_file_name(file),
    )
    .unwrap()
}

pub struct Database {
    pub url: String,
    pub pool: PgPool,
}

impl Database {
    pub async fn empty() -> Self {
        Self::on(cluster()).await
    }

    pub async fn on(cluster: &Postgres) -> Self {
        let url = cluster.create_database();
        Self {
            pool: PgPoolOptions::new()
                .max_connections(16)
                .connect(&url)
                .await
                .unwrap(),
            url,
        }
    }

    pub async fn migrated() -> Self {
        let database = Self::empty().await;
        outbox_runtime::migrate(&database.pool).await.unwrap();
        database
    }

    /// A pool for the peers that use sqlx 0.8.
    pub async fn older_pool(&self) -> sqlx08::PgPool {
        sqlx08::postgres::PgPoolOptions::new()
            .max_connections(20)
            .connect(&self.url)
            .await
            .unwrap()
    }

    pub async fn sql(&self, sql: impl Into<String>) {
        sqlx::raw_sql(AssertSqlSafe(sql.into()))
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

    /// Runs SQL files from a peer's own package.
    pub async fn install(&self, package: &str, files: &[&str]) {
        for file in files {
            self.sql(peer_file(package, file)).await;
        }
    }

    /// Commits events whose key is an expression of their number `n`.
    pub async fn fill(&self, events: u32, key: &str) {
        for first in (0..events).step_by(300_000) {
            self.sql(format!(
                "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) \
                 SELECT 'order', ({key})::text, 'Placed', 1, '{}' FROM generate_series({first}, {}) AS n",
                payload(),
                events.min(first + 300_000) - 1
            ))
            .await;
        }
    }

    /// As [`drain`], and checks that nothing is left.
    pub async fn drain(&self, to: &str, mode: &str) -> (f64, f64) {
        let figures = drain(&self.url, to, mode).await;
        assert_eq!(self.count("outbox_queue").await, 0);
        figures
    }

    /// Empties the outbox's files, so that no vacuum runs during the next round.
    pub async fn reset(&self) {
        self.sql("TRUNCATE outbox, outbox_queue, outbox_parked; CHECKPOINT")
            .await;
    }
}

/// Gives the seconds from the start of a relay's process to its end, and its peak memory in MB.
pub async fn drain(url: &str, to: &str, mode: &str) -> (f64, f64) {
    let mut relay = tokio::process::Command::new(std::env::current_exe().unwrap());
    relay
        .args(["relay", url, to, mode])
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let started = Instant::now();
    let output = relay.spawn().unwrap().wait_with_output().await.unwrap();
    let seconds = started.elapsed().as_secs_f64();
    let memory = String::from_utf8(output.stderr).unwrap();
    (
        seconds,
        memory.trim().parse::<f64>().expect(&memory) / 1000.0,
    )
}

/// A process's peak memory, in kilobytes.
pub fn peak_memory(process: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    line.unwrap().replace("kB", "").trim().parse().unwrap()
}

/// Looks every 2 ms.
pub async fn until(done: impl Fn() -> bool) {
    while !done() {
        tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    }
}

/// Measures each of `N` sides in turn, so many times, and gives their medians.
pub async fn rounds<const N: usize>(
    rounds: usize,
    mut measure: impl AsyncFnMut(usize) -> f64,
) -> [f64; N] {
    let mut figures = [(); N].map(|()| Vec::new());
    for round in 0..rounds {
        for side in (0..N).map(|turn| (turn + round) % N) {
            figures[side].push(measure(side).await);
        }
    }
    figures.map(|figures| quantile(figures, 0.5))
}

pub fn quantile(mut figures: Vec<f64>, part: f64) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[((figures.len() - 1) as f64 * part).round() as usize]
}
