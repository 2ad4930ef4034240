use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order")]
struct PlacedV1 { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct OrphanV2 { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PlacedV1)]
struct PlacedV2 { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(name = "Placed", version = 1, upcast_from = PlacedV2)]
struct Backwards { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PlacedV2)]
struct RenamedV3 { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "cart", upcast_from = PlacedV2)]
struct PlacedV3 { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PlacedV4)]
struct PlacedV4 { #[outbox(key)] id: u32 }

struct Plain { id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = Plain)]
struct PlacedV5 { #[outbox(key)] id: u32 }

macro_rules! convert {
    ($($from:ty => $to:ty),*) => {$(
        impl From<$from> for $to {
            fn from(old: $from) -> Self { Self { id: old.id } }
        }
    )*};
}
convert!(PlacedV2 => Backwards, PlacedV2 => RenamedV3, PlacedV2 => PlacedV3, Plain => PlacedV5);

fn main() {}
