//! An error's message holds its cause, so a report of the whole chain must not repeat it.

use std::error::Error;

use outbox_runtime::testing::enqueued;
use outbox_runtime::{OutboxEvent, migrate};
use outbox_store::Store;

use crate::databases::{on_both, sql};
use crate::events::{Noted, noted};

#[track_caller]
fn assert_told_once(error: &dyn Error, cause: &str) {
    let chain: Vec<_> = std::iter::successors(Some(error), |error| (*error).source())
        .map(ToString::to_string)
        .collect();
    assert!(
        chain[0].contains(cause) && !chain[1..].concat().contains(cause),
        "{chain:#?}"
    );
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
struct Measured {
    #[outbox(key)]
    id: u32,
    value: f64,
    #[serde(skip_serializing)]
    #[allow(dead_code, reason = "it is there to be missed")]
    unit: u8,
}

#[test]
fn an_event_that_cannot_be_written_is_told_once() {
    assert_told_once(
        &Measured {
            id: 1,
            value: f64::NAN,
            unit: 0,
        }
        .to_row()
        .unwrap_err(),
        "NaN",
    );
    assert_told_once(
        &Measured {
            id: 1,
            value: 0.0,
            unit: 0,
        }
        .to_row()
        .unwrap_err(),
        "missing field",
    );
}

on_both! {
    async fn a_databases_refusal_is_told_once(pool) {
        let mut tx = pool.begin().await.unwrap();
        assert_told_once(&noted("k", "").enqueue(&mut tx).await.unwrap_err(), "returned from database");
        tx.rollback().await.unwrap();
        assert_told_once(&enqueued::<Noted>(&pool).await.unwrap_err(), "returned from database");
        assert_told_once(&Store::new(pool.clone()).projections().await.unwrap_err(), "returned from database");
        migrate(&pool).await.unwrap();
        sql!(&pool, "DELETE FROM outbox_additive_migrations WHERE version = 6").unwrap();
        assert_told_once(&migrate(&pool).await.unwrap_err(), "already exists");
    }
}
