//! A new version with a downcast, deployed in either order and rolled back, through a real broker.

use outbox_consumer::{BoxError, Consumer, Handler, Received, Source};
use outbox_runtime::{Events, OutboxEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool};

use crate::brokers::Broker;
use crate::brokers::nats::Nats;
use crate::rig::Rig;

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order")]
struct PaidV1 {
    #[outbox(key)]
    order: u32,
    cents: u32,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PaidV1, downcast_to = PaidV1)]
struct PaidV2 {
    #[outbox(key)]
    order: u32,
    cents: u64,
    tip: u8,
}

impl From<PaidV1> for PaidV2 {
    fn from(old: PaidV1) -> Self {
        Self {
            order: old.order,
            cents: old.cents.into(),
            tip: 0,
        }
    }
}

impl TryFrom<&PaidV2> for PaidV1 {
    type Error = std::num::TryFromIntError;

    fn try_from(new: &PaidV2) -> Result<Self, Self::Error> {
        Ok(Self {
            order: new.order,
            cents: new.cents.try_into()?,
        })
    }
}

/// One build of the consumer. It writes down each event as it has got it.
struct Build<E>(fn(E) -> String);

impl<E: Events + Send + Sync + 'static> Handler for Build<E> {
    const NAME: &'static str = "books";
    type Connection = PgConnection;
    type Event = E;

    async fn handle(&self, db: &mut PgConnection, received: Received<E>) -> Result<(), BoxError> {
        sqlx::query("INSERT INTO books (line) VALUES ($1)")
            .bind(self.0(received.event))
            .execute(db)
            .await?;
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and NATS: run `cargo xtask test`"]
async fn producer_and_consumer_go_in_either_order_and_each_rolls_back() {
    let (rig, mut broker) = (Rig::postgres().await, <Nats>::start().await);
    broker.create("order").await;
    rig.sql("CREATE TABLE books (number serial, line text)")
        .await;
    let (pool, url) = (
        PgPool::connect(&rig.url).await.unwrap(),
        format!("nats://127.0.0.1:{}", broker.nodes[0].port),
    );
    let _relay = rig.relay(&url, &[]);
    // Whether the producer and the consumer are new. The producer goes first, both roll back, and then the consumer goes first.
    let steps = [
        (false, false),
        (true, false),
        (true, true),
        (true, false),
        (false, false),
        (false, true),
        (true, true),
        (false, true),
    ];
    let mut expected = Vec::new();
    for (cents, (is_producer_new, is_consumer_new)) in (1..).zip(steps) {
        let row = if is_producer_new {
            PaidV2 {
                order: 7,
                cents: cents.into(),
                tip: 9,
            }
            .to_row()
        } else {
            PaidV1 { order: 7, cents }.to_row()
        };
        let mut tx = pool.begin().await.unwrap();
        row.unwrap().enqueue(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
        let (source, handled) = (
            Source::parse(&url).unwrap(),
            rig.until_rows("books", cents.into()),
        );
        if is_consumer_new {
            expected.push(format!("{cents} + {}", if is_producer_new { 9 } else { 0 }));
            Consumer::new(
                pool.clone(),
                source,
                Build(|paid: PaidV2| format!("{} + {}", paid.cents, paid.tip)),
            )
            .run_until(handled)
            .await
            .unwrap();
        } else {
            expected.push(cents.to_string());
            Consumer::new(
                pool.clone(),
                source,
                Build(|paid: PaidV1| paid.cents.to_string()),
            )
            .run_until(handled)
            .await
            .unwrap();
        }
        assert_eq!(
            rig.count("outbox_inbox_parked").await + rig.count("outbox_parked").await,
            0
        );
    }
    let lines: Vec<String> = sqlx::query_scalar("SELECT line FROM books ORDER BY number")
        .fetch_all(&pool)
        .await
        .unwrap();
    assert_eq!(lines, expected);
}
