//! What every consumer does with a delivery. Each binary adds one broker, at `BROKER_URL`.

use outbox_runtime::{DecodeErrorKind, Envelope, Inbox};
use shop_contracts::ShopEvent;
use sqlx::PgPool;

/// Any failure. The event is then not acknowledged, and comes again.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// Opens the consumer's own database, at `DATABASE_URL`.
pub async fn open_database() -> Result<PgPool, Error> {
    let pool = PgPool::connect(&std::env::var("DATABASE_URL")?).await?;
    outbox_runtime::migrate(&pool).await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS invoices (order_id text, cents bigint)")
        .execute(&pool)
        .await?;
    Ok(pool)
}

/// Acknowledge the event once this has returned `Ok`.
pub async fn handle(pool: &PgPool, envelope: &Envelope<'_>) -> Result<(), Error> {
    let received = match envelope.decode::<ShopEvent>() {
        Err(error) if error.kind() == DecodeErrorKind::UnknownType => return Ok(()),
        other => other?,
    };
    let mut tx = pool.begin().await?;
    if Inbox::new("invoicing").claim(&mut tx, received.id).await? {
        match received.event {
            ShopEvent::Placed(order) => {
                let invoice = sqlx::query("INSERT INTO invoices VALUES ($1, $2)")
                    .bind(order.order_id.to_string());
                invoice
                    .bind(i64::from(order.total.cents))
                    .execute(&mut *tx)
                    .await?;
            }
            ShopEvent::Granted(grant) => println!("{} costs nothing", grant.feature),
        }
    }
    Ok(tx.commit().await?)
}
