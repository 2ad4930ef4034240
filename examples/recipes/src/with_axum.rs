//! An axum handler whose order and event commit together.

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use outbox_runtime::OutboxEvent;
use shop_contracts::{Money, OrderPlacedV2};
use sqlx::SqlitePool;

/// `POST /orders/{cents}`.
pub fn routes(pool: SqlitePool) -> Router {
    let handler = async |State(pool), Path(cents)| {
        place(&pool, cents)
            .await
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Router::new()
        .route("/orders/{cents}", axum::routing::post(handler))
        .with_state(pool)
}

/// Any `?`, and a client that hangs up, drops the transaction: then there is neither an order nor an event.
async fn place(
    pool: &SqlitePool,
    cents: u32,
) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let order_id = uuid::Uuid::now_v7();
    let mut tx = pool.begin().await?;
    OrderPlacedV2 {
        order_id,
        total: Money {
            cents,
            currency: "EUR".into(),
        },
    }
    .enqueue(&mut tx)
    .await?;
    sqlx::query("INSERT INTO orders VALUES ($1, $2)")
        .bind(order_id.to_string())
        .bind(cents)
        .execute(&mut *tx)
        .await?;
    tx.commit().await?;
    Ok(order_id.to_string())
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use axum::http::Request;
    use tower::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn only_an_order_that_commits_has_an_event() {
        let pool = SqlitePool::connect("sqlite::memory:").await.unwrap();
        outbox_runtime::migrate(&pool).await.unwrap();
        sqlx::query("CREATE TABLE orders (id text, cents integer CHECK (cents > 0))")
            .execute(&pool)
            .await
            .unwrap();
        for (path, status) in [("/orders/0", 500), ("/orders/4200", 200)] {
            let request = Request::post(path).body(Body::empty()).unwrap();
            assert_eq!(
                routes(pool.clone())
                    .oneshot(request)
                    .await
                    .unwrap()
                    .status(),
                status
            );
        }
        let events = outbox_runtime::testing::enqueued::<OrderPlacedV2>(&pool)
            .await
            .unwrap();
        assert!(events.iter().map(|event| event.total.cents).eq([4200]));
    }
}
