//! Handlers that go wrong.

use std::process::Command;
use std::time::Duration;

use outbox_consumer::{Envelope, Error, Outcome};
use outbox_runtime::Dialect;
use sqlx::SqlitePool;
use tokio::sync::{oneshot, watch};

use crate::databases::{dialect, on_all, on_both, sqlite};
use crate::rig::{Act, Rig, Script, deliver, noted, rig, until, warm_up};

on_all! {
    async fn a_panic_a_hang_and_any_text_are_failures_of_bounded_size(pool) {
        let rig = rig!(pool);
        let (_never, until_then) = watch::channel(false);
        let acts = [Act::Panic, Act::Wait(until_then), Act::Fail("a\0b".to_owned()), Act::Fail("é".repeat(5_000_000))];
        let consumer = rig.consumer().timeout(Duration::from_secs(1)).max_attempts(1);
        for (key, act) in acts.into_iter().enumerate() {
            rig.script.on(&key.to_string(), 1, act);
            assert!(matches!(deliver(&consumer, &noted(&key.to_string(), 1)).await, Outcome::Parked { .. }));
        }
        let errors = rig.parked(4).await;
        assert_eq!(errors[0], "the handler panicked: it is broken");
        assert!(errors[1].contains("did not finish within 1s"), "{}", errors[1]);
        assert_eq!((&*errors[2], &errors[3]), ("a\0b", &("é".repeat(2000) + "…")));
        assert_eq!((rig.count("effects").await, consumer.monitor().stats().failures), (0, 4));
    }

    async fn a_transaction_that_the_handler_has_lost_is_not_taken_for_handled(pool) {
        let rig = rig!(pool);
        rig.sql("CREATE TABLE once (n integer PRIMARY KEY); INSERT INTO once VALUES (1)").await;
        let consumer = rig.consumer();
        // It is a wrong statement for PostgreSQL, and one that rolls back for SQLite.
        let first = if dialect(&rig.pool) == Dialect::MySql { "ROLLBACK; INSERT INTO once VALUES (2)" } else { "INSERT OR ROLLBACK INTO once VALUES (1)" };
        for (round, sql) in (1..).zip([first, "ROLLBACK"]) {
            rig.script.on(sql, 1, Act::Swallow(sql));
            assert!(matches!(deliver(&consumer, &noted(sql, 1)).await, Outcome::Parked { .. }), "{sql}");
            assert!(rig.parked(round).await.iter().all(|error| error.contains("its transaction had ended")));
            assert!(rig.effects(sql).await.is_empty());
            assert_eq!(rig.count("once").await, 1);
            warm_up(&consumer).await;
        }
    }

    async fn what_cannot_be_decoded_is_kept_byte_for_byte(pool) {
        let rig = rig!(pool);
        let consumer = rig.consumer();
        for (n, body) in [&b""[..], b"\xff\0", br#"{"key":"k"}"#].into_iter().enumerate() {
            let (id, key) = (uuid::Uuid::now_v7().to_string(), format!("\0'{}{n}", "é".repeat(5000)));
            let headers = [("ce_id", &*id), ("ce_type", "Noted"), ("ce_dataversion", "1"), ("ce_partitionkey", &key),
                           ("ce_subject", "account"), ("ce_time", "2026-03-03T10:00:00Z"), ("odd", "\0")];
            let outcome = consumer.deliver(&Envelope::from_headers(headers, body).unwrap()).await.unwrap();
            assert!(matches!(outcome, Outcome::Parked { error, .. } if error.contains("malformed payload")));
            let kept = sqlx::query_scalar("SELECT payload, aggregateid FROM outbox_inbox_parked ORDER BY seq DESC");
            let kept: Vec<u8> = kept.fetch_one(&rig.pool).await.unwrap();
            assert_eq!(kept, body);
        }
        assert_eq!(rig.parked(3).await.len(), 3);
        assert_eq!(deliver(&consumer, &noted("k", 1)).await, Outcome::Handled);
    }

    async fn a_shutdown_lets_a_handler_finish_or_rolls_it_back(pool) {
        let rig = rig!(pool);
        for (n, grace) in [(1, Duration::from_secs(60)), (2, Duration::ZERO)] {
            let (consumer, (go, until_then), (stop, stopped)) = (rig.consumer().grace(grace), watch::channel(false), oneshot::channel());
            rig.script.on("k", n, Act::Wait(until_then));
            let running = tokio::spawn(consumer.clone().run_until(async { stopped.await.unwrap() }));
            let clone = consumer.clone();
            let delivering = tokio::spawn(async move { clone.deliver(&noted("k", n).as_envelope()).await });
            until("the handler runs", async || rig.script.calls("k", n) == 1).await;
            stop.send(()).unwrap();
            if n == 1 {
                let is_refused = async || {
                    let other = noted("other", 1);
                    let outcome = tokio::time::timeout(Duration::from_millis(50), consumer.deliver(&other.as_envelope())).await;
                    matches!(outcome, Ok(Err(Error::Stopped { .. })))
                };
                until("it takes no more", is_refused).await;
                go.send_replace(true);
            }
            running.await.unwrap().unwrap();
            assert_eq!(delivering.await.unwrap().is_ok(), n == 1);
            assert!(!consumer.monitor().is_live());
            assert_eq!(rig.effects("k").await, [1]);
        }
        assert_eq!(rig.count("outbox_inbox_parked WHERE attempts + crashes > 0").await, 0);
    }

    async fn missing_tables_and_wrong_settings_are_named_at_the_start(pool) {
        let rig = Rig { pool, script: Script::default() };
        let error = rig.consumer().run().await.unwrap_err();
        assert!(matches!(error, Error::NotMigrated { .. }) && error.to_string().contains("outbox migrate"));
        assert!(rig.consumer().concurrency(0).run().await.unwrap_err().to_string().contains("`concurrency`"));
    }
}

