//! One, two and four relays, and as many consumers: when they wait for another service, and when they do not.

use std::time::{Duration, Instant};

use outbox_consumer::{Consumer, Source};
use outbox_relay::{Destination, Failure, Message, Relay, Sink};
use sqlx::PgPool;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::consume::{INVOICES, Invoicing, publish};
use crate::report::{Figure, round};
use crate::rig::{Database, rounds, until};
use crate::servers::Broker;

const FLEETS: [usize; 3] = [1, 2, 4];

struct Waiting(Duration);

impl Sink for Waiting {
    async fn publish(&self, _: &Message) -> Result<(), Failure> {
        if !self.0.is_zero() {
            tokio::time::sleep(self.0).await;
        }
        Ok(())
    }
}

async fn relays(fleet: usize, wait: Duration, events: u32) -> f64 {
    let (database, mut tasks, mut monitors) =
        (Database::migrated().await, JoinSet::new(), Vec::new());
    for _ in 0..fleet {
        let relay = Relay::new(database.pool.clone(), Waiting(wait));
        monitors.push(relay.monitor());
        tasks.spawn(relay.run());
    }
    until(|| {
        monitors
            .iter()
            .all(|one| one.stats().partitions as usize == 64 / fleet)
    })
    .await;
    database.fill(events, "n").await;
    let started = Instant::now();
    until(|| {
        monitors
            .iter()
            .map(|one| one.stats().published)
            .sum::<u64>()
            >= events.into()
    })
    .await;
    let seconds = started.elapsed().as_secs_f64();
    tasks.shutdown().await;
    database.reset().await;
    f64::from(events) / seconds
}

/// They are timed from the first event's publishing, which takes a small part of the time.
async fn consumers(
    kafka: &Broker,
    database: &Database,
    fleet: usize,
    wait: Duration,
    events: u32,
) -> f64 {
    let (stop, mut tasks, mut monitors) = (watch::Sender::new(()), JoinSet::new(), Vec::new());
    for _ in 0..fleet {
        let source = Source::parse(&format!("{}?heartbeat.interval.ms=200", kafka.url)).unwrap();
        let pool = PgPool::connect(&database.url).await.unwrap();
        let (consumer, mut stopped) = (
            Consumer::new(pool, source, Invoicing::waiting(wait)),
            stop.subscribe(),
        );
        monitors.push(consumer.monitor());
        tasks.spawn(async move {
            consumer
                .run_until(async { drop(stopped.changed().await) })
                .await
                .unwrap()
        });
    }
    let handled = || monitors.iter().map(|one| one.stats().handled).sum::<u64>();
    let (destination, mut sent) = (Destination::parse(&kafka.url).unwrap(), 0);
    // Until each has a partition, and is past its careful start.
    while monitors.iter().any(|one| one.stats().handled < 200) {
        publish(&destination, 400, u32::MAX).await;
        sent += 400;
        until(|| handled() >= sent).await;
    }
    let started = Instant::now();
    publish(&destination, events, u32::MAX).await;
    until(|| handled() >= sent + u64::from(events)).await;
    let seconds = started.elapsed().as_secs_f64();
    drop(stop);
    tasks.join_all().await;
    f64::from(events) / seconds
}

pub async fn run() -> Vec<Figure> {
    let figure = |what: &str, rates: [f64; 3]| {
        let rates = rates.map(|rate| format!("{}/s", round(rate))).join(", ");
        Figure::text(&format!("1, 2 and 4 {what}"), rates)
    };
    let (none, some) = (Duration::ZERO, Duration::from_millis(5));
    let mut figures = Vec::new();
    for (what, wait, events) in [
        ("relays, to a sink that takes no time", none, 200_000),
        ("relays, to a sink that takes 5 ms", some, 40_000),
    ] {
        figures.push(figure(
            what,
            rounds(3, async |side| relays(FLEETS[side], wait, events).await).await,
        ));
    }
    let (kafka, database) = (Broker::kafka().await, Database::migrated().await);
    database.sql(INVOICES).await;
    for (what, wait, events) in [
        ("consumers of Kafka", none, 40_000),
        ("consumers of Kafka, whose handler waits 5 ms", some, 4000),
    ] {
        let measure =
            async |side: usize| consumers(&kafka, &database, FLEETS[side], wait, events).await;
        figures.push(figure(what, rounds(3, measure).await));
    }
    figures
}
