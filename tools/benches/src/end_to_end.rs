//! From a writer's commit, through a relay and a broker, to the commit of a consumer's handler.

use std::time::{Duration, Instant};

use outbox_consumer::{Consumer, Monitor, Source};
use outbox_relay::{Destination, Relay};
use outbox_testbed::Postgres;
use sqlx::PgPool;
use tokio::task::JoinSet;

use crate::consume::{INVOICES, Invoicing};
use crate::report::Figure;
use crate::rig::{Database, payload, until};
use crate::servers::Broker;

const WRITE: &str = "WITH placed AS (INSERT INTO orders SELECT generate_series($1, $2)::text RETURNING id) \
                     INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) \
                     SELECT 'order', id, 'Placed', 1, replace($3, 'order-123456', id)::json FROM placed";
/// The server's own times of the two commits.
const DELAYS: &str = "SELECT percentile_cont(ARRAY[0.5, 0.99]) WITHIN GROUP (ORDER BY 1000 * extract(epoch FROM \
                      pg_xact_commit_timestamp(i.xmin) - pg_xact_commit_timestamp(o.xmin))) \
                      FROM orders o JOIN invoices i ON i.order_id = o.id";

struct Pipeline {
    database: Database,
    consumer: Monitor,
    written: i64,
    tasks: JoinSet<()>,
    _cluster: Postgres,
}

impl Pipeline {
    async fn start(broker: &Broker, fsync: &str, batch_size: usize) -> Self {
        let cluster = Postgres::start(&[
            "shared_buffers=1GB",
            "max_wal_size=8GB",
            "track_commit_timestamp=on",
            fsync,
        ]);
        let database = Database::on(&cluster).await;
        outbox_runtime::migrate(&database.pool).await.unwrap();
        database
            .sql([INVOICES, "CREATE TABLE orders (id text)"].concat())
            .await;
        let pool = PgPool::connect(&database.url).await.unwrap();
        let relay = Relay::new(pool.clone(), Destination::parse(&broker.url).unwrap());
        let consumer = Consumer::new(
            pool,
            Source::parse(&broker.url).unwrap(),
            Invoicing::default(),
        )
        .batch_size(batch_size);
        let (monitor, mut tasks) = (consumer.monitor(), JoinSet::new());
        tasks.spawn(async { consumer.run().await.unwrap() });
        until(|| monitor.is_ready()).await;
        tasks.spawn(async { relay.run().await.unwrap() });
        let mut pipeline = Self {
            database,
            consumer: monitor,
            written: 0,
            tasks,
            _cluster: cluster,
        };
        // Whatever is slow the first time is not measured.
        pipeline.write(1000, 1, 3, u64::MAX).await;
        pipeline
    }

    /// Writes so many events a second, `batch` to a transaction, and waits for their handlers. Says whether the
    /// handlers were never `most_behind` events behind that pace.
    async fn write(&mut self, rate: u32, batch: u32, seconds: u32, most_behind: u64) -> bool {
        self.database.sql("TRUNCATE orders, invoices").await;
        let mut ticks = tokio::time::interval(Duration::from_secs(batch.into()) / rate);
        let (started, before, payload) = (Instant::now(), self.written as u64, payload());
        let (mut writes, mut holds) = (JoinSet::new(), true);
        for _ in 0..rate * seconds / batch {
            ticks.tick().await;
            let write = sqlx::query(WRITE)
                .bind(self.written + 1)
                .bind(self.written + i64::from(batch));
            let (write, pool) = (write.bind(payload.clone()), self.database.pool.clone());
            writes.spawn(async move { write.execute(&pool).await.unwrap() });
            self.written += i64::from(batch);
            let due = before + (started.elapsed().as_secs_f64() * f64::from(rate)) as u64;
            holds = due.saturating_sub(self.consumer.stats().handled) < most_behind;
            if !holds {
                break;
            }
        }
        writes.join_all().await;
        until(|| self.consumer.stats().handled >= self.written as u64).await;
        holds
    }

    async fn delays(&mut self) -> String {
        self.write(1000, 1, 10, u64::MAX).await;
        let delays: Vec<f64> = sqlx::query_scalar(DELAYS)
            .fetch_one(&self.database.pool)
            .await
            .unwrap();
        format!("p50 {:.0} ms, p99 {:.0} ms", delays[0], delays[1])
    }

    /// It starts at the rate at which a burst gets through, and goes down by a tenth until a minute holds.
    async fn highest_rate(&mut self) -> f64 {
        const BURST: u32 = 40_000;
        let started = Instant::now();
        self.write(BURST, 100, 1, u64::MAX).await;
        let mut rate = (f64::from(BURST) / started.elapsed().as_secs_f64()) as u32;
        while !self.write(rate, 100, 60, rate.into()).await {
            rate -= rate / 10;
        }
        rate.into()
    }
}

/// With every setting at its default.
pub async fn delays() -> Vec<Figure> {
    let mut figures = Vec::new();
    for number in Broker::ALL {
        let broker = Broker::start(number).await;
        let mut pipeline = Pipeline::start(&broker, "fsync=off", 1).await;
        let what = format!(
            "Commit to the handler's commit through {}, at 1,000 events/s",
            broker.name
        );
        figures.push(Figure::text(&what, pipeline.delays().await));
        pipeline.tasks.shutdown().await;
    }
    figures
}

pub async fn run() -> Vec<Figure> {
    let mut figures = Vec::new();
    for (number, fsync) in Broker::ALL
        .map(|number| (number, "off"))
        .into_iter()
        .chain([(0, "on")])
    {
        let broker = Broker::start(number).await;
        let mut pipeline = Pipeline::start(&broker, &format!("fsync={fsync}"), 100).await;
        let what = format!(
            "The rate that holds for a minute through {}, with `batch_size(100)` and `fsync` {fsync}",
            broker.name
        );
        figures.push(Figure::rate(&what, pipeline.highest_rate().await));
        pipeline.tasks.shutdown().await;
    }
    figures
}
