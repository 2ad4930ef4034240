//! Events that a build cannot read yet.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use outbox_consumer::{Outcome, testing};
use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::databases::on_all;
use crate::rig::{NotedV1, Numbered, deliver, noted, rig};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = NotedV1)]
struct NotedV2 {
    #[outbox(key)]
    key: String,
    number: i64,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "account")]
struct Closed {
    #[outbox(key)]
    key: String,
}

/// One for each database's test.
static IS_FIXED: [AtomicBool; 4] = [const { AtomicBool::new(false) }; 4];
static NEXT_TEST: AtomicUsize = AtomicUsize::new(0);

impl TryFrom<NotedV1> for NotedV2 {
    type Error = &'static str;

    fn try_from(NotedV1 { key, n }: NotedV1) -> Result<Self, Self::Error> {
        let is_broken = key
            .parse()
            .is_ok_and(|test: usize| !IS_FIXED[test].load(Ordering::Relaxed));
        if is_broken {
            Err("it is faulty")
        } else {
            Ok(Self { key, number: n })
        }
    }
}

impl Numbered for NotedV2 {
    fn n(&self) -> i64 {
        self.number
    }
}

on_all! {
    async fn a_newer_version_waits_with_its_key_for_an_upgraded_instance(pool) {
        let rig = rig!(pool);
        let (old, new) = (rig.consumer(), rig.consumer_of::<NotedV2>());
        let newer = |number| testing::envelope(&NotedV2 { key: "k".to_owned(), number }).unwrap();
        assert!(matches!(deliver(&old, &newer(1)).await, Outcome::Parked { error, .. } if error.contains("Noted v2 is newer")));
        for event in [noted("k", 2), newer(3)] {
            assert_eq!(deliver(&old, &event).await, Outcome::Waiting);
        }
        let closed = testing::envelope(&Closed { key: "k".to_owned() }).unwrap();
        assert_eq!(deliver(&old, &closed).await, Outcome::Skipped);
        assert_eq!(deliver(&old, &noted("other", 1)).await, Outcome::Handled);
        assert!(rig.effects("k").await.is_empty());

        let running = tokio::spawn(new.run());
        rig.until_drained().await;
        // The old instance may go on getting the key's events.
        deliver(&old, &newer(4)).await;
        rig.until_drained().await;
        assert_eq!(rig.effects("k").await, [1, 2, 3, 4]);
        running.abort();
    }

    async fn an_event_is_decoded_again_once_its_upcast_is_fixed(pool) {
        let test = NEXT_TEST.fetch_add(1, Ordering::Relaxed);
        let (rig, key) = (rig!(pool), test.to_string());
        let consumer = rig.consumer_of::<NotedV2>();
        deliver(&consumer, &noted(&key, 7)).await;
        assert!(rig.parked(1).await[0].contains("upcast from v1 to v2: it is faulty"));
        IS_FIXED[test].store(true, Ordering::Relaxed);
        rig.retry().await;
        rig.until_drained().await;
        assert_eq!(rig.effects(&key).await, [7]);
    }
}
