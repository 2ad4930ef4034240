//! What is particular to CDC mode. The other modules run in it too.

use std::sync::Arc;
use std::time::Duration;

use outbox_relay::{Error, Mode, Outbox, Relay};
use outbox_testbed::{Postgres, Program, run};

use crate::rig::{Answer, Rig, Running, one, until};

const SLOT: &str = "pg_replication_slots WHERE database = current_database()";

macro_rules! tests {
    ($($test:item)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs PostgreSQL: run `cargo xtask test`"]
        $test
    )*};
}

async fn until_streaming(relay: &Running) {
    until("it reads the WAL", async || relay.monitor.stats().reads_wal).await;
}

/// Writes several segments of WAL elsewhere, and waits until the slot keeps none of them.
async fn assert_slot_advances(rig: &Rig) {
    rig.sql("CREATE TABLE IF NOT EXISTS elsewhere (n int); INSERT INTO elsewhere SELECT generate_series(1, 300000)")
        .await;
    let end: String = sqlx::query_scalar("SELECT pg_current_wal_lsn()::text")
        .fetch_one(&rig.pool)
        .await
        .unwrap();
    let has_advanced = async || {
        // A slot can restart only from a record of the running transactions, as a checkpoint writes.
        rig.sql("CHECKPOINT").await;
        rig.count(&format!("{SLOT} AND restart_lsn >= '{end}'"))
            .await
            == 1
    };
    until("the slot has advanced", has_advanced).await;
}

