//! Decoding from bytes. Each of three upcasts adds one field.

use std::hint::black_box;
use std::time::Instant;

use cqrs_es::persist::{EventUpcaster, SemanticVersionEventUpcaster, SerializedEvent};
use outbox_runtime::{Decode, OutboxEvent};
use serde_json::Value;

use crate::report::Figure;
use crate::rig::{Placed, payload, rounds};

macro_rules! version {
    ($(#[$outbox:meta])* $name:ident $(from $previous:ident with $new:ident)? keeps $($old:ident)*) => {
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
        $(#[$outbox])*
        struct $name {
            #[outbox(key)]
            order_id: String,
            customer_id: String,
            cents: u64,
            currency: String,
            items: Vec<String>,
            note: String,
            $($old: u32,)*
            $($new: u32,)?
        }
        version!(@ $name $($previous $new)? [order_id customer_id cents currency items note $($old)*]);
    };
    (@ $name:ident [$($field:ident)*]) => {};
    (@ $name:ident $previous:ident $new:ident [$($field:ident)*]) => {
        impl From<$previous> for $name {
            fn from(old: $previous) -> Self {
                Self { $new: 1, $($field: old.$field),* }
            }
        }
    };
}
version!(SoldV1 keeps);
version!(#[outbox(upcast_from = SoldV1)] SoldV2 from SoldV1 with second keeps);
version!(#[outbox(upcast_from = SoldV2)] SoldV3 from SoldV2 with third keeps second);
version!(#[outbox(upcast_from = SoldV3)] SoldV4 from SoldV3 with fourth keeps second third);

pub async fn run() -> Vec<Figure> {
    let payload = payload().into_bytes();
    let upcasters = [("2", "second"), ("3", "third"), ("4", "fourth")].map(|(version, field)| {
        let add = move |mut value: Value| {
            value[field] = 1.into();
            value
        };
        SemanticVersionEventUpcaster::new("Sold", version, Box::new(add))
    });
    let by_cqrs_es = |payload: &[u8]| {
        let (payload, none) = (serde_json::from_slice(payload).unwrap(), String::new);
        let stored = SerializedEvent::new(
            none(),
            1,
            none(),
            "Sold".into(),
            "1".into(),
            payload,
            Value::Null,
        );
        let upcast = |event: SerializedEvent, upcaster: &SemanticVersionEventUpcaster| {
            if upcaster.can_upcast(&event.event_type, &event.event_version) {
                upcaster.upcast(event)
            } else {
                event
            }
        };
        serde_json::from_value::<SoldV4>(upcasters.iter().fold(stored, upcast).payload).unwrap()
    };
    let fields = String::from_utf8_lossy(&payload[1..]).into_owned();
    let shared = format!(r#"{{"$outbox":{{"2":{{"second":2,{fields}}},{fields}"#);
    let measure = async |side| {
        let started = Instant::now();
        for _ in 0..100_000 {
            let payload = black_box(payload.as_slice());
            match side {
                0 => drop(black_box(
                    Placed::decode(black_box("Placed"), black_box(1), payload).unwrap(),
                )),
                1 => drop(black_box(
                    serde_json::from_slice::<Placed>(payload).unwrap(),
                )),
                2 => drop(black_box(
                    SoldV4::decode(black_box("Sold"), black_box(1), payload).unwrap(),
                )),
                3 => drop(black_box(by_cqrs_es(payload))),
                _ => drop(black_box(
                    SoldV2::decode(
                        black_box("Sold"),
                        black_box(1),
                        black_box(shared.as_bytes()),
                    )
                    .unwrap(),
                )),
            }
        }
        100_000.0 / started.elapsed().as_secs_f64()
    };
    let [current, plain, upcast, cqrs_es, carried] = rounds(15, measure).await;
    vec![
        Figure::ratio(
            "Decoding, against `serde_json::from_slice`",
            current,
            plain,
            1.0 / 1.1,
        ),
        Figure::ratio(
            "Decoding with three upcasts, against cqrs-es",
            upcast,
            cqrs_es,
            2.0,
        ),
        Figure::ratio(
            "Decoding a message that carries a newer version, against a plain one",
            carried,
            current,
            1.0 / 1.5,
        ),
    ]
}
