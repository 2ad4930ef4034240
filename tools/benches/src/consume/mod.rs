//! The consumer on each broker, against a loop that claims, handles, commits and acknowledges one message at a time.

mod by_hand;

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use outbox_consumer::{BoxError, Consumer, Handler, Received, Source};
use outbox_relay::{Destination, Message};
use sqlx::{PgConnection, PgPool};

use crate::report::Figure;
use crate::rig::{Database, Placed, payload, rounds};
use crate::servers::{Broker, TOPIC};

const WAITING: u32 = 1_000_000;

pub const INVOICES: &str = "CREATE TABLE invoices (order_id text, cents bigint);";

/// It writes one row, and notes when it first ran. It may wait before that, as for another service.
#[derive(Clone, Default)]
pub struct Invoicing(Arc<Mutex<Option<Instant>>>, Duration);

impl Handler for Invoicing {
    const NAME: &'static str = "invoicing";
    type Connection = PgConnection;
    type Event = Placed;

    async fn handle(
        &self,
        db: &mut PgConnection,
        received: Received<Placed>,
    ) -> Result<(), BoxError> {
        self.0.lock().unwrap().get_or_insert_with(Instant::now);
        if !self.1.is_zero() {
            tokio::time::sleep(self.1).await;
        }
        let Placed {
            order_id, cents, ..
        } = received.event;
        sqlx::query("INSERT INTO invoices VALUES ($1, $2)")
            .bind(order_id)
            .bind(cents as i64)
            .execute(db)
            .await?;
        Ok(())
    }
}

impl Invoicing {
    pub fn waiting(time: Duration) -> Self {
        Self(Arc::default(), time)
    }

    fn rate(&self, events: u32) -> f64 {
        f64::from(events) / self.0.lock().unwrap().unwrap().elapsed().as_secs_f64()
    }
}

pub async fn run() -> Vec<Figure> {
    let mut figures = Vec::new();
    figures.extend(compare(Broker::nats().await, by_hand::nats).await);
    figures.extend(compare(Broker::kafka().await, by_hand::kafka).await);
    figures.extend(compare(Broker::rabbitmq(), by_hand::rabbitmq).await);
    figures
}

/// Handles so many events with the default settings, and gives their rate.
pub async fn consume(database: &str, url: &str, events: u32) -> f64 {
    consume_in_batches(database, url, events, 1).await
}

async fn consume_in_batches(database: &str, url: &str, events: u32, size: usize) -> f64 {
    let handler = Invoicing::default();
    let consumer = Consumer::new(
        PgPool::connect(database).await.unwrap(),
        Source::parse(url).unwrap(),
        handler.clone(),
    )
    .batch_size(size);
    let (monitor, mut rate) = (consumer.monitor(), 0.0);
    let done = async {
        while monitor.stats().handled < events.into() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        rate = handler.rate(events);
    };
    consumer.run_until(done).await.unwrap();
    rate
}

async fn compare(broker: Broker, by_hand: impl AsyncFn(&str, by_hand::Loop) -> f64) -> [Figure; 4] {
    let (name, url) = (broker.name, broker.url.as_str());
    let database = Database::migrated().await;
    database.sql(INVOICES).await;
    // It makes the queue or the durable that both sides read.
    let consumer = Consumer::new(
        database.pool.clone(),
        Source::parse(url).unwrap(),
        Invoicing::default(),
    );
    consumer
        .run_until(tokio::time::sleep(Duration::from_secs(5)))
        .await
        .unwrap();

    let destination = Destination::parse(url).unwrap();
    let measure = async |side: usize| {
        let (is_ours, keys) = (
            side.is_multiple_of(2),
            if matches!(side, 2 | 3) { 1 } else { u32::MAX },
        );
        let (events, size) = if side == 4 {
            (40_000, 100)
        } else {
            (10_000, 1)
        };
        // The hand-written loop moves only the broker's position.
        database
            .sql("TRUNCATE invoices, outbox_inbox_positions; CHECKPOINT")
            .await;
        publish(&destination, events, keys).await;
        let rate = if is_ours {
            consume_in_batches(&database.url, url, events, size).await
        } else {
            by_hand(url, by_hand::Loop::new(&database.url, events).await).await
        };
        assert_eq!(database.count("invoices").await, i64::from(events));
        rate
    };
    let [many, many_by_hand, one, one_by_hand, shared] = rounds(3, measure).await;

    publish(&destination, WAITING + WAITING / 10, u32::MAX).await;
    let mut process = tokio::process::Command::new(std::env::current_exe().unwrap());
    process
        .args(["consume", &database.url, url, &(WAITING / 10).to_string()])
        .stderr(Stdio::piped());
    let memory = String::from_utf8(
        process
            .spawn()
            .unwrap()
            .wait_with_output()
            .await
            .unwrap()
            .stderr,
    )
    .unwrap();
    let memory = memory.trim().parse::<f64>().expect(&memory) / 1000.0;
    [
        Figure::ratio(
            &format!("Consuming many keys from {name}, against a hand-written loop"),
            many,
            many_by_hand,
            2.0,
        ),
        Figure::ratio(
            &format!("Consuming one key from {name}, against a hand-written loop"),
            one,
            one_by_hand,
            1.2,
        ),
        Figure::ratio(
            &format!("Consuming many keys from {name} with `batch_size(100)`, against the same"),
            shared,
            many_by_hand,
            3.0,
        ),
        Figure::at_most(
            &format!("A consumer's peak memory, with a million waiting in {name}"),
            memory,
            " MB",
            64.0,
        ),
    ]
}

pub async fn publish(destination: &Destination, events: u32, keys: u32) {
    let payload = payload();
    let send = async |n: u32| {
        let message = Message::new(
            "order",
            &(n % keys).to_string(),
            "Placed",
            1,
            payload.as_str(),
        );
        while destination.publish(&message).await.is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    futures_util::stream::iter(0..events)
        .for_each_concurrent(2048, send)
        .await;
}
