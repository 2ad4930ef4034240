use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(agregate = "order", colour = "red", oldest, oldest, id)]
struct MistakesV1 { #[outbox(kye)] id: u32, #[outbox(version = 2)] other: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", upcast_from = MistakesV1)]
struct MistakesV2 { #[outbox(key)] id: u32 }

impl From<MistakesV1> for MistakesV2 {
    fn from(old: MistakesV1) -> Self { Self { id: old.id } }
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(name = Bare, version = "2", unstable = true, compatibility = "both", key)]
struct Forms { id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(name = "order placed", aggregate = "orders.>")]
struct Names { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(version = 0)]
struct Zero { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct ZeroV0 { #[outbox(key)] id: u32 }

fn main() {}
