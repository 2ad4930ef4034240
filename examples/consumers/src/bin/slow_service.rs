//! A handler that needs a slow outside service, and holds no transaction open while that answers.
//!
//! The handler only writes down what is to be done, as an event in its own outbox. A relay gives that event to a sink,
//! which makes the call with no transaction and no connection, and which is retried until it succeeds.

use std::time::Duration;

use outbox_consumer::{BoxError, Consumer, Handler, Received, Source, testing};
use outbox_relay::{Failure, Message, Relay, Sink};
use outbox_runtime::{Decode, EventId, OutboxEvent};
use shop_contracts::{OrderPlacedV1, ShopEvent};
use sqlx::{PgConnection, PgPool};

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
struct ChargeRequested {
    #[outbox(key)]
    order_id: String,
    cents: i64,
}

struct Charging;

impl Handler for Charging {
    const NAME: &'static str = "charging";
    type Connection = PgConnection;
    type Event = ShopEvent;

    async fn handle(
        &self,
        db: &mut PgConnection,
        received: Received<ShopEvent>,
    ) -> Result<(), BoxError> {
        if let ShopEvent::Placed(order) = received.event {
            ChargeRequested {
                order_id: order.order_id.to_string(),
                cents: order.total.cents.into(),
            }
            .enqueue_on(db)
            .await?;
        }
        Ok(())
    }
}

struct Payments(PgPool);

impl Sink for Payments {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let charge =
            ChargeRequested::decode(message.event_type(), message.version(), message.payload())
                .map_err(Failure::rejection)?;
        let receipt = call_provider(message.id(), charge.cents).await;
        // After a crash here the call is made again, and the provider answers with the same receipt.
        sqlx::query("INSERT INTO charges VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(charge.order_id)
            .bind(receipt)
            .execute(&self.0)
            .await
            .map(drop)
            .map_err(Failure::outage)
    }
}

/// Stands for a provider's API, which charges once for each idempotency key.
async fn call_provider(idempotency_key: EventId, cents: i64) -> String {
    tokio::time::sleep(Duration::from_secs(1)).await;
    format!("{cents} cents under {idempotency_key}")
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let pool = consumers::open_database().await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS charges (order_id text PRIMARY KEY, receipt text)")
        .execute(&pool)
        .await?;

    // A service would read a broker here, and run the relay beside it.
    let consumer = Consumer::new(pool.clone(), Source::none(), Charging);
    for total in [1200, 3400, 5600] {
        let order = testing::envelope(&OrderPlacedV1 {
            order_id: uuid::Uuid::now_v7(),
            total,
        })?;
        consumer.deliver(&order.as_envelope()).await?;
    }
    Relay::new(pool.clone(), Payments(pool.clone()))
        .until_empty()
        .run()
        .await?;

    let charged: i64 = sqlx::query_scalar("SELECT count(*) FROM charges")
        .fetch_one(&pool)
        .await?;
    println!("{charged} orders are charged.");
    Ok(())
}
