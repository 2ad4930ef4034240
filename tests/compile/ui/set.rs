use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct PlacedV1 { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(oldest)]
struct PlacedV2 { #[outbox(key)] id: u32 }

#[derive(outbox_runtime::EventSet)]
enum Twice { Old(PlacedV1), New(PlacedV2) }

#[derive(outbox_runtime::EventSet)]
enum Shapes { Unit, Pair(PlacedV1, PlacedV1), #[outbox(key)] Placed(PlacedV1), Text(String) }

#[derive(outbox_runtime::EventSet)]
struct NotAnEnum;

#[derive(outbox_runtime::EventSet)]
enum Inner { Placed(Box<PlacedV1>) }

#[derive(outbox_runtime::EventSet)]
enum Outer { Inner(Inner), Again(PlacedV2) }

#[derive(outbox_runtime::EventSet)]
#[outbox(versions)]
enum Backwards { New(PlacedV2), Old(PlacedV1) }

fn main() {}
