//! Personal data that arrives in the clear, as in a request's body, is never written so.

use std::collections::BTreeMap;

use outbox_runtime::{OutboxEvent, Personal, migrate};
use outbox_store::{Aggregate, Snapshots, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::databases::{count, on_both};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "form")]
struct Submitted {
    #[outbox(key)]
    key: String,
    direct: Option<Personal<String>>,
    nested: Option<Vec<Personal<Vec<Personal<String>>>>>,
    untagged: Option<Untagged>,
    #[serde(default, serialize_with = "through_value")]
    converted: Option<Personal<String>>,
    raw: Option<Value>,
    #[serde(flatten)]
    flattened: BTreeMap<String, Personal<String>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    Marked(Personal<String>),
    Other(Value),
}

fn through_value<S: serde::Serializer>(
    value: &impl Serialize,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde_json::to_value(value)
        .map_err(serde::ser::Error::custom)?
        .serialize(serializer)
}

fn submitted(field: &str, value: &Value) -> Submitted {
    serde_json::from_value(json!({"key": "k", field: value})).unwrap()
}

/// Its fold marks what the events carry without a mark.
#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Form(Vec<Personal<String>>);

impl Aggregate for Form {
    const NAME: &str = "form";
    const PUBLISH: bool = true;
    type Event = Submitted;

    fn apply(&mut self, event: &Submitted) {
        self.0.extend(
            event
                .raw
                .clone()
                .map(|raw| serde_json::from_value(raw).unwrap()),
        );
    }

    fn snapshots() -> Option<Snapshots<Self>> {
        Some(Snapshots::every(1, 1))
    }
}

on_both! {
    async fn every_way_to_write_it_refuses(pool) {
        migrate(&pool).await.unwrap();
        let (store, mut tx) = (Store::new(pool.clone()), pool.begin().await.unwrap());
        let owned = |owner: Value| json!({"owned": [owner, "MARKER"]});
        for clear in [json!({"plain": "MARKER"}), json!({"sealed": "MARKER"}), owned(json!("Nobody")), owned(json!({"Subject": "another"}))] {
            let mut events = Vec::from(["direct", "untagged", "converted", "any"].map(|field| submitted(field, &clear)));
            events.push(submitted("nested", &json!([{"plain": [clear]}])));
            let inner = serde_json::from_value(clear.clone()).unwrap();
            events.push(Submitted { nested: Some(vec![Personal::new("k", vec![inner])]), ..submitted("raw", &Value::Null) });
            for event in events {
                let errors = [
                    serde_json::to_value(&event).unwrap_err().to_string(),
                    event.to_row().unwrap_err().to_string(),
                    event.enqueue(&mut tx).await.unwrap_err().to_string(),
                    store.seal(&mut tx, &event).await.unwrap_err().to_string(),
                    store.append::<Form>(&mut tx, "k", 0, &[event]).await.unwrap_err().to_string(),
                ];
                assert!(errors.iter().all(|error| error.contains("personal data") && !error.contains("MARKER")), "{errors:?}");
            }
        }
        assert_eq!((count!(&mut *tx, "outbox"), count!(&mut *tx, "outbox_events")), (0, 0));

        let mut event = submitted("direct", &json!({"plain": "MARKER"}));
        event.direct = event.direct.and_then(|clear| Some(Personal::new("k", clear.get()?.clone())));
        let row = store.seal(&mut tx, &event).await.unwrap();
        assert!(row.payload().contains("sealed") && !row.payload().contains("MARKER"));

        let sealed = serde_json::from_str::<Value>(row.payload()).unwrap()["direct"]["sealed"].as_str().unwrap().to_owned();
        let no_such_key = format!("1.{}.{}", "0".repeat(32), "A".repeat(60));
        for (text, is_taken) in [(format!("{sealed}AAAA"), false), (no_such_key, false), (sealed, false)] {
            let appended = store.append::<Form>(&mut tx, "k", 0, &[submitted("direct", &json!({"sealed": text}))]).await;
            assert_eq!(appended.is_ok(), is_taken, "{text}");
        }
    }

    async fn a_snapshot_that_no_key_covers_does_not_hold_it(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        for raw in [Value::Null, json!({"plain": "MARKER"})] {
            store.execute("k", |_: &Form| Ok::<_, String>(vec![submitted("raw", &raw)])).await.unwrap();
        }
        assert_eq!(store.load::<Form>("k").await.unwrap().state.0[0].get().unwrap(), "MARKER");
        assert_eq!((count!(&pool, "outbox_snapshots"), count!(&pool, "outbox_snapshots WHERE state LIKE '%MARKER%'")), (1, 0));
    }
}
