//! A shop that never loses or invents an event. It runs on SQLite, or on PostgreSQL with `DATABASE_URL`.

mod broker;

use std::error::Error;

use broker::FlakyBroker;
use outbox_relay::Relay;
use outbox_runtime::{Envelope, Inbox, OutboxEvent, testing};
use shop_contracts::{EntitlementGrantedV1, Money, OrderPlacedV1, OrderPlacedV2, ShopEvent};
use sqlx::postgres::{PgConnectOptions, PgPool};
use sqlx::sqlite::SqlitePoolOptions;
use uuid::Uuid;

/// The same story for either kind of pool.
macro_rules! story {
    ($pool:expr) => {{
        let pool = $pool;
        outbox_runtime::migrate(pool).await?;
        sqlx::query("CREATE TABLE orders (id text PRIMARY KEY, cents integer)")
            .execute(pool)
            .await?;
        let insert_order =
            |id: Uuid| sqlx::query("INSERT INTO orders VALUES ($1, 4200)").bind(id.to_string());
        let count = "SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM outbox)";

        println!("\n1. An order commits together with its event.");
        let order_id = Uuid::now_v7();
        let mut tx = pool.begin().await?;
        insert_order(order_id).execute(&mut *tx).await?;
        let id = placed(order_id).enqueue(&mut tx).await?;
        tx.commit().await?;
        let (orders, events): (i64, i64) = sqlx::query_as(count).fetch_one(pool).await?;
        println!("   Enqueued OrderPlaced v2 as event {id}.");
        println!("   Orders: {orders}. Events: {events}.");

        println!("\n2. An order that fails leaves nothing behind.");
        let order_id = Uuid::now_v7();
        let mut tx = pool.begin().await?;
        insert_order(order_id).execute(&mut *tx).await?;
        placed(order_id).enqueue(&mut tx).await?;
        tx.rollback().await?;
        let (orders, events): (i64, i64) = sqlx::query_as(count).fetch_one(pool).await?;
        println!(
            "   The card was declined after the event was enqueued, so the transaction rolled back."
        );
        println!("   Orders: {orders}. Events: {events}.");

        println!("\n3. An older deploy still writes v1, and today's code reads it as v2.");
        let old = OrderPlacedV1 {
            order_id: Uuid::now_v7(),
            total: 1999,
        }
        .to_row()?;
        println!("   Stored as v{}: {}", old.version(), old.payload());
        let granted = EntitlementGrantedV1 {
            user: "user-7".into(),
            feature: "gift-wrap".into(),
        }
        .to_row()?;
        let mut tx = pool.begin().await?;
        outbox_runtime::enqueue_all(&mut tx, &[old, granted]).await?;
        tx.commit().await?;
        for event in testing::enqueued::<ShopEvent>(pool).await? {
            println!("   Read {}", describe(&event));
        }

        println!(
            "\n4. A relay delivers them. The broker loses one confirm, so that event is sent again."
        );
        let broker = FlakyBroker::default();
        Relay::new(pool.clone(), broker.clone())
            .until_empty()
            .run()
            .await?;
        let (_, events): (i64, i64) = sqlx::query_as(count).fetch_one(pool).await?;
        let messages = broker.take();
        println!(
            "   Messages in the broker: {}. Events left in the outbox: {events}.",
            messages.len()
        );

        println!("\n5. A consumer's inbox drops the duplicate.");
        for message in messages {
            let headers = message
                .headers()
                .map(|(name, value)| (name, value.into_owned()));
            let received =
                Envelope::from_headers(headers, message.payload())?.decode::<ShopEvent>()?;
            let mut tx = pool.begin().await?;
            if Inbox::new("invoicing").claim(&mut tx, received.id).await? {
                println!("   Handled {}", describe(&received.event));
            } else {
                println!("   Dropped a duplicate of event {}", received.id);
            }
            tx.commit().await?;
        }
    }};
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    if let Ok(url) = std::env::var("DATABASE_URL") {
        let schema = format!("shop_{}", Uuid::now_v7().simple());
        println!("The shop runs on PostgreSQL, in a schema that it removes afterwards.");
        let options = url
            .parse::<PgConnectOptions>()?
            .options([("search_path", &schema)]);
        let pool = PgPool::connect_with(options).await?;
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!("CREATE SCHEMA {schema}")))
            .execute(&pool)
            .await?;
        let told = async {
            story!(&pool);
            Ok(())
        }
        .await;
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!("DROP SCHEMA {schema} CASCADE")))
            .execute(&pool)
            .await?;
        told
    } else {
        println!("The shop runs on SQLite, in memory. Set DATABASE_URL to use PostgreSQL.");
        story!(
            &SqlitePoolOptions::new()
                .max_connections(1)
                .connect("sqlite::memory:")
                .await?
        );
        Ok(())
    }
}

fn placed(order_id: Uuid) -> OrderPlacedV2 {
    OrderPlacedV2 {
        order_id,
        total: Money {
            cents: 4200,
            currency: "EUR".to_owned(),
        },
    }
}

fn describe(event: &ShopEvent) -> String {
    match event {
        ShopEvent::Placed(OrderPlacedV2 { order_id, total }) => {
            format!(
                "OrderPlaced v2: order {order_id}, {} cents in {}",
                total.cents, total.currency
            )
        }
        ShopEvent::Granted(EntitlementGrantedV1 { user, feature }) => {
            format!("EntitlementGranted v1: {feature} for {user}")
        }
    }
}
