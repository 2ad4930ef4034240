//! A service on the released runtime. It migrates `DATABASE_URL`, and commits an event for each `KEY=VALUE`.

use std::env;

use outbox_runtime::OutboxEvent;
use shop_contracts::EntitlementGrantedV1;

macro_rules! write_to {
    ($pool:expr) => {{
        let pool = $pool;
        outbox_runtime::migrate(&pool).await?;
        for argument in env::args().skip(1) {
            let (user, feature) = argument
                .split_once('=')
                .ok_or("usage: enqueue KEY=VALUE…")?;
            let mut tx = pool.begin().await?;
            EntitlementGrantedV1 {
                user: user.into(),
                feature: feature.into(),
            }
            .enqueue(&mut tx)
            .await?;
            tx.commit().await?;
        }
        Ok(())
    }};
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = env::var("DATABASE_URL")?;
    if url.starts_with("sqlite:") {
        write_to!(sqlx::SqlitePool::connect(&url).await?)
    } else {
        write_to!(sqlx::PgPool::connect(&url).await?)
    }
}
