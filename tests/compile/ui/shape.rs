use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct Generic<T> { #[outbox(key)] id: u32, value: T }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
enum Either { Left, Right }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct Tuple(#[outbox(key)] u32);

#[derive(Deserialize, JsonSchema, OutboxEvent)]
struct NoSerialize { #[outbox(key)] id: u32 }

#[derive(Serialize, JsonSchema, OutboxEvent)]
struct NoDeserialize { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, OutboxEvent)]
struct NoSchema { #[outbox(key)] id: u32 }

fn main() {
    let _ = Generic { id: 1, value: 2 }.to_row();
    let _ = Either::Left.to_row();
    let _ = NoSerialize { id: 1 }.to_row();
    let _ = NoSchema::schema();
}
