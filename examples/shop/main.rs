//! A shop that never loses or invents an event. It runs on SQLite, or on PostgreSQL with `DATABASE_URL`.

mod flaky;
mod invoicing;

use std::error::Error;
use std::marker::PhantomData;

use flaky::LosesOneConfirm;
use invoicing::{Invoicing, describe};
use outbox_consumer::{Consumer, Source};
use outbox_relay::Relay;
use outbox_runtime::{OutboxEvent, testing};
use shop_contracts::{EntitlementGrantedV1, Money, OrderPlacedV1, OrderPlacedV2, ShopEvent};
use sqlx::postgres::{PgConnectOptions, PgPool};
use sqlx::sqlite::SqlitePoolOptions;
use uuid::Uuid;

const TABLES: &str = "CREATE TABLE orders (id text PRIMARY KEY, cents integer);
    CREATE TABLE invoices (order_id text, cents bigint)";

/// The same story for either kind of pool.
macro_rules! story {
    ($pool:expr, $connection:ty) => {{
        let pool = $pool;
        outbox_runtime::migrate(pool).await?;
        sqlx::raw_sql(TABLES).execute(pool).await?;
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

        println!("\n4. A relay delivers them to a consumer. One confirm is lost on the way.");
        let invoicing = Invoicing::<$connection>(PhantomData);
        let consumer = Consumer::new(pool.clone(), Source::none(), invoicing);
        Relay::new(pool.clone(), LosesOneConfirm::new(consumer.clone()))
            .until_empty()
            .run()
            .await?;

        println!("\n5. That event came twice, and had one effect.");
        let count = "SELECT (SELECT count(*) FROM invoices), (SELECT count(*) FROM outbox)";
        let (invoices, events): (i64, i64) = sqlx::query_as(count).fetch_one(pool).await?;
        let stats = consumer.monitor().stats();
        println!(
            "   Handled: {}. Duplicates dropped: {}.",
            stats.handled, stats.duplicates
        );
        println!("   Invoices: {invoices}. Events left in the outbox: {events}.");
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
            story!(&pool, sqlx::PgConnection);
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
                .await?,
            sqlx::SqliteConnection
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
