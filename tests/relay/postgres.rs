//! What only a database with concurrent writers can show.

use std::sync::Arc;
use std::time::Duration;

use outbox_relay::{Error, Mode, Outbox};

use crate::rig::{Answer, INSERT, Rig, Running, one, suite, until};

suite! { [postgres]
    async fn open_transactions_delay_only_their_own_events(rig) {
        let relay = rig.run(rig.relay().lease(Duration::from_secs(1))).await;
        let _report = rig.begin("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; CREATE TABLE report AS SELECT 1").await;
        let slow = rig.begin(one("k", 3)).await;
        let stamped = rig.begin(one("early", 1) + "SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT s; CREATE TABLE other ()").await;
        let undone = rig.begin(one("k", 9) + "SET CONSTRAINTS ALL IMMEDIATE").await;
        rig.enqueue("k", 1).await;
        rig.sink.until("k", &[1]).await;
        undone.rollback().await.unwrap();
        relay.stop().await;

        // This relay has never seen the stamped transaction begin.
        let _relay = Running::spawn(rig.relay());
        rig.enqueue("k", 2).await;
        rig.sink.until("k", &[1, 2]).await;
        slow.commit().await.unwrap();
        rig.sink.until("k", &[1, 2, 3]).await;
        stamped.commit().await.unwrap();
        rig.enqueue("early", 2).await;
        rig.sink.until("early", &[1, 2]).await;
    }

    async fn a_prepared_transaction_arrives_after_its_commit(rig) {
        let _relay = rig.start().await;
        let name = &rig.url[rig.url.len() - 8..];
        rig.sql(format!("BEGIN; {} PREPARE TRANSACTION '{name}'", one("late", 1))).await;
        for number in 1..=4 {
            rig.enqueue("k", number).await;
            rig.sink.until("k", &(1..=number).collect::<Vec<_>>()).await;
        }
        rig.sql(format!("COMMIT PREPARED '{name}'")).await;
        rig.enqueue("late", 2).await;
        rig.sink.until("late", &[1, 2]).await;
    }

    async fn concurrent_writers_are_delivered_in_commit_order(rig) {
        // The counter's lock decides the commit order, and each event is inserted before that lock is taken.
        rig.sql("CREATE TABLE counters AS SELECT key, 0 AS n FROM generate_series(0, 4) AS key; CREATE TABLE truth (token int, n int)").await;
        let _relays = [rig.start().await, rig.run(rig.relay().mode(Mode::Poll)).await];
        let rig = Arc::new(rig);
        let mut writers = tokio::task::JoinSet::new();
        for writer in 0..8 {
            let rig = Arc::clone(&rig);
            writers.spawn(async move {
                for token in writer * 150..(writer + 1) * 150 {
                    let key = token % 5;
                    let count = format!("UPDATE counters SET n = n + 1 WHERE key = {key} RETURNING n");
                    let sql = format!("{} WITH c AS ({count}) INSERT INTO truth SELECT {token}, n FROM c", one(&key.to_string(), token));
                    rig.begin(sql).await.commit().await.unwrap();
                }
            });
        }
        writers.join_all().await;
        rig.until_empty().await;
        for key in 0..5 {
            let truth = sqlx::query_scalar::<_, i32>("SELECT token FROM truth WHERE token % 5 = $1 ORDER BY n").bind(key);
            let truth: Vec<_> = truth.fetch_all(&rig.pool).await.unwrap().into_iter().map(i32::cast_unsigned).collect();
            assert_eq!(rig.sink.numbers(&key.to_string()), truth);
        }
    }

    async fn a_long_retry_holds_up_no_other_key_and_is_not_overtaken(rig) {
        rig.sink.answer_if(Answer::Reject, |message| message.key() == "bad");
        let _relay = rig.start().await;
        rig.enqueue("bad", 1).await;
        rig.until_rows("outbox_parked", 1).await;
        rig.sink.recover();
        let lock = rig.begin("UPDATE outbox_epoch SET epoch = epoch").await;
        let meanwhile = async {
            for number in 2..=4 {
                rig.sql(one("bad", number) + &one("good", number)).await;
                rig.sink.until("good", &(2..=number).collect::<Vec<_>>()).await;
            }
            lock.commit().await.unwrap();
            rig.enqueue("bad", 5).await;
        };
        assert_eq!(tokio::join!(rig.outbox.retry(&outbox_relay::Selection::All), meanwhile).0.unwrap(), 1);
        rig.sink.until("bad", &[1, 2, 3, 4, 5]).await;
    }

    async fn what_commits_is_delivered_though_its_row_was_updated(rig) {
        let _relay = rig.run(rig.relay().batch_bytes(1024)).await;
        let large = format!("{INSERT} VALUES ('order', 'large', 'Noted', 1, to_json(repeat('x', 5000)));");
        rig.sql(format!("{large} {} UPDATE outbox SET payload = '1';", one("k", 9))).await;
        rig.enqueue("k", 2).await;
        rig.sink.until("k", &[1, 2]).await;
    }

    async fn a_row_without_a_stamp_is_swept_up(rig) {
        let unstamped = |number| format!("SET LOCAL session_replication_role = replica; {}", one("k", number));
        rig.sql(unstamped(1)).await;
        rig.relay().until_empty().run().await.unwrap();
        assert_eq!(rig.sink.numbers("k"), [1]);
        let _relay = rig.start().await;
        rig.sql(unstamped(2)).await;
        rig.sink.until("k", &[1, 2]).await;
    }

    async fn no_transaction_is_open_during_a_publish_and_lost_connections_heal(rig) {
        rig.sink.answer(|_| Answer::Hold);
        let _relay = rig.start().await;
        rig.enqueue("k", 1).await;
        until("it is in flight", async || rig.sink.in_flight() == 1).await;
        let relays = "pg_stat_activity WHERE datname = current_database() AND application_name = 'outbox'";
        assert_eq!(rig.count(&format!("{relays} AND state = 'idle in transaction'")).await, 0);
        assert!(rig.count(&format!("(SELECT pg_terminate_backend(pid) FROM {relays}) AS ended")).await > 0);
        rig.sink.recover();
        rig.enqueue("k", 2).await;
        rig.until_empty().await;
        assert_eq!(rig.sink.numbers("k"), [1, 2]);
    }

    async fn a_pool_lends_its_settings_and_serializable_does_no_harm(rig) {
        let pool = sqlx::postgres::PgPoolOptions::new().max_connections(1).after_connect(|connection, _| {
            Box::pin(async {
                let settings = "SET search_path = other; SET default_transaction_isolation = serializable; \
                                SET TimeZone = 'Asia/Kolkata'; SET DateStyle = German";
                sqlx::raw_sql(settings).execute(connection).await.map(drop)
            })
        });
        rig.sql("CREATE SCHEMA other").await;
        let pool = pool.connect(&rig.url).await.unwrap();
        outbox_runtime::migrate(&pool).await.unwrap();
        let _relay = rig.run(rig.relay_on(pool.clone())).await;
        rig.enqueue("k", 1).await;
        let insert = "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, occurred_at) \
                      VALUES ('order', 'k', 'Noted', 1, '2', '2026-03-03 10:00:00.25Z')";
        sqlx::raw_sql(insert).execute(&pool).await.unwrap();
        rig.sink.until("k", &[2]).await;
        assert!(rig.sink.messages()[0].headers().any(|(name, value)| name == "ce-time" && value == "2026-03-03T10:00:00.25Z"));
    }

    async fn the_grants_that_the_error_names_are_enough(rig) {
        let (_, url) = relay_role(&rig).await;
        rig.sink.answer_if(Answer::Reject, |message| message.key() == "bad");
        rig.enqueue_many("order", "'bad'", 2).await;
        rig.sql(format!("SET LOCAL session_replication_role = replica; {}", one("k", 1))).await;
        let outbox = Outbox::connect(&url).await.unwrap();
        rig.relay_on(outbox.clone()).until_empty().run().await.unwrap();
        assert_eq!((rig.sink.numbers("k"), outbox.status().await.unwrap().parked[0].waiting), (vec![1], 1));
    }
}