on_both! {
    async fn a_commit_that_a_constraint_refuses_is_a_failure(pool) {
        let rig = rig!(pool);
        rig.sql("CREATE TABLE tree (id integer PRIMARY KEY, parent integer REFERENCES tree DEFERRABLE INITIALLY DEFERRED)").await;
        rig.script.on("k", 1, Act::Run("INSERT INTO tree VALUES (1, 2)"));
        let consumer = rig.consumer();
        deliver(&consumer, &noted("k", 1)).await;
        assert!(rig.parked(1).await[0].contains("the commit was refused"));
        assert_eq!(deliver(&consumer, &noted("other", 1)).await, Outcome::Handled);
    }
}

/// The consumer is this same test in another process.
#[tokio::test(flavor = "multi_thread")]
async fn an_event_that_ends_the_process_is_parked_after_some_restarts() {
    const DATABASE: &str = "OUTBOX_CRASH_ON";
    if let Ok(url) = std::env::var(DATABASE) {
        let rig = Rig {
            pool: SqlitePool::connect(&url).await.unwrap(),
            script: Script::default(),
        };
        rig.script.on("k", 2, Act::Abort);
        let relay = outbox_relay::Relay::new(rig.pool.clone(), rig.consumer());
        tokio::select! {
            outcome = relay.lease(Duration::from_secs(1)).run() => panic!("{outcome:?}"),
            _ = async { (rig.parked(1).await, rig.until_rows("outbox", 0).await) } => return,
        }
    }
    let (pool, files) = sqlite().await;
    let rig = rig!(pool);
    for (key, n) in [("k", 1), ("k", 2), ("k", 3), ("other", 1)] {
        let row = format!(r#"('account', '{key}', 'Noted', 1, '{{"key":"{key}","n":{n}}}')"#);
        rig.sql(&format!(
            "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) VALUES {row}"
        ))
        .await;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([
        "--exact",
        "failures::an_event_that_ends_the_process_is_parked_after_some_restarts",
    ]);
    command.env(
        DATABASE,
        format!("sqlite://{}/test.db", files.path().display()),
    );
    let codes = [(); 4].map(|()| command.output().unwrap().status.code().unwrap());
    assert_eq!(codes, [70, 70, 70, 0]);
    assert!(rig.parked(1).await[0].contains("the process has ended"));
    assert_eq!(
        (rig.effects("k").await, rig.effects("other").await),
        (vec![1], vec![1])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_that_holds_sqlite_past_the_timeout_is_a_failure() {
    let (pool, _files) = sqlite().await;
    let impatient = (*pool.connect_options())
        .clone()
        .busy_timeout(Duration::from_millis(20));
    let rig = rig!(SqlitePool::connect_with(impatient).await.unwrap());
    let slow = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000) SELECT count(*) FROM n";
    rig.script.on("k", 1, Act::Run(slow));
    let (consumer, event) = (
        rig.consumer()
            .max_attempts(1)
            .timeout(Duration::from_millis(30)),
        noted("k", 1),
    );
    until("it is taken", async || {
        consumer.deliver(&event.as_envelope()).await.is_ok()
    })
    .await;
    assert!(rig.parked(1).await[0].contains("did not finish"));
}
