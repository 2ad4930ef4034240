//! No key waits for another. These tests count what went first; the benchmark has the times.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use outbox_relay::{Failure, Message, Relay, Sink};

use crate::rig::{Answer, INSERT, Recorder, Rig, Running, suite, until};

/// While it is on, it takes its time over the aggregate `busy` and the keys that start so.
#[derive(Clone)]
struct Slow {
    recorder: Recorder,
    delay: Duration,
    is_on: Arc<AtomicBool>,
}

impl Sink for Slow {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let is_busy = message.aggregate() == "busy" || message.key().starts_with("busy");
        if is_busy && self.is_on.load(Ordering::Relaxed) {
            tokio::time::sleep(self.delay).await;
        }
        self.recorder.publish(message).await
    }

    fn concurrency(&self) -> usize {
        8
    }
}

/// Behind the backlog, events of `others` must arrive while most of it waits. Then all of it arrives in order.
async fn overtake(rig: &Rig, backlog: (&str, &str), delay_ms: u64, others: &[&str]) {
    const EVENTS: u32 = 4000;
    let sink = Slow {
        recorder: rig.sink.clone(),
        delay: Duration::from_millis(delay_ms),
        is_on: Arc::new(true.into()),
    };
    let relay = Relay::new(rig.outbox.clone(), sink.clone()).mode(rig.mode);
    let relay = rig.run(relay.batch_size(100)).await;
    rig.enqueue_many(backlog.0, backlog.1, EVENTS).await;
    for (number, aggregate) in (1..).zip(others.iter().cycle().take(4)) {
        rig.sql(format!(
            "{INSERT} VALUES ('{aggregate}', 'new', 'Noted', 1, '{number}')"
        ))
        .await;
        rig.sink
            .until("new", &(1..=number).collect::<Vec<_>>())
            .await;
    }
    assert!(rig.sink.messages().len() < EVENTS as usize / 2);

    sink.is_on.store(false, Ordering::Relaxed);
    rig.until_empty().await;
    relay.stop().await;
    rig.sink.assert_in_order(EVENTS as usize + 4);
    assert_eq!(
        (rig.sink.messages().len(), rig.sink.overlaps()),
        (EVENTS as usize + 4, 0)
    );
}

suite! { [everywhere]
    async fn other_keys_and_aggregates_pass_one_busy_key(rig) {
        overtake(&rig, ("order", "'busy é/''%'"), 10, &["order", "invoice"]).await;
    }

    async fn other_keys_pass_a_few_busy_ones(rig) {
        let key = "CASE n % 3 WHEN 0 THEN 'busy0' WHEN 1 THEN 'busy1' ELSE 'busy2' END";
        overtake(&rig, ("order", key), 30, &["order"]).await;
    }

    async fn other_keys_pass_one_that_takes_two_seconds_an_event(rig) {
        overtake(&rig, ("order", "'busy'"), 2000, &["order"]).await;
    }

    async fn other_aggregates_pass_a_busy_one(rig) {
        overtake(&rig, ("busy", "n % 500"), 150, &["invoice"]).await;
    }

    async fn many_rejected_keys_are_parked_in_batches_and_hold_their_later_events(rig) {
        rig.sink.answer_if(Answer::Reject, |message| message.key() != "good" && crate::rig::number(message) <= 3000);
        let _relay = rig.start().await;
        rig.enqueue_many("order", "n % 3000", 4000).await;
        rig.enqueue("good", 1).await;
        rig.sink.until("good", &[1]).await;
        rig.until_rows("outbox_parked", 4000).await;
        assert_eq!((rig.count("outbox_parked WHERE reason IS NOT NULL").await, rig.sink.messages().len()), (3000, 1));
    }

    async fn a_relay_takes_over_from_its_last_life_and_shares_with_a_live_namesake(rig) {
        let named = |name| rig.relay().name(name).lease(Duration::from_secs(3600));
        let killed = rig.run(named("a")).await;
        killed.task.abort();
        assert!(killed.task.await.is_err());
        // It has missed one renewal, and its lease has most of an hour to go.
        rig.sql(if rig.is_postgres() {
            "UPDATE outbox_relays SET renewed_at = renewed_at - interval '7 minutes'"
        } else if rig.is_mysql() {
            "UPDATE outbox_relays SET renewed_at = renewed_at - INTERVAL 7 MINUTE"
        } else {
            "UPDATE outbox_relays SET renewed_at = strftime('%Y-%m-%dT%H:%M:%fZ', renewed_at, '-7 minutes')"
        })
        .await;
        let stranger = Running::spawn(named("b"));
        rig.until_rows("outbox_relays", 2).await;
        stranger.stop().await;
        assert_eq!(rig.count("outbox_relays WHERE name = 'a'").await, 1);

        let short = || rig.relay().name("a").lease(Duration::from_secs(5));
        let reborn = Running::spawn(short());
        until("it has all partitions", async || reborn.monitor.stats().partitions == 64).await;
        let _namesake = Running::spawn(short());
        rig.until_rows("outbox_relays", 2).await;
        rig.enqueue_many("order", "n % 50", 1000).await;
        rig.until_empty().await;
        rig.sink.assert_in_order(1000);
        assert_eq!(rig.count("outbox_relays").await, 2);
    }
}

suite! { [postgres]
    async fn behind_an_old_snapshot_the_dead_rows_are_not_read_again(rig) {
        let _report = rig.begin("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM outbox").await;
        let relay = rig.start().await;
        for round in 0..20 {
            rig.enqueue_many(&format!("order{round}"), "n", 500).await;
            rig.until_empty().await;
        }
        relay.stop().await;
        // A backend reports its counts as it ends.
        rig.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity \
                 WHERE datname = current_database() AND backend_type = 'client backend' AND query LIKE '%outbox_queue%' \
                 AND pid <> pg_backend_pid()").await;
        let entries = "pg_stat_user_indexes WHERE relname = 'outbox_queue' AND idx_tup_read";
        until("the reads are counted", async || rig.count(&format!("{entries} >= 10000")).await == 1).await;
        assert_eq!(rig.count(&format!("{entries} < 60000")).await, 1);
    }
}
