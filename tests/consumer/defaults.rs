//! What a consumer gets right with no setting made.

use std::time::Duration;

use outbox_consumer::{Envelope, Outcome, testing};
use outbox_runtime::{EventSet, Inbox, OutboxEvent, OwnedEnvelope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::databases::{on, on_all};
use crate::rig::{Act, NotedV1, Numbered, deliver, noted, rig, until, warm_up};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "account")]
struct Closed {
    #[outbox(key)]
    key: String,
    n: i64,
}

#[derive(EventSet)]
enum Larger {
    Noted(NotedV1),
    Closed(Closed),
}

impl Numbered for Larger {
    fn n(&self) -> i64 {
        let (Self::Noted(NotedV1 { n, .. }) | Self::Closed(Closed { n, .. })) = self;
        *n
    }
}

fn closed(n: i64) -> OwnedEnvelope {
    testing::envelope(&Closed {
        key: "k".to_owned(),
        n,
    })
    .unwrap()
}

fn with(event: &OwnedEnvelope, name: &str, value: &str) -> OwnedEnvelope {
    let mut headers = event.as_envelope().__to_headers();
    headers.push((name.to_owned(), value.to_owned()));
    Envelope::from_headers(headers, event.as_envelope().payload())
        .unwrap()
        .into_owned()
}

on_all! {
    async fn a_failing_event_is_retried_for_ever_unless_its_error_is_permanent(pool) {
        let (rig, pause) = (rig!(pool), Duration::from_millis(1));
        let consumer = rig.default_consumer::<NotedV1>().backoff(pause, pause);
        rig.script.fail("k", 1);
        rig.script.on("other", 1, Act::FailForGood);
        for event in [noted("k", 1), noted("k", 2), noted("other", 1)] {
            deliver(&consumer, &event).await;
        }
        until("it has been tried often", async || rig.script.calls("k", 1) > 10).await;
        rig.script.fix("k", 1);
        rig.until_rows("effects", 2).await;
        assert_eq!(rig.effects("k").await, [1, 2]);
        assert_eq!((rig.parked(1).await, rig.script.calls("other", 1)), (vec!["it is broken".to_owned()], 1));
    }

    async fn a_type_that_another_instance_reads_waits_until_it_is_given_up(pool) {
        let rig = rig!(pool);
        let old = rig.consumer();
        assert_eq!(deliver(&old, &closed(0)).await, Outcome::Skipped);
        rig.consumer_of::<Larger>().run_until(until("it has started", async || rig.count("outbox_inbox_types WHERE state = 'read'").await == 2)).await.unwrap();
        assert!(matches!(deliver(&old, &closed(1)).await, Outcome::Parked { error, .. } if error.contains("ignore(\"Closed\")")));
        assert_eq!(deliver(&old, &noted("k", 2)).await, Outcome::Waiting);
        rig.consumer_of::<Larger>().run_until(rig.until_drained()).await.unwrap();

        deliver(&old, &closed(3)).await;
        deliver(&old, &noted("k", 4)).await;
        rig.consumer().ignore("Closed").run_until(rig.until_drained()).await.unwrap();
        assert_eq!(deliver(&old, &closed(5)).await, Outcome::Skipped);
        assert_eq!(rig.effects("k").await, [1, 2, 4]);
    }

    async fn an_event_of_another_aggregate_is_skipped_and_counted(pool) {
        let rig = rig!(pool);
        let consumer = rig.consumer();
        for n in 0..3 {
            assert_eq!(deliver(&consumer, &with(&noted("k", n), "ce_subject", "user")).await, Outcome::Skipped);
        }
        assert_eq!(consumer.monitor().stats().skipped_types, [(("user".to_owned(), "Noted".to_owned()), 3)].into());
        rig.until_rows("outbox_inbox_types WHERE aggregatetype = 'user' AND skipped = 3", 1).await;
    }

    async fn another_event_with_a_claimed_id_is_parked_and_a_duplicate_is_dropped(pool) {
        let rig = rig!(pool);
        let (consumer, first) = (rig.consumer(), noted("k", 1));
        let id = first.as_envelope().id().to_string();
        let [again, other] = [1, 2].map(|n| with(&noted("k", n), "ce_id", &id));
        assert_eq!([deliver(&consumer, &first).await, deliver(&consumer, &again).await], [Outcome::Handled, Outcome::Duplicate]);
        assert!(matches!(deliver(&consumer, &other).await, Outcome::Parked { error, .. } if error.contains(&id)));
        assert_eq!(deliver(&consumer, &other).await, Outcome::Duplicate);
        rig.retry().await;
        rig.until_drained().await;
        assert_eq!(rig.effects("k").await, [1, 2]);
    }
}

on! {
    [mysql]

    async fn a_handler_that_truncates_and_fails_loses_nothing(pool) {
        let rig = rig!(pool);
        rig.sql("CREATE TABLE scratch (n integer)").await;
        let consumer = rig.consumer();
        // The first is stored before it is handled, and the second is not.
        for (parked, key) in [(1, "stored"), (2, "direct")] {
            rig.script.on(key, 1, Act::RunAndFail("DELETE FROM effects; TRUNCATE scratch"));
            deliver(&consumer, &noted(key, 1)).await;
            rig.parked(parked).await;
            rig.script.fix(key, 1);
            warm_up(&consumer).await;
        }
        rig.retry().await;
        rig.until_drained().await;
        assert_eq!([rig.effects("stored").await, rig.effects("direct").await], [[1], [1]]);
    }
}

on! {
    [postgres]

    async fn an_inbox_does_not_take_a_swallowed_error_for_handled(pool) {
        let rig = rig!(pool);
        let (inbox, id) = (Inbox::new("own"), noted("k", 1).as_envelope().id());
        let handled = inbox.handle(rig.pool.begin().await.unwrap(), id, async |db| {
            drop(sqlx::query("INSERT INTO outbox_inbox SELECT * FROM outbox_inbox").execute(db).await);
            Ok(())
        });
        assert!(handled.await.unwrap_err().to_string().contains("its transaction had ended"));
    }
}

#[test]
fn a_handler_can_tell_tenants_apart() {
    let event = with(&noted("42", 1), "ce_source", "outbox/acme");
    assert_eq!(
        event.as_envelope().decode::<NotedV1>().unwrap().source,
        "outbox/acme"
    );
}
