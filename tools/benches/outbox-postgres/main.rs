//! Takes a database's URL, the business statement and a payload. Runs a round for each line of input, and prints its rate.

#[path = "../src/rate.rs"]
mod rate;

use std::sync::Arc;

#[tokio::main]
async fn main() {
    let [url, order, payload] = std::env::args()
        .skip(1)
        .collect::<Vec<_>>()
        .try_into()
        .unwrap();
    let pool = sqlx::postgres::PgPoolOptions::new()
        .max_connections(16)
        .connect(&url)
        .await
        .unwrap();
    let outbox = outbox_core::prelude::OutboxService::new(
        Arc::new(outbox_postgres::PostgresWriter),
        Arc::default(),
    );
    let event: Arc<serde_json::Value> = Arc::new(serde_json::from_str(&payload).unwrap());
    let write = async || {
        let mut tx = pool.begin().await.unwrap();
        sqlx::query(&order).execute(&mut *tx).await.unwrap();
        outbox
            .add_event("Placed", Arc::clone(&event), None, &mut *tx)
            .await
            .unwrap();
        tx.commit().await.unwrap();
    };
    for _ in std::io::stdin().lines() {
        println!("{}", rate::rate(16, || write()).await);
    }
}
