//! How long a new event waits when it is committed straight after a backlog that is not its own.

use std::time::{Duration, Instant};

use outbox_relay::{Failure, Message, Mode, Outbox, Relay, Sink};
use tokio::sync::mpsc;

use crate::report::Figure;
use crate::rig::{Database, until};

/// What the sink does with the backlog.
#[derive(Clone, Copy)]
enum Treatment {
    Takes(Duration),
    Rejects,
}

struct Watcher(Treatment, mpsc::UnboundedSender<Instant>);

impl Sink for Watcher {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        match self.0 {
            _ if message.key() == "new" => self.1.send(Instant::now()).map_err(Failure::outage)?,
            Treatment::Takes(time) => tokio::time::sleep(time).await,
            Treatment::Rejects => return Err(Failure::rejection("no")),
        }
        Ok(())
    }
}

async fn write_new(database: &Database, aggregates: &[&str]) {
    for aggregate in aggregates {
        let columns = "aggregatetype, aggregateid, type, version, payload";
        let insert = format!(
            "INSERT INTO outbox ({columns}) VALUES ('{aggregate}', 'new', 'Placed', 1, '1')"
        );
        database.sql(insert).await;
    }
}

/// The seconds until a new key of each of these aggregates has arrived, the worst of three.
async fn wait(
    mode: Mode,
    (events, key): (u32, &str),
    treatment: Treatment,
    aggregates: &[&str],
) -> f64 {
    let mut worst = Duration::ZERO;
    for _ in 0..3 {
        let (database, (sender, mut arrivals)) =
            (Database::migrated().await, mpsc::unbounded_channel());
        let outbox = Outbox::connect(&database.url).await.unwrap();
        let relay = Relay::new(outbox.clone(), Watcher(treatment, sender)).mode(mode);
        let (monitor, relay) = (relay.monitor(), tokio::spawn(relay.run()));
        until(|| {
            monitor.stats().partitions > 0 && monitor.stats().reads_wal == (mode == Mode::Cdc)
        })
        .await;
        database.fill(events, key).await;
        let started = Instant::now();
        write_new(&database, aggregates).await;
        for _ in aggregates {
            worst = worst.max(arrivals.recv().await.unwrap() - started);
        }
        relay.abort();
        while outbox.remove_cdc().await.is_err() {}
        database.reset().await;
    }
    worst.as_secs_f64()
}

/// Each life ends without a hand-over. Gives the seconds to a life's first delivery, the worst of three.
async fn after_a_kill() -> f64 {
    let (database, mut worst) = (Database::migrated().await, Duration::ZERO);
    for _ in 0..4 {
        write_new(&database, &["order"]).await;
        let (started, (sender, mut arrivals)) = (Instant::now(), mpsc::unbounded_channel());
        let relay = Relay::new(database.pool.clone(), Watcher(Treatment::Rejects, sender));
        let relay = tokio::spawn(relay.name("relay").run());
        worst = worst.max(arrivals.recv().await.unwrap() - started);
        tokio::time::sleep(Duration::from_millis(1100)).await;
        relay.abort();
    }
    worst.as_secs_f64()
}

pub async fn run() -> Vec<Figure> {
    let [quick, slow] = [5, 2000].map(|time| Treatment::Takes(Duration::from_millis(time)));
    let both = &["order", "invoice"][..];
    let cases = [
        (
            "200,000 on one key at 5 ms each, polling",
            Mode::Poll,
            (200_000, "0"),
            quick,
            both,
        ),
        (
            "the same, in CDC mode",
            Mode::Cdc,
            (200_000, "0"),
            quick,
            both,
        ),
        (
            "20,000 on one key at 2 s each",
            Mode::Poll,
            (20_000, "0"),
            slow,
            both,
        ),
        (
            "50,000 rejected events of as many keys",
            Mode::Poll,
            (50_000, "n"),
            Treatment::Rejects,
            both,
        ),
    ];
    let mut figures = Vec::new();
    for (what, mode, backlog, treatment, aggregates) in cases {
        let seconds = wait(mode, backlog, treatment, aggregates).await;
        figures.push(Figure::at_most(
            &format!("A new key behind {what}"),
            seconds,
            " s",
            1.0,
        ));
    }
    let treatment = Treatment::Takes(Duration::from_millis(50));
    let seconds = wait(Mode::Poll, (200_000, "n"), treatment, &["invoice"]).await;
    figures.extend([
        Figure::at_most(
            "A new aggregate behind 200,000 on as many keys at 50 ms each",
            seconds,
            " s",
            1.0,
        ),
        Figure::at_most(
            "The first delivery of a relay that was killed and has its name again",
            after_a_kill().await,
            " s",
            5.0,
        ),
    ]);
    figures
}
