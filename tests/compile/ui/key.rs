use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct NoKey { id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct Float { #[outbox(key)] id: f64 }

type Maybe = Option<u32>;

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct Optional { #[outbox(key)] id: Maybe }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct List { #[outbox(key)] id: Vec<u8> }

#[derive(Serialize, Deserialize, JsonSchema)]
struct Inner { score: f32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(key = inner.score, key = inner.missing, key = outer.id)]
struct Nested { inner: Inner }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct Skipped { #[outbox(key)] #[serde(skip)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct Marks { #[outbox(key, id)] id: u64, #[outbox(occurred_at)] at: Option<String>, #[outbox(id)] other: String }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct Unit;

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(unordered)]
struct Both { #[outbox(key)] id: u32 }

fn main() {
    let _ = NoKey { id: 1 }.to_row();
    let _ = Float { id: 1.0 }.partition_key();
}
