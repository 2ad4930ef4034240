//! What can go wrong only on MySQL and MariaDB.

use std::time::{Duration, UNIX_EPOCH};

use outbox_relay::{Error, Mode, Outbox, Replay, Selection};
use outbox_testbed::{MySql, Vendor};
use sqlx::mysql::MySqlPoolOptions;
use sqlx::{AssertSqlSafe, Executor};

use crate::rig::{Answer, INSERT, Recorder, Rig, number, one, suite, until};

/// Leaves so many events of a key in the table that the relay has to remember what it has read.
async fn get_stuck(rig: &Rig, events: u32) {
    rig.sink
        .answer_if(Answer::Outage, |message| message.key() == "stuck");
    rig.enqueue_many("order", "'stuck'", events).await;
    rig.enqueue("signal", 1).await;
    rig.sink.until("signal", &[1]).await;
}

/// Waits for less than the minute after which a relay reads the whole table again.
async fn arrives_promptly(rig: &Rig, key: &str, numbers: &[u32]) {
    let arrival = tokio::time::timeout(Duration::from_secs(30), rig.sink.until(key, numbers));
    arrival.await.expect("it waits for a full scan");
}

suite! { [mysql]
    async fn later_events_flow_past_an_open_transaction_which_arrives_after_its_commit(rig) {
        let _relay = rig.run(rig.relay().batch_size(20)).await;
        let open = rig.begin(one("late", 1)).await;
        get_stuck(&rig, 400).await;
        rig.until_rows("outbox", 400).await;
        open.commit().await.unwrap();
        rig.enqueue("late", 2).await;
        arrives_promptly(&rig, "late", &[1, 2]).await;

        // With nothing after it to show that the table has changed.
        let open = rig.begin(one("late", 3)).await;
        rig.enqueue("stuck", 401).await;
        rig.enqueue("signal", 2).await;
        rig.sink.until("signal", &[1, 2]).await;
        open.commit().await.unwrap();
        arrives_promptly(&rig, "late", &[1, 2, 3]).await;
        rig.sink.recover();
        rig.until_empty().await;
        rig.sink.assert_in_order(406);
    }

    async fn numbers_that_start_again_under_a_relay_skip_nothing(rig) {
        rig.sink.answer_if(Answer::Reject, |message| message.key() == "bad");
        let _relay = rig.start().await;
        rig.enqueue_many("order", "'bad'", 100).await;
        rig.until_rows("outbox_parked", 100).await;
        rig.sql("TRUNCATE outbox").await;
        rig.enqueue_many("order", "'k'", 200).await;
        arrives_promptly(&rig, "k", &(1..=200).collect::<Vec<_>>()).await;
        assert!(rig.outbox.dead(&Selection::All, 9).await.unwrap().is_empty());
        rig.outbox.discard(&Selection::All, "").await.unwrap();
        assert_eq!(rig.count("outbox_discarded").await, 0);
    }

    async fn a_delete_spares_another_event_with_the_same_number(rig) {
        rig.sink.answer_if(Answer::Hold, |message| message.key() == "lost");
        let _relay = rig.start().await;
        rig.enqueue("lost", 1).await;
        until("it is in flight", async || rig.sink.in_flight() == 1).await;
        rig.sql(format!("TRUNCATE outbox; {}", one("k", 1))).await;
        rig.sink.recover();
        arrives_promptly(&rig, "k", &[1]).await;
    }

    async fn an_event_that_takes_the_number_of_one_in_flight_keeps_its_place(rig) {
        rig.sink.answer_if(Answer::Hold, |message| message.key() == "lost");
        let relay = rig.start().await;
        rig.enqueue("lost", 1).await;
        until("it is in flight", async || rig.sink.in_flight() == 1).await;
        rig.sql(format!("TRUNCATE outbox; {} {}", one("k", 1), one("k", 2))).await;
        until("it has noticed, or has sent the second", async || {
            relay.monitor.stats().database_error.is_some_and(|error| error.contains("emptied")) || !rig.sink.numbers("k").is_empty()
        })
        .await;
        rig.sink.recover();
        arrives_promptly(&rig, "k", &[1, 2]).await;
    }

    async fn idle_locks_are_deleted_and_a_held_key_delays_no_scheduled_event(rig) {
        rig.enqueue_many("order", "n", 3000).await;
        rig.sql("UPDATE outbox_key_locks SET locked_at = '2020-01-01'").await;
        let open = rig.begin(one("1", 9000)).await;
        rig.sql(format!("{} VALUES ('order', '1', 'Noted', 1, '8000', '2020-01-01')", INSERT.replace("outbox", "outbox_scheduled").replace(')', ", due_at)"))).await;
        let _relay = rig.start().await;
        rig.sink.until("1", &[1, 8000]).await;
        rig.until_rows("outbox_key_locks", 1).await;
        open.commit().await.unwrap();
        rig.sink.until("1", &[1, 8000, 9000]).await;
    }

    async fn keys_are_bytes_whatever_the_pools_settings(rig) {
        const SETTINGS: &str = "SET NAMES latin1, time_zone = '+05:30', sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES', \
                                autocommit = 0, sql_safe_updates = 1, sql_select_limit = 1";
        let pool = MySqlPoolOptions::new()
            .after_connect(|connection, _| Box::pin(async { connection.execute(SETTINGS).await.map(drop) }))
            .connect(&rig.url)
            .await
            .unwrap();
        let outbox = Outbox::from(pool.clone());
        rig.sink.answer_if(Answer::Reject, |message| message.key() == "e");
        let _relay = rig.run(rig.relay_on(outbox.clone()).retain(Duration::from_secs(600))).await;
        rig.enqueue("e", 1).await;
        rig.until_rows("outbox_parked", 1).await;
        let (keys, payload) = (["E", "é", "e ", "😀", "😁"], r#"{"z":1.0,  "a":18446744073709551615,"é":"😀"}"#);
        for key in keys {
            rig.sql(format!(
                "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, occurred_at) \
                 VALUES ('order', '{key}', 'Noted', 1, '{payload}', '2020-02-03 04:05:10.25')"
            ))
            .await;
        }
        until("all have come", async || rig.sink.messages().len() == keys.len()).await;
        for key in keys {
            let message = rig.sink.messages().into_iter().find(|message| message.key() == key).unwrap();
            assert_eq!(message.payload(), payload.as_bytes());
            assert!(message.headers().any(|(_, value)| value == "2020-02-03T04:05:10.25Z"));
        }
        rig.until_rows("outbox_retained", 5).await;
        for (key, copies) in [("e", 0), ("e ", 1), ("😀", 1)] {
            assert_eq!(Replay::new(outbox.clone()).key(key).count().await.unwrap(), copies);
        }
        assert!((0.0..600.0).contains(&outbox.status().await.unwrap().oldest_age_seconds));

        // The application's connections are as it has set them up.
        let mut connections = Vec::new();
        for _ in 0..=pool.size() {
            let mut connection = pool.acquire().await.unwrap();
            let zone = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM DUAL WHERE @@time_zone = '+05:30'");
            assert_eq!(zone.fetch_one(&mut *connection).await.unwrap(), 1);
            connections.push(connection);
        }
    }

    async fn writers_and_the_relay_never_wait_for_each_other(rig) {
        rig.sink.answer_if(Answer::Reject, |message| number(message) % 40 == 1);
        let relay = rig.run(rig.relay().retain(Duration::from_secs(600))).await;
        let open = rig.begin(one("open", 2)).await;
        let write = async |writer: u32| {
            let mut connection = rig.pool.acquire().await.unwrap();
            // MariaDB does not wait at all with 0, and MySQL takes it as 1.
            let strict = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET innodb_lock_wait_timeout = 0";
            connection.execute(strict).await.unwrap();
            for number in 2..=101 {
                let sql = format!("BEGIN; {} COMMIT", one(&writer.to_string(), number));
                connection.execute(sqlx::raw_sql(AssertSqlSafe(sql))).await.unwrap();
            }
        };
        tokio::join!(write(0), write(1), write(2), write(3));
        rig.until_rows("outbox_parked", 4 * 61).await;
        rig.until_rows("outbox", 4 * 61).await;
        assert_eq!(rig.outbox.discard(&Selection::All, "").await.unwrap(), 4);
        rig.until_rows("outbox", 4 * 21).await;
        rig.sink.recover();
        assert_eq!(rig.outbox.retry(&Selection::All).await.unwrap(), 4);
        rig.until_empty().await;
        assert_eq!(relay.monitor.stats().database_error, None);
        open.commit().await.unwrap();
        rig.sink.until("open", &[2]).await;
        rig.sink.assert_in_order(4 * 99 + 1);
    }

    async fn a_relay_that_is_stopped_within_a_delete_locks_no_gap(rig) {
        rig.enqueue_many("order", "n", 3).await;
        let blocker = rig.begin("INSERT INTO outbox_retained (position, id, aggregatetype, aggregateid, type, version, \
            payload, occurred_at, headers, expires_at) VALUES (999, '', '', '', '', 1, '', now(), '', now())").await;
        rig.sql("CREATE TRIGGER pause AFTER DELETE ON outbox FOR EACH ROW DELETE FROM outbox_retained WHERE position = 999").await;
        let _relay = rig.start().await;
        rig.until_rows("information_schema.processlist WHERE db = database() AND info LIKE 'DELETE FROM outbox_retained%'", 1).await;
        rig.sql(format!(
            "SET innodb_lock_wait_timeout = 1; {} \
             BEGIN; INSERT INTO outbox (seq, aggregatetype, aggregateid, type, version, payload) VALUES (-1, 'a', 'k', 'T', 1, '1'); \
             ROLLBACK",
            one("k", 1)
        ))
        .await;
        blocker.rollback().await.unwrap();
        rig.sink.until("k", &[1]).await;
    }

    async fn retained_events_are_replayed_verified_and_pruned(rig) {
        rig.enqueue_many("order", "n % 3", 40).await;
        rig.relay().retain(Duration::from_secs(600)).until_empty().run().await.unwrap();
        rig.sql("TRUNCATE outbox").await;
        rig.enqueue("0", 41).await;
        rig.relay().retain(Duration::from_secs(600)).until_empty().run().await.unwrap();
        rig.sql(format!("{INSERT} VALUES ('order', 'k', 'Noted', 1, '{{}}')")).await;

        let again = Recorder::default();
        assert_eq!(Replay::new(rig.outbox.clone()).since(UNIX_EPOCH).run(again.clone(), drop).await.unwrap(), 41);
        again.assert_in_order(41);
        assert_eq!(Replay::new(rig.outbox.clone()).until(UNIX_EPOCH).count().await.unwrap(), 0);
        let versions = rig.outbox.verify(|_, _, json| serde_json::from_slice::<u32>(json).map(drop)).await.unwrap();
        let [found] = &versions[..] else { panic!("{versions:?}") };
        assert_eq!((found.undelivered, found.retained, found.unreadable.as_ref().unwrap().count), (1, 41, 1));
        assert!(found.last_published_at.as_ref().unwrap().ends_with('Z'));

        rig.sql("UPDATE outbox_retained SET expires_at = '2020-01-01' WHERE payload <> '41'").await;
        let _relay = rig.start().await;
        rig.until_rows("outbox_retained", 1).await;
    }

    async fn an_operator_retries_and_discards_what_a_consumer_has_parked(rig) {
        let ids = [1, 2, 3, 4].map(uuid::Uuid::from_u128);
        for (id, (consumer, key, state)) in ids.iter().zip([("c", "a", "parked"), ("c", "a", "waiting"), ("c", "b", "parked"), ("c ", "a", "parked")]) {
            rig.sql(format!(
                "INSERT INTO outbox_inbox_parked (consumer, event_id, key_hash, aggregatetype, aggregateid, type, version, \
                 state, attempts, crashes, error, headers, payload) \
                 VALUES ('{consumer}', '{id}', '{key}', 'order', '{key}', 'Noted', 1, '{state}', 3, 0, 'no', '[]', x'ff00')"
            ))
            .await;
        }
        let consumers = rig.outbox.status().await.unwrap().consumers.unwrap();
        assert!(consumers.iter().map(|one| (one.name.as_str(), one.parked, one.waiting)).eq([("c", 2, 1), ("c ", 1, 0)]));
        let inbox = rig.outbox.inbox("c").await.unwrap();
        let (event, content) = inbox.show(ids[0].into()).await.unwrap();
        assert_eq!((event.waiting, event.error.as_str(), content.payload), (1, "no", vec![255, 0]));
        assert_eq!(inbox.discard(&Selection::Ids(vec![ids[0].into()]), "why").await.unwrap(), 1);
        assert_eq!(inbox.retry(&Selection::All).await.unwrap(), 1);
        assert_eq!(inbox.discard(&Selection::All, "").await.unwrap(), 0);
        for (from, rows) in [("outbox_inbox_discarded WHERE reason = 'why'", 1), ("outbox_inbox", 1), ("outbox_inbox_parked", 3)] {
            assert_eq!(rig.count(from).await, rows, "{from}");
        }
    }

    async fn the_grants_that_a_relay_asks_for_are_enough(rig) {
        let name = rig.url.rsplit('/').next().unwrap();
        rig.sql(format!("CREATE USER {name}@'127.0.0.1'; GRANT INSERT ON outbox TO {name}@'127.0.0.1'")).await;
        let url = rig.url.replace("mysql://root", &format!("mariadb://{name}"));
        let Err(Error::Privilege { fix, .. }) = rig.relay_on(Outbox::connect(&url).await.unwrap()).run().await else {
            panic!("it has started");
        };
        rig.sql(fix).await;
        let outbox = Outbox::connect(&url).await.unwrap();
        rig.sink.answer_if(Answer::Reject, |message| number(message) == 2);
        rig.enqueue_many("order", "'k'", 3).await;
        rig.relay_on(outbox.clone()).retain(Duration::from_secs(600)).until_empty().run().await.unwrap();
        let status = outbox.status().await.unwrap();
        assert_eq!((status.pending, status.dead, status.consumers.is_none()), (1, 1, true));
        rig.sql("DELETE FROM outbox WHERE payload = '2'").await;
        rig.relay_on(outbox).until_empty().run().await.unwrap();
        assert_eq!(rig.sink.numbers("k"), [1, 3]);
    }

    async fn cdc_mode_and_a_wrong_password_are_refused(rig) {
        let error = rig.relay().mode(Mode::Cdc).run().await.unwrap_err().to_string();
        assert!(error.contains("Debezium"), "{error}");
        let error = Outbox::connect(&rig.url.replace("root", "root:secret")).await.unwrap_err();
        assert!(matches!(error, Error::Connect { .. }) && !format!("{error} {error:?}").contains("secret"), "{error}");
    }
}

/// Every row leaves a gap, and the packet limit is small.
async fn nothing_is_skipped_across_a_restart(vendor: Vendor) {
    let mut mysql = MySql::start(
        vendor,
        &["--auto-increment-increment=3", "--max-allowed-packet=1M"],
    );
    let rig = Rig::on(mysql.create_database()).await;
    let relay = rig.run(rig.relay().batch_size(50)).await;
    let open = rig.begin(one("late", 1)).await;
    get_stuck(&rig, 1500).await;
    open.commit().await.unwrap();
    rig.enqueue("late", 2).await;
    arrives_promptly(&rig, "late", &[1, 2]).await;
    rig.sink.recover();
    rig.until_empty().await;

    tokio::task::block_in_place(|| {
        mysql.server.kill();
        mysql.server.start();
    });
    rig.sql("ALTER TABLE outbox AUTO_INCREMENT = 1").await;
    rig.enqueue_many("order", "'k'", 100).await;
    arrives_promptly(&rig, "k", &(1..=100).collect::<Vec<_>>()).await;
    rig.sink.assert_in_order(1603);
    relay.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MySQL: run `cargo xtask test`"]
async fn nothing_is_skipped_across_a_restart_on_mysql() {
    nothing_is_skipped_across_a_restart(Vendor::MySql).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MariaDB: run `cargo xtask test`"]
async fn nothing_is_skipped_across_a_restart_on_mariadb() {
    nothing_is_skipped_across_a_restart(Vendor::MariaDb).await;
}
