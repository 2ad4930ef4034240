//! One message for old and new readers.

use std::collections::BTreeMap;

use outbox_runtime::testing::enqueued;
use outbox_runtime::{Decode, EnqueueError, OutboxEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(decode_only)]
struct PaidV1 {
    #[outbox(key)]
    id: u32,
    cents: u8,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PaidV1, downcast_to = PaidV1)]
struct PaidV2 {
    #[outbox(key)]
    id: u32,
    cents: u16,
    tip: u8,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PaidV2, downcast_to = PaidV2, payload_limit = 200)]
struct PaidV3 {
    #[outbox(key)]
    id: u32,
    cents: u32,
    tip: u8,
    note: String,
}

/// A reader that has retired the earlier versions.
#[derive(Debug, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(name = "Paid", version = 3, oldest)]
struct Alone {
    #[outbox(key)]
    id: u32,
    note: String,
}

impl From<PaidV1> for PaidV2 {
    fn from(old: PaidV1) -> Self {
        Self {
            id: old.id,
            cents: old.cents.into(),
            tip: 0,
        }
    }
}

impl From<PaidV2> for PaidV3 {
    fn from(old: PaidV2) -> Self {
        Self {
            id: old.id,
            cents: old.cents.into(),
            tip: old.tip,
            note: String::new(),
        }
    }
}

impl TryFrom<&PaidV2> for PaidV1 {
    type Error = std::num::TryFromIntError;

    fn try_from(new: &PaidV2) -> Result<Self, Self::Error> {
        Ok(Self {
            id: new.id % 1000,
            cents: new.cents.try_into()?,
        })
    }
}

impl TryFrom<&PaidV3> for PaidV2 {
    type Error = std::num::TryFromIntError;

    fn try_from(new: &PaidV3) -> Result<Self, Self::Error> {
        Ok(Self {
            id: new.id,
            cents: new.cents.try_into()?,
            tip: new.tip,
        })
    }
}

fn paid(id: u32, cents: u32, tip: u8, note: &str) -> PaidV3 {
    PaidV3 {
        id,
        cents,
        tip,
        note: note.to_owned(),
    }
}

#[test]
fn each_reader_gets_the_newest_form_that_it_knows_wherever_the_member_stands() {
    let row = paid(7, 5, 2, "\"$outbox\"").to_row().unwrap();
    assert_eq!(row.version(), 1);
    let mut members: BTreeMap<String, Value> = serde_json::from_str(row.payload()).unwrap();
    let forms = members.remove("$outbox").unwrap();
    let last = format!(r#"{{ "cents": 5, "id": 7, "$outbox": {forms:#} }}"#);
    for payload in [row.payload().as_bytes(), last.as_bytes()] {
        assert_eq!(
            PaidV1::decode("Paid", 1, payload).unwrap(),
            PaidV1 { id: 7, cents: 5 }
        );
        assert_eq!(
            PaidV2::decode("Paid", 1, payload).unwrap(),
            PaidV2 {
                id: 7,
                cents: 5,
                tip: 2
            }
        );
        assert_eq!(
            PaidV3::decode("Paid", 1, payload).unwrap(),
            paid(7, 5, 2, "\"$outbox\"")
        );
        assert_eq!(
            Alone::decode("Paid", 1, payload).unwrap().note,
            "\"$outbox\""
        );
    }
}

#[test]
fn a_message_holds_no_more_than_it_must_and_is_never_refused_for_its_downcast() {
    let long = "n".repeat(150);
    for (event, version, payload) in [
        (paid(7, 5, 0, ""), 1, r#"{"id":7,"cents":5}"#),
        (
            paid(7, 5, 2, ""),
            1,
            r#"{"$outbox":{"2":{"id":7,"cents":5,"tip":2}},"id":7,"cents":5}"#,
        ),
        (
            paid(7, 5, 0, "n"),
            1,
            r#"{"$outbox":{"3":{"id":7,"cents":5,"tip":0,"note":"n"}},"id":7,"cents":5}"#,
        ),
        // The value, the key or the size has no older form.
        (paid(7, 300, 0, ""), 2, r#"{"id":7,"cents":300,"tip":0}"#),
        (
            paid(7, 70_000, 0, ""),
            3,
            r#"{"id":7,"cents":70000,"tip":0,"note":""}"#,
        ),
        (paid(1007, 5, 0, ""), 2, r#"{"id":1007,"cents":5,"tip":0}"#),
        (
            paid(7, 5, 0, &long),
            3,
            &format!(r#"{{"id":7,"cents":5,"tip":0,"note":"{long}"}}"#),
        ),
    ] {
        let row = event.to_row().unwrap();
        assert_eq!((row.version(), row.payload()), (version, payload));
        assert_eq!(
            PaidV3::decode("Paid", version, payload.as_bytes()).unwrap(),
            event
        );
    }
}

#[test]
fn data_cannot_pose_as_a_newer_form() {
    #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
    struct Tagged {
        #[outbox(key)]
        id: u32,
        #[serde(flatten)]
        tags: BTreeMap<String, Value>,
    }
    let tags = [("$outbox".to_owned(), serde_json::json!({"2": {"id": 8}}))].into();
    assert!(matches!(
        Tagged { id: 7, tags }.to_row(),
        Err(EnqueueError::Serialize { .. })
    ));
}

#[tokio::test]
async fn the_outbox_holds_the_shared_message() {
    let pool = sqlx::SqlitePool::connect("sqlite::memory:").await.unwrap();
    outbox_runtime::migrate(&pool).await.unwrap();
    let (mut tx, event) = (pool.begin().await.unwrap(), paid(7, 5, 2, "n"));
    event.enqueue(&mut tx).await.unwrap();
    event
        .schedule(&mut tx, std::time::UNIX_EPOCH)
        .await
        .unwrap();
    assert_eq!(
        enqueued::<PaidV1>(&mut tx).await.unwrap(),
        [PaidV1 { id: 7, cents: 5 }]
    );
    let scheduled: (u32, String) =
        sqlx::query_as("SELECT version, CAST(payload AS text) FROM outbox_scheduled")
            .fetch_one(&mut *tx)
            .await
            .unwrap();
    assert_eq!(scheduled, (1, event.to_row().unwrap().payload().to_owned()));
    assert_eq!(enqueued::<PaidV3>(&mut tx).await.unwrap(), [event]);
}
