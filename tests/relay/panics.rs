//! After a panic the relay goes on or ends, and never only looks well.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use outbox_relay::{Error, Failure, Message, Relay, Sink};
use sqlx::sqlite::SqlitePoolOptions;

use crate::rig::{Recorder, Rig, suite, until};

struct Panicking(Recorder, Arc<AtomicBool>);

impl Sink for Panicking {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        assert!(
            message.key() != "bad" || self.1.load(Ordering::Relaxed),
            "a secret"
        );
        self.0.publish(message).await
    }
}

suite! { [everywhere]
    async fn a_sinks_panic_is_an_outage_of_its_key(rig) {
        let is_fixed = Arc::new(AtomicBool::new(false));
        let sink = Panicking(rig.sink.clone(), Arc::clone(&is_fixed));
        let relay = rig.run(Relay::new(rig.outbox.clone(), sink).mode(rig.mode)).await;
        rig.enqueue_many("order", "'bad'", 2).await;
        until("it is not ready", async || !relay.monitor.is_ready()).await;
        assert_eq!(relay.monitor.stats().error(), Some("order: the sink panicked"));
        rig.enqueue("good", 1).await;
        rig.sink.until("good", &[1]).await;
        is_fixed.store(true, Ordering::Relaxed);
        rig.sink.until("bad", &[1, 2]).await;
        relay.stop().await;
    }

    async fn a_relay_whose_future_is_dropped_is_not_live(rig) {
        let relay = rig.start().await;
        assert!(relay.monitor.is_live());
        relay.task.abort();
        relay.task.await.unwrap_err();
        assert!(!relay.monitor.is_live() && !relay.monitor.is_ready());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_of_a_task_ends_the_run() {
    // Every task takes a first connection, and only the upkeep a fifth.
    for fatal in [1, 5] {
        let (rig, taken) = (Rig::sqlite().await, Mutex::new(HashMap::new()));
        let pool = SqlitePoolOptions::new().before_acquire(move |_, _| {
            let count = tokio::task::try_id().map(|task| {
                *taken
                    .lock()
                    .unwrap()
                    .entry(task)
                    .and_modify(|count| *count += 1)
                    .or_insert(1)
            });
            assert_ne!(count, Some(fatal));
            Box::pin(async { Ok(true) })
        });
        let relay = rig.relay_on(pool.connect(&rig.url).await.unwrap());
        let monitor = relay.monitor();
        let outcome = tokio::time::timeout(Duration::from_secs(60), relay.run())
            .await
            .unwrap();
        assert!(
            matches!(outcome, Err(Error::Panicked { .. })),
            "{outcome:?}"
        );
        assert!(!monitor.is_ready() && monitor.stats().error().unwrap().contains("panicked"));
    }
}
