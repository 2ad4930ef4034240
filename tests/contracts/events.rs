//! Contracts for the tests.

use outbox_runtime::{EventSet, OutboxEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", oldest, decode_only)]
pub struct OrderPlacedV2 {
    #[outbox(key)]
    pub order: String,
    pub dollars: i32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = OrderPlacedV2)]
pub struct OrderPlacedV3 {
    #[outbox(key)]
    pub order: String,
    pub cents: u64,
}

/// Version 4 was never released.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(name = "OrderPlaced", version = 5, aggregate = "order", upcast_from = OrderPlacedV3)]
pub struct Placed {
    #[outbox(key)]
    pub order: String,
    pub lines: Vec<Line>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub cents: u64,
}

impl TryFrom<OrderPlacedV2> for OrderPlacedV3 {
    type Error = &'static str;

    fn try_from(old: OrderPlacedV2) -> Result<Self, Self::Error> {
        Ok(Self {
            order: old.order,
            cents: u64::try_from(old.dollars).map_err(|_| "the total is negative")? * 100,
        })
    }
}

impl From<OrderPlacedV3> for Placed {
    fn from(old: OrderPlacedV3) -> Self {
        placed(&old.order, old.cents)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
pub struct Noted {
    #[outbox(key)]
    pub key: String,
    pub text: String,
}

#[derive(Debug, PartialEq, EventSet)]
pub enum Shop {
    Placed(Placed),
    Noted(Noted),
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, OutboxEvent)]
pub struct Unserializable {
    #[outbox(key)]
    #[serde(serialize_with = "refuse")]
    pub key: String,
}

fn refuse<S: serde::Serializer>(_: &str, _: S) -> Result<S::Ok, S::Error> {
    Err(serde::ser::Error::custom("out of ink"))
}

pub fn placed(order: &str, cents: u64) -> Placed {
    Placed {
        order: order.to_owned(),
        lines: vec![Line { cents }],
    }
}

pub fn noted(key: impl Into<String>, text: impl Into<String>) -> Noted {
    Noted {
        key: key.into(),
        text: text.into(),
    }
}
