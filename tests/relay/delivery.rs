//! Never lost, in order, and with no collateral stall.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use outbox_relay::Error;

use crate::rig::{Answer, INSERT, number, one, suite, until};

suite! { [everywhere]
    async fn a_transaction_arrives_in_call_order_whatever_the_writers_clocks(rig) {
        let relay = rig.start().await;
        rig.enqueue_many("order", "'one'", 1000).await;
        for (number, year) in [(1001, 2999), (1002, 1999), (1003, 2500)] {
            rig.sql(format!(
                "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, occurred_at) \
                 VALUES ('order', 'one', 'Noted', 1, '{number}', '{year}-01-01T00:00:00Z')"
            ))
            .await;
        }
        rig.until_empty().await;
        relay.stop().await;
        assert_eq!(rig.sink.numbers("one"), (1..=1003).collect::<Vec<_>>());
        assert_eq!(rig.sink.overlaps(), 0);
        assert!(!rig.is_postgres() || rig.count("outbox_queue").await == 0);
    }

    async fn a_backlog_drains_and_the_relay_returns(rig) {
        rig.enqueue_many("order", "n % 97", 5000).await;
        rig.relay().batch_size(300).until_empty().run().await.unwrap();
        rig.sink.assert_in_order(5000);
        assert_eq!((rig.sink.messages().len(), rig.count("outbox").await, rig.count("outbox_relays").await), (5000, 0, 0));
    }

    async fn a_rollback_is_never_delivered(rig) {
        let _relay = rig.start().await;
        rig.begin(one("k", 1)).await.rollback().await.unwrap();
        rig.sql(format!("BEGIN; {} DELETE FROM outbox; COMMIT", one("k", 2))).await;
        rig.enqueue("k", 3).await;
        rig.sink.until("k", &[3]).await;
        if rig.is_postgres() {
            rig.until_rows("outbox_queue", 0).await;
        }
    }

    async fn large_payloads_arrive_whole_in_small_batches(rig) {
        let _relay = rig.run(rig.relay().batch_bytes(1024)).await;
        let mut random = fastrand::Rng::with_seed(1);
        let noise: String = (0..300_000).map(|_| random.alphanumeric()).collect();
        let payloads = [format!("\"{noise}\""), format!("[{}1.50]", "0 ,\r\n".repeat(200_000)), r#""\u0000é""#.to_owned()];
        for payload in &payloads {
            rig.sql(format!("{INSERT} VALUES ('order', 'k', 'Noted', 1, '{payload}')")).await;
        }
        rig.until_empty().await;
        assert!(rig.sink.messages().iter().map(outbox_relay::Message::payload).eq(payloads.iter().map(String::as_bytes)));
    }

    async fn an_outage_parks_nothing_and_loses_nothing(rig) {
        rig.sink.answer(|_| Answer::Outage);
        let relay = rig.start().await;
        rig.enqueue_many("order", "n % 3", 30).await;
        until("it has retried, and tells so", async || {
            let (stats, status) = (relay.monitor.stats(), rig.outbox.status().await.unwrap());
            stats.failures >= 18 && stats.pending == 30 && status.relays[0].error.as_deref() == Some("order: down\\u{0}")
        })
        .await;
        assert!(relay.monitor.is_live() && !relay.monitor.is_ready());
        assert_eq!(rig.count("outbox_parked").await, 0);
        rig.sink.recover();
        rig.until_empty().await;
        rig.sink.assert_in_order(30);
        until("it is ready again", async || relay.monitor.is_ready()).await;
    }

    async fn a_backlog_that_cannot_move_delays_nothing_else(rig) {
        for (round, answer) in [(1, Answer::Outage), (2, Answer::Hold)] {
            rig.sink.answer_if(answer, |message| message.aggregate().starts_with("missing") || message.key().starts_with("bad"));
            let relay = rig.run(rig.relay().batch_size(50)).await;
            rig.enqueue_many(&format!("missing{round}"), "n % 700", 1500).await;
            rig.enqueue_many("order", &format!("'bad{round}'"), 1500).await;
            rig.enqueue("good", round).await;
            rig.sink.until("good", &[1, 2][..round as usize]).await;
            rig.sink.recover();
            rig.until_empty().await;
            rig.sink.assert_in_order(3001 * round as usize);
            relay.stop().await;
        }
        assert_eq!((rig.sink.messages().len(), rig.sink.overlaps()), (6002, 0));
    }

    async fn an_event_stays_until_it_is_confirmed_and_many_keys_fly_at_once(rig) {
        rig.sink.answer(|_| Answer::Hold);
        let _relay = rig.start().await;
        rig.enqueue_many("order", "n % 40", 80).await;
        until("each key has one in flight", async || rig.sink.in_flight() == 40).await;
        rig.sink.answer_if(Answer::Hold, |message| number(message) == 7);
        rig.until_rows("outbox", 2).await;
        assert_eq!(rig.count("outbox WHERE aggregateid = '7'").await, 2);
    }

    async fn after_a_failed_delete_the_retry_carries_the_same_id(rig) {
        rig.sql(if rig.is_sqlite() {
            "CREATE TRIGGER failpoint BEFORE DELETE ON outbox BEGIN SELECT RAISE(ABORT, 'failpoint'); END"
        } else if rig.is_mysql() {
            "CREATE TRIGGER failpoint BEFORE DELETE ON outbox FOR EACH ROW SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'failpoint'"
        } else {
            "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'failpoint'; END $$; \
             CREATE TRIGGER failpoint BEFORE DELETE ON outbox FOR EACH ROW EXECUTE FUNCTION fail()"
        })
        .await;
        let first = rig.run(rig.relay().lease(Duration::from_secs(1))).await;
        rig.enqueue("k", 1).await;
        let has_failed = |monitor: &outbox_relay::Monitor| monitor.stats().database_error.is_some_and(|error| error.contains("failpoint"));
        until("the delete has failed", async || has_failed(&first.monitor)).await;
        first.task.abort();
        let second = rig.start().await;
        until("the delete has failed again", async || has_failed(&second.monitor)).await;
        rig.sql(if rig.is_postgres() { "DROP TRIGGER failpoint ON outbox" } else { "DROP TRIGGER failpoint" }).await;
        rig.until_empty().await;
        let messages = rig.sink.messages();
        assert_eq!((messages.len(), messages[0].id()), (2, messages[1].id()));
        if rig.is_postgres() {
            rig.until_rows("outbox_queue", 0).await;
        }
    }

    async fn a_crash_before_the_confirm_loses_nothing(rig) {
        rig.sink.answer(|_| Answer::Hold);
        let first = rig.run(rig.relay().lease(Duration::from_secs(1))).await;
        rig.enqueue_many("order", "'k'", 3).await;
        until("one is in flight", async || rig.sink.in_flight() == 1).await;
        first.task.abort();
        assert!(first.task.await.is_err());
        rig.sink.recover();
        let _second = rig.start().await;
        rig.sink.until("k", &[1, 2, 3]).await;
    }

    async fn a_shutdown_finishes_what_is_in_flight_and_hands_over(rig) {
        rig.sink.answer(|_| Answer::Hold);
        let first = rig.run(rig.relay().lease(Duration::from_secs(3600))).await;
        rig.enqueue_many("order", "n % 10", 50).await;
        until("each key has one in flight", async || rig.sink.in_flight() == 10).await;
        drop(first.stop);
        until("it starts no more", async || first.monitor.stats().partitions == 0).await;
        rig.sink.recover();
        first.task.await.unwrap().unwrap();
        assert_eq!(rig.count("outbox").await, 40);
        let _second = rig.start().await;
        rig.until_empty().await;
        rig.sink.assert_in_order(50);
        assert_eq!(rig.sink.messages().len(), 50);
    }

    async fn relays_that_come_and_go_never_share_a_key(rig) {
        let (rig, writing) = (Arc::new(rig), Arc::new(AtomicBool::new(true)));
        let writer = tokio::spawn({
            let (rig, writing) = (Arc::clone(&rig), Arc::clone(&writing));
            async move {
                let mut events = 0;
                while writing.load(Ordering::Relaxed) {
                    events += 1;
                    rig.enqueue(&(events % 50).to_string(), events).await;
                    // SQLite's lock has no queue, so a writer that never rests would keep it.
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
                events as usize
            }
        });
        let mut relays = std::collections::VecDeque::new();
        for _ in 0..4 {
            relays.push_back(rig.start().await);
            if relays.len() == 3 {
                relays.pop_front().unwrap().stop().await;
            }
        }
        until("they share all 64", async || relays.iter().map(|relay| relay.monitor.stats().partitions).sum::<u32>() == 64).await;
        writing.store(false, Ordering::Relaxed);
        let events = writer.await.unwrap();
        rig.until_empty().await;
        rig.sink.assert_in_order(events);
        assert_eq!((rig.sink.messages().len(), rig.sink.overlaps()), (events, 0));
    }

    async fn tables_of_another_version_are_refused(rig) {
        let relay = rig.start().await;
        rig.sql("INSERT INTO outbox_migrations (version) VALUES (99)").await;
        assert!(matches!(relay.task.await.unwrap(), Err(Error::Newer { found: 99, .. })));
        assert!(matches!(rig.relay().run().await, Err(Error::Newer { .. })));
        rig.sql("DROP TABLE outbox_migrations").await;
        assert!(matches!(rig.relay().run().await, Err(Error::NotMigrated { found: 0, .. })));
    }
}