tests! {
    async fn in_steady_state_the_table_is_not_queried_for_events() {
        let cluster = Postgres::start(&["log_statement=all"]);
        let rig = Rig::cdc(&cluster).await;
        let _relay = rig.start().await;
        let polls = || cluster.server.log().matches("FROM outbox_position").count();
        let before = polls();
        for number in 1..=50 {
            rig.enqueue("k", number).await;
            rig.until_empty().await;
        }
        assert_eq!(rig.sink.numbers("k"), (1..=50).collect::<Vec<_>>());
        // The scan of each minute may fall into this test.
        assert!(before > 0 && polls() <= before + 3, "{} polls", polls() - before);
    }

    async fn an_outbox_from_a_pool_streams_with_the_pools_options() {
        let rig = Rig::postgres(Postgres::shared()).await;
        let outbox = Outbox::from(sqlx::PgPool::connect(&rig.url).await.unwrap());
        outbox.migrate().await.unwrap();
        let relay = Running::spawn(Relay::new(outbox, rig.sink.clone()).mode(Mode::Cdc));
        until_streaming(&relay).await;
        rig.enqueue("k", 1).await;
        rig.sink.until("k", &[1]).await;
    }

    async fn a_transaction_larger_than_a_batch_passes_through_the_table() {
        let rig = Rig::cdc(Postgres::shared()).await;
        let relay = rig.run(rig.relay().batch_size(100)).await;
        rig.enqueue_many("order", "n % 500", 20_000).await;
        rig.enqueue("7", 20_001).await;
        rig.until_empty().await;
        until_streaming(&relay).await;
        rig.enqueue("7", 20_002).await;
        rig.until_empty().await;
        rig.sink.assert_in_order(20_002);
        assert_eq!(rig.sink.messages().len(), 20_002);
    }

    async fn a_lost_slot_or_publication_is_made_again_and_the_table_fills_the_gap() {
        let cluster = Postgres::start(&[]);
        let rig = Rig::cdc(&cluster).await;
        for number in [0, 3, 6] {
            let relay = rig.start().await;
            until_streaming(&relay).await;
            rig.sql(format!("SELECT pg_terminate_backend(active_pid) FROM {SLOT}; {}", one("k", number + 1))).await;
            rig.until_empty().await;
            relay.stop().await;
            rig.until_rows(SLOT, 0).await;
            rig.sql(one("k", number + 2) + &one("k", number + 3)).await;
        }
        let relay = rig.start().await;
        until_streaming(&relay).await;
        rig.sql("DO $$ BEGIN EXECUTE (SELECT format('ALTER PUBLICATION %s DROP TABLE outbox, outbox_queue', pubname) FROM pg_publication); END $$").await;
        rig.enqueue("k", 10).await;
        rig.sink.until("k", &(1..=10).collect::<Vec<_>>()).await;
        rig.until_rows("pg_publication_tables", 2).await;
        until_streaming(&relay).await;
    }

    async fn a_failover_to_a_server_without_the_slot_loses_nothing() {
        let mut cluster = Postgres::start(&[]);
        let rig = Rig::cdc(&cluster).await;
        rig.sink.answer(|_| Answer::Outage);
        let relay = rig.start().await;
        rig.enqueue_many("order", "'k'", 3).await;
        let mut backup = cluster.server.unprivileged(Program::POSTGRES.path().with_file_name("pg_basebackup"));
        run(backup.args(["--dbname", &rig.url, "-D", "standby", "--checkpoint=fast", "--no-sync"]));
        cluster.server.kill();
        for (from, to) in [("data", "failed"), ("standby", "data")] {
            std::fs::rename(cluster.server.folder().join(from), cluster.server.folder().join(to)).unwrap();
        }
        cluster.server.start();
        rig.enqueue("k", 4).await;
        rig.sink.recover();
        rig.until_empty().await;
        rig.until_rows(&format!("{SLOT} AND active"), 1).await;
        until_streaming(&relay).await;
        rig.sink.assert_in_order(4);
    }

    async fn modes_change_under_load_with_both_running() {
        let rig = Arc::new(Rig::postgres(Postgres::shared()).await);
        let (writing, shared) = (tokio::sync::watch::Sender::new(true), Arc::clone(&rig));
        let goes_on = writing.subscribe();
        let writer = tokio::spawn(async move {
            let mut events = 0;
            while *goes_on.borrow() {
                events += 1;
                shared.enqueue(&(events % 40).to_string(), events).await;
            }
            events as usize
        });
        let mut old = rig.start().await;
        for mode in [Mode::Cdc, Mode::Poll, Mode::Cdc] {
            let new = rig.run(rig.relay().mode(mode)).await;
            let both_work = async || [&old, &new].iter().all(|relay| relay.monitor.stats().published > 100);
            until("both have published", both_work).await;
            until_streaming(if mode == Mode::Cdc { &new } else { &old }).await;
            std::mem::replace(&mut old, new).stop().await;
        }
        writing.send_replace(false);
        let events = writer.await.unwrap();
        rig.until_empty().await;
        rig.sink.assert_in_order(events);
        assert_eq!((rig.sink.messages().len(), rig.sink.overlaps()), (events, 0));
    }

    async fn the_slot_advances_past_an_unconfirmed_event_which_a_standby_relay_then_delivers() {
        let cluster = Postgres::start(&[]);
        let rig = Rig::cdc(&cluster).await;
        let first = rig.run(rig.relay().lease(Duration::from_secs(2))).await;
        let second = rig.start().await;
        assert_slot_advances(&rig).await;
        rig.sink.answer(|_| Answer::Hold);
        rig.enqueue("k", 1).await;
        assert_slot_advances(&rig).await;
        until("the first has all", async || first.monitor.stats().partitions == 64 && rig.sink.in_flight() > 0).await;
        assert_eq!(second.monitor.stats().partitions, 0);
        assert!(matches!(rig.outbox.remove_cdc().await, Err(Error::Setting { .. })));

        first.task.abort();
        assert!(first.task.await.is_err());
        rig.sink.recover();
        rig.sink.until("k", &[1]).await;
        until_streaming(&second).await;
    }

    async fn an_event_that_waits_for_a_synchronous_standby_is_removed_once_it_is_visible() {
        let cluster = Postgres::start(&["synchronous_commit=local"]);
        let rig = Arc::new(Rig::cdc(&cluster).await);
        let waiting = "pg_stat_activity WHERE wait_event = 'SyncRep'";
        // It looks at the setting once in six minutes, so it is taken by surprise.
        let mut relay = rig.run(rig.relay().lease(Duration::from_secs(3600))).await;
        rig.until_rows("outbox_relays WHERE partitions = -1", 1).await;
        rig.sql("ALTER SYSTEM SET synchronous_standby_names = 'paused'").await;
        rig.sql("SELECT pg_reload_conf(); CHECKPOINT").await;
        for (number, early) in [(1, true), (2, false)] {
            let shared = Arc::clone(&rig);
            let commit = tokio::spawn(async move { shared.sql(format!("SET LOCAL synchronous_commit = on; {}", one("k", number))).await });
            rig.until_rows(waiting, 1).await;
            rig.enqueue("later", number).await;
            rig.sink.until("later", &(1..=number).collect::<Vec<_>>()).await;
            rig.until_empty().await;
            assert_eq!(rig.sink.numbers("k").contains(&number), early);
            rig.sql(format!("SELECT pg_cancel_backend(pid) FROM {waiting}")).await;
            commit.await.unwrap();
            rig.until_empty().await;
            relay.stop().await;
            relay = Running::spawn(rig.relay());
            rig.until_rows("outbox_relays WHERE NOT standby", 1).await;
        }
        assert_eq!(rig.sink.numbers("k"), [1, 2]);
    }

    async fn the_server_can_shut_down_whatever_the_broker_does() {
        let mut cluster = Postgres::start(&[]);
        let rig = Rig::cdc(&cluster).await;
        let relay = rig.start().await;
        for (number, answer) in [(1, Answer::Confirm), (2, Answer::Outage)] {
            rig.sink.answer(move |_| answer);
            rig.enqueue("k", number).await;
            let mut control = cluster.server.unprivileged(Program::POSTGRES.path().with_file_name("pg_ctl"));
            run(control.args(["stop", "-D", "data", "-m", "fast"]));
            assert!(!cluster.server.log().contains("replication timeout"));
            cluster.server.start();
            rig.until_rows(&format!("{SLOT} AND active"), 1).await;
            until_streaming(&relay).await;
        }
        rig.sink.recover();
        rig.until_empty().await;
        rig.sink.assert_in_order(2);
    }
}
