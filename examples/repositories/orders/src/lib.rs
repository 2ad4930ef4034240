//! What the order service writes.

use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A customer has placed an order.
#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order")]
pub struct OrderPlaced {
    #[outbox(key)]
    pub order_id: String,
    pub cents: u32,
}

/// A customer has got money back.
#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order")]
pub struct OrderRefunded {
    #[outbox(key)]
    pub order_id: String,
    pub cents: u32,
    pub reason: Option<String>,
}
