use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct Placed { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(decode_only)]
struct Old { #[outbox(key)] id: u32 }

async fn write(pool: sqlx::PgPool, connection: &mut sqlx::PgConnection, mut tx: sqlx::PgTransaction<'_>) {
    let _ = Old { id: 1 }.enqueue(&mut tx).await;
    let _ = Placed { id: 1 }.enqueue(&pool).await;
    let _ = Placed { id: 1 }.enqueue(connection).await;
}

fn main() {}
