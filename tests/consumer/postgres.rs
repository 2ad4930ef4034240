//! Outages, conflicts, locks and grants.

use std::time::Duration;

use outbox_consumer::{Error, Outcome};
use outbox_testbed::Postgres;
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use tokio::sync::watch;

use crate::databases::postgres;
use crate::rig::{Act, Rig, deliver, noted, rig, until, warm_up};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_database_that_dies_or_freezes_under_a_handler_uses_no_attempt() {
    let mut cluster = Postgres::start(&[]);
    let options = PgPoolOptions::new().acquire_timeout(Duration::from_secs(1));
    let rig = rig!(options.connect(&cluster.create_database()).await.unwrap());
    let consumer = rig
        .consumer()
        .max_attempts(1)
        .timeout(Duration::from_secs(1));
    for (n, signal) in [(1, "KILL"), (2, "STOP"), (3, "KILL"), (4, "STOP")] {
        let (event, monitor) = (noted("k", n), consumer.monitor());
        rig.script.on("k", n, Act::Run("SELECT pg_sleep(600)"));
        let break_it = async {
            until("the handler runs", async || rig.script.calls("k", n) == 1).await;
            if signal == "KILL" {
                cluster.server.kill()
            } else {
                cluster.server.signal(signal)
            }
            rig.script.fix("k", n);
        };
        let envelope = event.as_envelope();
        let (outcome, ()) = tokio::join!(consumer.deliver(&envelope), break_it);
        assert!(
            matches!(outcome, Err(Error::Database { .. })),
            "{outcome:?}"
        );
        until("it says so", async || {
            monitor.stats().database_error.is_some()
        })
        .await;
        cluster.server.kill();
        cluster.server.start();
        until("it is taken", async || {
            consumer.deliver(&envelope).await.is_ok()
        })
        .await;
        rig.until_drained().await;
        until("it is ready", async || monitor.is_ready()).await;
        if n == 2 {
            warm_up(&consumer).await;
        }
    }
    assert_eq!(
        (rig.effects("k").await, consumer.monitor().stats().failures),
        (vec![1, 2, 3, 4], 0)
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_lost_deadlock_or_serialization_uses_no_attempt() {
    let rig = rig!(postgres().await.0);
    let consumer = rig.consumer().max_attempts(1);
    let conflicts = [
        "DO $$ BEGIN RAISE deadlock_detected; END $$",
        "DO $$ BEGIN RAISE serialization_failure; END $$",
    ];
    for (n, sql) in (1..).zip(conflicts) {
        let event = noted("k", n);
        rig.script.on(
            "k",
            n,
            if n == 1 {
                Act::Run(sql)
            } else {
                Act::Wrap(sql)
            },
        );
        let is_tried_again = async || {
            drop(consumer.deliver(&event.as_envelope()).await);
            rig.script.calls("k", n) >= 5
        };
        until("it has been tried again and again", is_tried_again).await;
        rig.script.fix("k", n);
        deliver(&consumer, &event).await;
        rig.until_drained().await;
        warm_up(&consumer).await;
    }
    assert_eq!(
        (rig.effects("k").await, consumer.monitor().stats().failures),
        (vec![1, 2], 0)
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_statement_that_hangs_is_ended_and_other_keys_go_on_meanwhile() {
    let rig = rig!(postgres().await.0);
    let consumer = rig
        .consumer()
        .max_attempts(1)
        .timeout(Duration::from_secs(2));
    warm_up(&consumer).await;
    rig.script.on("k", 1, Act::Run("SELECT pg_sleep(600)"));
    let beside = async {
        until("the handler runs", async || rig.script.calls("k", 1) == 1).await;
        deliver(&consumer, &noted("other", 1)).await
    };
    let event = noted("k", 1);
    assert_eq!(
        tokio::join!(deliver(&consumer, &event), beside).1,
        Outcome::Handled
    );
    assert!(rig.parked(1).await[0].contains("did not finish"));
    rig.until_rows(
        "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'",
        0,
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn an_event_that_arrives_while_the_last_parked_one_is_handled_comes_after_it() {
    let rig = rig!(postgres().await.0);
    let (consumer, (go, until_then)) = (rig.consumer(), watch::channel(false));
    rig.script.fail("k", 1);
    deliver(&consumer, &noted("k", 1)).await;
    rig.parked(1).await;
    rig.script.fix("k", 1);
    rig.script.on("k", 1, Act::Wait(until_then));
    rig.retry().await;
    until("the retry runs", async || rig.script.calls("k", 1) == 3).await;
    assert_eq!(
        deliver(&rig.consumer(), &noted("k", 2)).await,
        Outcome::Waiting
    );
    go.send_replace(true);
    rig.until_drained().await;
    assert_eq!(rig.effects("k").await, [1, 2]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_role_is_told_its_grants_and_needs_no_others() {
    let owner = rig!(postgres().await.0);
    owner
        .sql("CREATE ROLE consuming LOGIN; GRANT ALL ON effects TO consuming")
        .await;
    let pool = PgPool::connect_with(
        (*owner.pool.connect_options())
            .clone()
            .username("consuming"),
    )
    .await
    .unwrap();
    let rig = Rig {
        pool,
        script: owner.script.clone(),
    };
    let Err(Error::Privilege { fix, .. }) = rig.consumer().run().await else {
        panic!("it has started")
    };
    owner.sql(&fix).await;
    let consumer = rig.consumer();
    rig.script.fail("k", 1);
    deliver(&consumer, &noted("k", 1)).await;
    rig.parked(1).await;
    rig.script.fix("k", 1);
    owner.retry().await;
    rig.until_drained().await;
    assert_eq!(rig.effects("k").await, [1]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn an_event_that_always_runs_out_of_memory_is_parked() {
    let rig = rig!(postgres().await.0);
    let consumer = rig.consumer();
    rig.script
        .on("k", 1, Act::Run("DO $$ BEGIN RAISE out_of_memory; END $$"));
    deliver(&consumer, &noted("k", 1)).await;
    assert!(rig.parked(1).await[0].contains("out_of_memory"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_handler_has_the_session_s_own_lock_timeout() {
    let rig = rig!(postgres().await.0);
    let consumer = rig.consumer();
    for key in ["guarded", "plain"] {
        rig.script.on(
            key,
            1,
            Act::Run("DO $$ BEGIN ASSERT current_setting('lock_timeout') = '0'; END $$"),
        );
        assert_eq!(deliver(&consumer, &noted(key, 1)).await, Outcome::Handled);
        warm_up(&consumer).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_failed_savepoint_gives_no_later_event_a_second_effect() {
    let rig = rig!(postgres().await.0);
    let consumer = rig.consumer().max_attempts(1);
    rig.script.fail("k", 0);
    rig.script.on("k", 20, Act::FailSavepoint);
    for n in 0..40 {
        deliver(&consumer, &noted("k", n)).await;
    }
    rig.script.fix("k", 0);
    rig.retry().await;
    rig.until_rows(
        "outbox_inbox_parked WHERE state = 'waiting' AND due_at IS NOT NULL",
        19,
    )
    .await;
    assert!(rig.parked(1).await[0].contains("its transaction had ended"));
    assert_eq!(rig.effects("k").await, (0..20).collect::<Vec<_>>());
}
