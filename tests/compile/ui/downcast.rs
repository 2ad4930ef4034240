use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[serde(deny_unknown_fields)]
struct PaidV1 { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PaidV1, downcast_to = PaidV1)]
struct PaidV2 { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PaidV2, downcast_to = PaidV3)]
struct PaidV3 { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PaidV3, downcast_to = PaidV2)]
struct PaidV4 { #[outbox(key)] id: u32 }

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(downcast_to = PaidV4)]
struct PaidV5 { #[outbox(key)] id: u32 }

impl From<PaidV1> for PaidV2 { fn from(old: PaidV1) -> Self { Self { id: old.id } } }
impl From<PaidV2> for PaidV3 { fn from(old: PaidV2) -> Self { Self { id: old.id } } }
impl From<PaidV3> for PaidV4 { fn from(old: PaidV3) -> Self { Self { id: old.id } } }
impl From<&PaidV4> for PaidV2 { fn from(new: &PaidV4) -> Self { Self { id: new.id } } }

fn main() {}
