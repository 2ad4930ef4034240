//! What is checked before any SQL runs.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use outbox_runtime::{DEFAULT_PAYLOAD_LIMIT, EnqueueError, OutboxEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::SubscriberExt;
use uuid::Uuid;

use crate::events::noted;

#[derive(Default, Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct Measured {
    #[outbox(key)]
    sensor: u8,
    plain: f64,
    optional: Option<f32>,
    nested: BTreeMap<String, Vec<Option<f64>>>,
}

#[test]
fn floats_that_json_cannot_hold_are_refused() {
    assert!(Measured::default().to_row().is_ok());
    for event in [
        Measured {
            plain: f64::NAN,
            ..Measured::default()
        },
        Measured {
            optional: Some(f32::INFINITY),
            ..Measured::default()
        },
        Measured {
            nested: [("a".into(), vec![None, Some(f64::NEG_INFINITY)])].into(),
            ..Measured::default()
        },
    ] {
        assert!(matches!(
            event.to_row(),
            Err(EnqueueError::Serialize { .. })
        ));
    }
}

#[test]
fn a_payload_that_its_own_type_refuses_is_not_enqueued() {
    #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
    struct Tagged {
        #[outbox(key)]
        id: u8,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tags: Vec<u8>,
    }
    assert!(
        Tagged {
            id: 1,
            tags: vec![1]
        }
        .to_row()
        .is_ok()
    );
    assert!(matches!(
        Tagged {
            id: 1,
            tags: vec![]
        }
        .to_row(),
        Err(EnqueueError::Unreadable { .. })
    ));
}

#[test]
fn the_payload_limit_is_exact_and_can_be_raised() {
    let of_size =
        |bytes: usize| noted("k", "x".repeat(bytes - r#"{"key":"k","text":""}"#.len())).to_row();
    assert!(of_size(DEFAULT_PAYLOAD_LIMIT).is_ok());
    assert!(matches!(
        of_size(DEFAULT_PAYLOAD_LIMIT + 1),
        Err(EnqueueError::PayloadTooLarge { size: 960_001, .. })
    ));
    // By one byte only, since the setting is shared with the other tests.
    outbox_runtime::set_payload_limit(DEFAULT_PAYLOAD_LIMIT + 1);
    assert!(of_size(DEFAULT_PAYLOAD_LIMIT + 1).is_ok());
}

#[test]
fn an_events_own_payload_limit_wins_over_the_process() {
    const LARGE: usize = 2 << 20;
    #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
    #[outbox(payload_limit = 20)]
    struct Small {
        #[outbox(key)]
        k: u8,
        t: String,
    }
    #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
    #[outbox(payload_limit = LARGE)]
    struct Large {
        #[outbox(key)]
        k: u8,
        t: String,
    }
    let t = |bytes: usize| "x".repeat(bytes - r#"{"k":1,"t":""}"#.len());
    assert!(
        Small { k: 1, t: t(20) }.to_row().is_ok() && Large { k: 1, t: t(LARGE) }.to_row().is_ok()
    );
    assert!(matches!(
        Small { k: 1, t: t(21) }.to_row(),
        Err(EnqueueError::PayloadTooLarge { limit: 20, .. })
    ));
    assert!(matches!(
        Large {
            k: 1,
            t: t(LARGE + 1)
        }
        .to_row(),
        Err(EnqueueError::PayloadTooLarge { limit: LARGE, .. })
    ));
}

#[test]
fn bad_keys_are_typed_errors() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Ratio(f64);
    #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
    struct Scored {
        #[outbox(key)]
        ratio: Ratio,
    }
    assert!(matches!(
        noted("", "").to_row(),
        Err(EnqueueError::EmptyKey { .. })
    ));
    assert!(matches!(
        Scored { ratio: Ratio(1.0) }.to_row(),
        Err(EnqueueError::InvalidKey { .. })
    ));
}

#[test]
fn the_payload_can_carry_the_id_and_the_time() {
    #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
    struct Stamped {
        #[outbox(key, id)]
        id: String,
        #[outbox(occurred_at)]
        #[serde(with = "chrono::serde::ts_milliseconds")]
        #[schemars(with = "i64")]
        at: DateTime<Utc>,
    }
    #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
    struct Clocked {
        #[outbox(key)]
        id: u8,
        #[outbox(occurred_at)]
        at: SystemTime,
    }
    let (id, at) = (
        Uuid::now_v7().to_string(),
        "2026-03-03T10:00:00.5+02:00".parse().unwrap(),
    );
    let row = Stamped { id: id.clone(), at }.to_row().unwrap();
    assert_eq!(
        (row.id().to_string(), row.occurred_at()),
        (id, "2026-03-03T08:00:00.500000Z")
    );
    assert!(matches!(
        Stamped { id: "7".into(), at }.to_row(),
        Err(EnqueueError::InvalidId { .. })
    ));
    let clocked = |seconds| {
        Clocked {
            id: 1,
            at: SystemTime::UNIX_EPOCH + Duration::from_secs(seconds),
        }
        .to_row()
    };
    assert_eq!(
        clocked(60).unwrap().occurred_at(),
        "1970-01-01T00:01:00.000000Z"
    );
    assert_eq!(Uuid::from(clocked(60).unwrap().id()).get_version_num(), 7);
    assert!(matches!(
        clocked(1 << 60),
        Err(EnqueueError::InvalidTime { .. })
    ));
}

#[test]
fn headers_that_a_broker_would_refuse_are_typed_errors() {
    let with = |name: &str, value: &str| {
        noted("k", "secret")
            .to_row()
            .unwrap()
            .with_header(name, value)
    };
    let row = with("x-tenant", "secret é").unwrap();
    assert_eq!(
        row.headers().collect::<Vec<_>>(),
        [("x-tenant", "secret é")]
    );
    assert!(!format!("{row:?}").contains("secret"));
    let long = "x".repeat(20_000);
    for (name, value) in [
        ("", "v"),
        ("a b", "v"),
        ("a:b", "v"),
        ("CE-id", "v"),
        ("Host", "v"),
        ("a", "b\r\nc: d"),
        ("a", &long),
    ] {
        assert!(
            matches!(with(name, value), Err(EnqueueError::InvalidHeader { .. })),
            "{name}"
        );
    }
}

#[test]
fn the_current_span_becomes_a_traceparent() {
    assert_eq!(noted("k", "").to_row().unwrap().headers().count(), 0);
    let provider = opentelemetry_sdk::trace::SdkTracerProvider::builder().build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let _guard = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));
    let span = tracing::info_span!("checkout").entered();
    let context = span.context().span().span_context().clone();
    let expected = format!("00-{}-{}-01", context.trace_id(), context.span_id());
    assert_eq!(
        noted("k", "")
            .to_row()
            .unwrap()
            .headers()
            .collect::<Vec<_>>(),
        [("traceparent", expected.as_str())]
    );
}
