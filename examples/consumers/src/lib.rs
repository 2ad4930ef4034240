//! A handler, and its database. One binary runs it on a broker, and the other behind a webhook.

use outbox_consumer::{BoxError, Handler, Received};
use shop_contracts::ShopEvent;
use sqlx::{PgConnection, PgPool};

/// Writes an invoice for each order.
pub struct Invoicing;

impl Handler for Invoicing {
    const NAME: &'static str = "invoicing";
    type Connection = PgConnection;
    type Event = ShopEvent;

    async fn handle(
        &self,
        db: &mut PgConnection,
        received: Received<ShopEvent>,
    ) -> Result<(), BoxError> {
        if let ShopEvent::Placed(order) = received.event {
            sqlx::query("INSERT INTO invoices (order_id, cents) VALUES ($1, $2)")
                .bind(order.order_id.to_string())
                .bind(i64::from(order.total.cents))
                .execute(db)
                .await?;
        }
        Ok(())
    }
}

/// Opens the consumer's own database, at `DATABASE_URL`.
pub async fn open_database() -> Result<PgPool, BoxError> {
    let url = std::env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL to postgres://…")?;
    let pool = PgPool::connect(&url).await?;
    outbox_runtime::migrate(&pool).await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS invoices (number serial, order_id text, cents bigint)")
        .execute(&pool)
        .await?;
    Ok(pool)
}
