//! A stream holds the true version, and its message serves old readers too.

use outbox_runtime::testing::enqueued;
use outbox_runtime::{OutboxEvent, Personal, migrate};
use outbox_store::{Aggregate, Command, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "member", decode_only)]
struct JoinedV1 {
    #[outbox(key)]
    id: String,
    name: Personal<String>,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = JoinedV1, downcast_to = JoinedV1)]
struct JoinedV2 {
    #[outbox(key)]
    id: String,
    name: Personal<String>,
    level: u8,
}

impl From<JoinedV1> for JoinedV2 {
    fn from(JoinedV1 { id, name }: JoinedV1) -> Self {
        Self { id, name, level: 0 }
    }
}

impl From<&JoinedV2> for JoinedV1 {
    fn from(new: &JoinedV2) -> Self {
        Self {
            id: new.id.clone(),
            name: new.name.clone(),
        }
    }
}

#[derive(Default)]
struct Member;

impl Aggregate for Member {
    const NAME: &str = "member";
    const PUBLISH: bool = true;
    type Event = JoinedV2;

    fn apply(&mut self, _: &JoinedV2) {}
}

#[tokio::test]
async fn the_stream_has_the_true_version_and_the_outbox_the_shared_message() {
    let pool = sqlx::SqlitePool::connect("sqlite::memory:").await.unwrap();
    migrate(&pool).await.unwrap();
    let store = Store::new(pool.clone());
    let events = [JoinedV2 {
        id: "m".into(),
        name: Personal::new("m", "a name".into()),
        level: 3,
    }];
    for is_repeat in [false, true] {
        let mut tx = pool.begin().await.unwrap();
        let appended = store
            .append_with::<Member>(&mut tx, "m", Command::new().id("join"), 0, &events)
            .await
            .unwrap();
        assert_eq!(appended.is_repeat, is_repeat);
        tx.commit().await.unwrap();
    }
    for (table, version, carries) in [("outbox_events", 2, false), ("outbox", 1, true)] {
        let query = sqlx::AssertSqlSafe(format!(
            "SELECT version, CAST(payload AS text) FROM {table}"
        ));
        let (stored, payload): (u32, String) =
            sqlx::query_as(query).fetch_one(&pool).await.unwrap();
        assert_eq!(
            (
                stored,
                payload.contains("$outbox"),
                payload.contains("a name")
            ),
            (version, carries, false)
        );
    }
    assert!(
        enqueued::<JoinedV1>(&pool).await.unwrap()[0]
            .name
            .is_sealed()
    );
    assert_eq!(enqueued::<JoinedV2>(&pool).await.unwrap()[0].level, 3);
}