/// A role with just the grants that a relay asks for, and its URL.
async fn relay_role(rig: &crate::rig::Rig) -> (String, String) {
    let role = format!("relay_{}", rig.url.rsplit('/').next().unwrap());
    rig.sql(format!("CREATE ROLE {role} LOGIN")).await;
    let url = rig.url.replace("postgres@", &format!("{role}@"));
    // The tables; and for CDC, replication and the publication.
    for _ in 0..if rig.mode == Mode::Cdc { 3 } else { 1 } {
        let refused = rig
            .relay_on(Outbox::connect(&url).await.unwrap())
            .run()
            .await;
        let Err(Error::Privilege { fix, .. }) = refused else {
            panic!("{refused:?}")
        };
        rig.sql(fix).await;
    }
    (role, url)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn the_first_event_of_a_backlog_needs_no_pass_over_it() {
    let rig = Rig::postgres(outbox_testbed::Postgres::shared()).await;
    rig.sql("ALTER TABLE outbox SET (autovacuum_enabled = off); ALTER TABLE outbox_queue SET (autovacuum_enabled = off); ANALYZE").await;
    rig.sql(format!(
        "{INSERT} SELECT 'order', n::text, 'Noted', 1, '1' FROM generate_series(1, 60000) AS n"
    ))
    .await;
    rig.sink.answer(|_| Answer::Hold);
    // A scan that read past its page would meet this row, and divide by zero.
    rig.sql(
        "ALTER TABLE outbox_queue RENAME TO stamps; \
         CREATE VIEW outbox_queue AS SELECT * FROM stamps WHERE 1 / (position - 4294967296 - 50000) IS NOT NULL",
    )
    .await;
    let relay = Running::spawn(rig.relay());
    until("events are in flight", async || rig.sink.in_flight() == 64).await;
    assert_eq!(relay.monitor.stats().database_error, None);
}
