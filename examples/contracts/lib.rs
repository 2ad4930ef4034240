//! The shop's contracts. Their schemas are committed under `schemas/`.
//!
//! Writers and consumers share this crate. It turns on no feature of outbox-runtime, so it builds no database driver.
#![allow(
    missing_docs,
    reason = "a field's doc comment becomes part of its schema"
)]

use outbox_runtime::{EventSet, OutboxEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A customer has placed an order.
#[derive(Debug, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order")]
pub struct OrderPlacedV1 {
    #[outbox(key)]
    pub order_id: Uuid,
    /// In US cents.
    pub total: u32,
}

/// A customer has placed an order.
#[derive(Debug, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = OrderPlacedV1)]
pub struct OrderPlacedV2 {
    #[outbox(key)]
    pub order_id: Uuid,
    pub total: Money,
}

impl From<OrderPlacedV1> for OrderPlacedV2 {
    fn from(old: OrderPlacedV1) -> Self {
        Self {
            order_id: old.order_id,
            total: Money {
                cents: old.total,
                currency: "USD".to_owned(),
            },
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Money {
    pub cents: u32,
    /// An ISO 4217 code.
    pub currency: String,
}

/// A user may now use a feature.
#[derive(Debug, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "entitlement")]
pub struct EntitlementGrantedV1 {
    #[outbox(key)]
    pub user: String,
    pub feature: String,
}

/// All that the shop's consumers handle.
#[derive(Debug, EventSet)]
pub enum ShopEvent {
    Placed(OrderPlacedV2),
    Granted(EntitlementGrantedV1),
}
