//! One effect for each event, in its key's order.

use std::time::Duration;

use outbox_consumer::{Error, Outcome};

use crate::databases::on_all;
use crate::rig::{deliver, noted, rig, until, warm_up};

on_all! {
    async fn a_failing_event_holds_only_its_key_and_all_come_back_in_order(pool) {
        let rig = rig!(pool);
        let consumer = rig.consumer();
        for (key, other) in [("guarded", "a"), ("plain", "b")] {
            rig.script.fail(key, 2);
            let events = [1, 2, 3, 4, 5].map(|n| noted(key, n));
            assert_eq!(deliver(&consumer, &events[0]).await, Outcome::Handled);
            assert!(matches!(deliver(&consumer, &events[1]).await, Outcome::Parked { error, .. } if error == "it is broken"));
            assert_eq!(rig.parked(1).await, ["it is broken"]);
            assert_eq!(rig.script.calls(key, 2), 2);
            for event in &events[2..4] {
                assert_eq!(deliver(&consumer, event).await, Outcome::Waiting);
            }
            for event in &events[..4] {
                assert_eq!(deliver(&consumer, event).await, Outcome::Duplicate);
            }
            assert_eq!(deliver(&consumer, &noted(other, 1)).await, Outcome::Handled);
            assert_eq!(rig.effects(key).await, [1]);

            rig.script.fix(key, 2);
            tokio::join!(rig.retry(), deliver(&consumer, &events[4]));
            rig.until_drained().await;
            assert_eq!(rig.effects(key).await, [1, 2, 3, 4, 5]);
            warm_up(&consumer).await;
        }
    }

    async fn instances_that_each_get_every_event_keep_the_order_through_failures(pool) {
        let rig = rig!(pool);
        let events: std::sync::Arc<Vec<_>> = (0..450).map(|n| noted(&(n % 3).to_string(), n / 3)).collect::<Vec<_>>().into();
        let (mut random, mut instances) = (fastrand::Rng::with_seed(7), tokio::task::JoinSet::new());
        let mut broken: Vec<_> = (0..12).map(|_| (random.u8(..3).to_string(), random.i64(0..150))).collect();
        broken.iter().for_each(|(key, n)| rig.script.fail(key, *n));
        let consumers = [(); 3].map(|()| rig.consumer().max_attempts(1_000_000));
        for consumer in consumers.clone() {
            let events = events.clone();
            instances.spawn(async move {
                for event in &*events {
                    deliver(&consumer, event).await;
                }
            });
        }
        until("each has failed", async || {
            for (key, n) in broken.extract_if(.., |(key, n)| rig.script.calls(key, *n) > 1) {
                rig.script.fix(&key, n);
            }
            broken.is_empty()
        })
        .await;
        instances.join_all().await;
        rig.until_drained().await;
        for key in ["0", "1", "2"] {
            assert_eq!(rig.effects(key).await, (0..150).collect::<Vec<_>>(), "{key}");
        }
    }

    async fn a_failure_in_a_shared_transaction_costs_the_others_no_attempt(pool) {
        let rig = rig!(pool);
        let consumer = rig.consumer().max_attempts(1);
        rig.script.fail("k", 0);
        rig.script.fail("k", 45);
        for n in 0..60 {
            deliver(&consumer, &noted("k", n)).await;
        }
        rig.script.fix("k", 0);
        rig.retry().await;
        rig.until_rows("effects", 45).await;
        assert_eq!(rig.parked(1).await, ["it is broken"]);
        assert_eq!(rig.effects("k").await, (0..45).collect::<Vec<_>>());
        assert_eq!(rig.count("outbox_inbox_parked WHERE attempts + crashes = 0").await, 14);
    }

    async fn claims_are_pruned_and_a_parked_event_still_has_one_effect(pool) {
        let rig = rig!(pool);
        let consumer = rig.consumer().keep_claims(Duration::from_secs(1));
        let events = [noted("k", 1), noted("k", 2)];
        rig.script.fail("k", 1);
        for event in &events {
            deliver(&consumer, event).await;
        }
        rig.parked(1).await;
        rig.until_rows("outbox_inbox", 0).await;
        deliver(&consumer, &events[0]).await;
        rig.until_rows("outbox_inbox", 0).await;
        drop(consumer);

        let consumer = rig.consumer();
        rig.script.fix("k", 1);
        rig.retry().await;
        deliver(&consumer, &noted("k", 3)).await;
        rig.until_drained().await;
        for event in &events {
            assert_eq!(deliver(&consumer, event).await, Outcome::Duplicate);
        }
        assert_eq!(rig.effects("k").await, [1, 2, 3]);
    }

    async fn parking_stops_at_its_cap_and_goes_on_below_it(pool) {
        let rig = rig!(pool);
        let consumer = rig.consumer().max_parked(3);
        rig.script.fail("k", 1);
        for n in 1..=3 {
            deliver(&consumer, &noted("k", n)).await;
        }
        let (monitor, next) = (consumer.monitor(), noted("other", 1));
        until("it says so", async || monitor.stats().error().is_some_and(|error| error.contains("3 events are parked"))).await;
        assert!(monitor.is_live() && !monitor.is_ready());
        assert!(matches!(consumer.deliver(&next.as_envelope()).await, Err(Error::Full { .. })));

        rig.parked(1).await;
        rig.script.fix("k", 1);
        rig.retry().await;
        until("it is ready", async || monitor.is_ready()).await;
        assert_eq!(deliver(&consumer, &next).await, Outcome::Handled);
    }
}
