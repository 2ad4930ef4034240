//! The time from sending an event's insert, which commits by itself, to the sink's call.

use std::time::{Duration, Instant};

use outbox_relay::{Failure, Message, Mode, Outbox, Relay, Sink};
use outbox_testbed::Postgres;
use tokio::sync::mpsc;

use crate::report::Figure;
use crate::rig::{Database, payload, quantile, rounds};

struct Clock(mpsc::UnboundedSender<(usize, Instant)>);

impl Sink for Clock {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        self.0
            .send((message.key().parse().unwrap(), Instant::now()))
            .map_err(Failure::outage)
    }
}

/// Each event's milliseconds.
async fn delays(mode: Mode, events: usize, every: Duration) -> Vec<f64> {
    delays_on(&Database::migrated().await, mode, events, every).await
}

async fn delays_on(database: &Database, mode: Mode, events: usize, every: Duration) -> Vec<f64> {
    let (sender, mut arrivals) = mpsc::unbounded_channel();
    let outbox = Outbox::connect(&database.url).await.unwrap();
    let relay = Relay::new(outbox.clone(), Clock(sender)).mode(mode);
    let (monitor, relay) = (relay.monitor(), tokio::spawn(relay.run()));
    while monitor.stats().partitions == 0 || (mode == Mode::Cdc && !monitor.stats().reads_wal) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let (mut ticks, mut sent, payload) = (tokio::time::interval(every), Vec::new(), payload());
    let mut connection = database.pool.acquire().await.unwrap();
    for key in 0..events {
        ticks.tick().await;
        sent.push(Instant::now());
        let insert = "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) VALUES ('order', $1, 'Placed', 1, $2::json)";
        sqlx::query(insert)
            .bind(key.to_string())
            .bind(&payload)
            .execute(&mut *connection)
            .await
            .unwrap();
    }
    let mut delays = Vec::new();
    while delays.len() < events {
        let (key, at) = arrivals.recv().await.unwrap();
        delays.push((at - sent[key]).as_secs_f64() * 1000.0);
    }
    relay.abort();
    while outbox.remove_cdc().await.is_err() {}
    delays
}

/// Counts the requests in the server's own log. One request may hold several statements.
async fn idle_queries() -> f64 {
    let cluster = Postgres::start(&["log_statement=all"]);
    let outbox = Outbox::connect(&cluster.create_database()).await.unwrap();
    outbox.migrate().await.unwrap();
    let relay = tokio::spawn(Relay::new(outbox, Clock(mpsc::unbounded_channel().0)).run());
    let count_after = async |seconds| {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        cluster.server.log().matches("LOG:  statement").count() as f64
    };
    let (before, after) = (count_after(3).await, count_after(20).await);
    relay.abort();
    (after - before) / 20.0
}

pub async fn run() -> Vec<Figure> {
    let busy = async |side: usize| {
        quantile(
            delays(
                [Mode::Poll, Mode::Cdc][side],
                4000,
                Duration::from_millis(1),
            )
            .await,
            0.99,
        )
    };
    let [poll, cdc] = rounds(3, busy).await;
    let first = quantile(
        delays(Mode::Poll, 20, Duration::from_millis(613)).await,
        1.0,
    );
    vec![
        Figure::at_most(
            "Commit to sink at 1,000 events/s, p99, polling",
            poll,
            " ms",
            3.0,
        ),
        Figure::at_most(
            "Commit to sink at 1,000 events/s, p99, CDC",
            cdc,
            " ms",
            10.0,
        ),
        Figure::at_most(
            "Queries of an idle polling relay",
            idle_queries().await,
            "/s",
            10.0,
        ),
        Figure::at_most(
            "The first event after a pause, worst of 20",
            first,
            " ms",
            150.0,
        ),
    ]
}

/// Nothing can be vacuumed while the snapshot is open.
pub async fn beside_an_old_snapshot() -> Vec<Figure> {
    let database = Database::migrated().await;
    let mut report = database
        .pool
        .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ")
        .await
        .unwrap();
    sqlx::query("SELECT count(*) FROM outbox")
        .execute(&mut *report)
        .await
        .unwrap();
    let mut delays = delays_on(&database, Mode::Poll, 60_000, Duration::from_millis(1)).await;
    let size = "SELECT pg_total_relation_size('outbox') + pg_total_relation_size('outbox_queue')";
    let bytes: i64 = sqlx::query_scalar(size)
        .fetch_one(&database.pool)
        .await
        .unwrap();
    let last = quantile(delays.split_off(50_000), 0.99);
    let first = quantile(delays[..10_000].to_vec(), 0.99);
    vec![Figure::text(
        "A minute at 1,000 events/s beside an old snapshot",
        format!(
            "p99 {first:.1} ms in the first 10 s and {last:.1} ms in the last; the tables grow to {} MB",
            bytes / 1_000_000
        ),
    )]
}
