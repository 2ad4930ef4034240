//! Outages, conflicts, locks, grants and sessions, on MySQL and MariaDB.

use std::time::Duration;

use outbox_consumer::{Error, Outcome};
use outbox_testbed::{MySql, Vendor};
use sqlx::mysql::MySqlPoolOptions;
use sqlx::{Executor, MySqlPool};
use tokio::sync::watch;

use crate::databases::on;
use crate::rig::{Act, Rig, deliver, noted, rig, until, warm_up};

on! {
    [mysql]

    async fn a_lost_conflict_uses_no_attempt_and_another_error_does(pool) {
        let rig = rig!(pool);
        let consumer = rig.consumer().max_attempts(1);
        let conflicts = [
            Act::Run("SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213"),
            Act::Wrap("SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1205"),
            Act::Run("SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1020"),
        ];
        for (n, act) in (1..).zip(conflicts) {
            let event = noted("k", n);
            rig.script.on("k", n, act);
            until("it has been tried again and again", async || {
                drop(consumer.deliver(&event.as_envelope()).await);
                rig.script.calls("k", n) >= 3
            }).await;
            rig.script.fix("k", n);
            deliver(&consumer, &event).await;
            rig.until_drained().await;
            warm_up(&consumer).await;
        }
        assert_eq!((rig.effects("k").await, consumer.monitor().stats().failures), (vec![1, 2, 3], 0));
        rig.script.on("k", 4, Act::Run("SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 3819"));
        assert!(matches!(deliver(&consumer, &noted("k", 4)).await, Outcome::Parked { .. }));
    }

    async fn a_deadlock_that_the_handler_ignores_is_not_taken_for_handled(pool) {
        let rig = rig!(pool);
        rig.sql("CREATE TABLE locks (n integer PRIMARY KEY); INSERT INTO locks VALUES (1), (2)").await;
        // The lighter transaction loses.
        let mut rival = rig.pool.begin().await.unwrap();
        for n in 10..60 {
            sqlx::query("INSERT INTO locks VALUES (?)").bind(n).execute(&mut *rival).await.unwrap();
        }
        rival.execute("DELETE FROM locks WHERE n = 2").await.unwrap();
        rig.script.on("k", 1, Act::Swallow("DELETE FROM locks WHERE n = 1; DELETE FROM locks WHERE n = 2"));
        let (consumer, event) = (rig.consumer().max_attempts(1), noted("k", 1));
        let cross = async {
            rig.until_rows("information_schema.processlist WHERE db = database() AND info LIKE 'DELETE FROM locks WHERE n = 2%'", 1).await;
            rival.execute("DELETE FROM locks WHERE n = 1").await.unwrap();
        };
        tokio::join!(deliver(&consumer, &event), cross);
        assert!(rig.parked(1).await[0].contains("its transaction had ended"));
        assert_eq!(rig.count("effects").await, 0);
    }

    async fn a_handler_whose_statement_commits_by_itself_has_all_its_effects_once(pool) {
        let rig = rig!(pool);
        rig.script.on("k", 1, Act::Run("CREATE TABLE made (n integer); INSERT INTO made VALUES (1)"));
        let (consumer, event) = (rig.consumer(), noted("k", 1));
        assert_eq!([deliver(&consumer, &event).await, deliver(&consumer, &event).await], [Outcome::Handled, Outcome::Duplicate]);
        assert_eq!((rig.effects("k").await, rig.count("made").await), (vec![1], 1));
    }

    async fn a_statement_that_hangs_is_ended_and_other_keys_go_on_meanwhile(pool) {
        let rig = rig!(pool);
        let (consumer, event) = (rig.consumer().max_attempts(1).timeout(Duration::from_secs(2)), noted("k", 1));
        rig.script.on("k", 1, Act::Run("DO sleep(600)"));
        let sleepers = "information_schema.processlist WHERE db = database() AND info = 'DO sleep(600)'";
        let beside = async {
            rig.until_rows(sleepers, 1).await;
            (deliver(&consumer, &noted("other", 1)).await, rig.count(sleepers).await)
        };
        assert_eq!(tokio::join!(deliver(&consumer, &event), beside).1, (Outcome::Handled, 1));
        assert!(rig.parked(1).await[0].contains("did not finish"));
        rig.until_rows(sleepers, 0).await;
    }

    async fn a_frozen_instance_loses_its_claim(pool) {
        let rig = rig!(pool);
        let (event, (_never, until_then)) = (noted("k", 1), watch::channel(false));
        rig.script.on("k", 1, Act::Wait(until_then));
        // Its tasks run only while this runtime is driven.
        let (options, script, first) = ((*rig.pool.connect_options()).clone(), rig.script.clone(), event.clone());
        let frozen = tokio::task::spawn_blocking(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let rig = Rig { pool: MySqlPool::connect_lazy_with(options), script };
                let consumer = rig.consumer().timeout(Duration::from_secs(1));
                tokio::spawn(async move { consumer.deliver(&first.as_envelope()).await });
                until("the handler runs", async || rig.script.calls("k", 1) > 0).await;
            });
            runtime
        }).await.unwrap();
        rig.script.fix("k", 1);
        let consumer = rig.consumer();
        deliver(&consumer, &event).await;
        rig.until_drained().await;
        assert_eq!(rig.effects("k").await, [1]);
        frozen.shutdown_background();
    }

    async fn an_event_that_arrives_while_the_last_parked_one_is_handled_comes_after_it(pool) {
        let rig = rig!(pool);
        let (consumer, (go, until_then)) = (rig.consumer().max_attempts(1), watch::channel(false));
        for key in ["k", "other"] {
            rig.script.fail(key, 1);
            deliver(&consumer, &noted(key, 1)).await;
            rig.script.fix(key, 1);
        }
        rig.script.on("k", 1, Act::Wait(until_then));
        rig.retry().await;
        until("the retry runs", async || rig.script.calls("k", 1) == 2).await;
        assert_eq!(deliver(&rig.consumer(), &noted("k", 2)).await, Outcome::Waiting);
        rig.until_rows("effects", 1).await;
        go.send_replace(true);
        rig.until_drained().await;
        assert_eq!((rig.effects("k").await, consumer.monitor().stats().failures), (vec![1, 2], 2));
    }

    async fn a_user_is_told_its_grants_and_needs_no_others(pool) {
        let owner = rig!(pool);
        owner.sql("CREATE USER consuming; GRANT ALL ON effects TO consuming").await;
        let options = (*owner.pool.connect_options()).clone().username("consuming");
        let rig = Rig { pool: MySqlPool::connect_lazy_with(options), script: owner.script.clone() };
        let error = rig.consumer().run().await.unwrap_err();
        let Error::Privilege { fix, .. } = error else { panic!("{error}") };
        owner.sql(&fix).await;
        let consumer = rig.consumer().timeout(Duration::from_secs(1)).max_attempts(1);
        rig.script.on("k", 1, Act::Run("DO sleep(600)"));
        deliver(&consumer, &noted("k", 1)).await;
        rig.script.fix("k", 1);
        owner.retry().await;
        rig.until_drained().await;
        assert_eq!(rig.effects("k").await, [1]);
    }

    async fn an_odd_session_works_and_gets_its_settings_back(pool) {
        let options = MySqlPoolOptions::new().max_connections(1).after_connect(|connection, _| Box::pin(async move {
            connection.execute("SET NAMES latin1, sql_mode = '', time_zone = '-09:00', wait_timeout = 777 /*M!101108 , innodb_snapshot_isolation = ON */").await.map(drop)
        }));
        let rig = rig!(options.connect_lazy_with((*pool.connect_options()).clone()));
        let session = async || {
            let select = "SELECT concat_ws(' ', connection_id(), @@autocommit, @@wait_timeout)";
            sqlx::query_scalar::<_, String>(select).fetch_one(&rig.pool).await.unwrap()
        };
        let (before, consumer) = (session().await, rig.consumer());
        rig.script.on("é", 1, Act::Fail("😀".to_owned()));
        for n in [1, 2] {
            deliver(&consumer, &noted("é", n)).await;
        }
        assert_eq!(rig.parked(1).await, ["😀"]);
        rig.script.fix("é", 1);
        rig.retry().await;
        rig.until_drained().await;
        assert_eq!((rig.effects("é").await, session().await), (vec![1, 2], before));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MariaDB: run `cargo xtask test`"]
async fn a_database_that_dies_under_a_handler_uses_no_attempt() {
    let mut database = MySql::start(Vendor::MariaDb, &[]);
    let options = MySqlPoolOptions::new().acquire_timeout(Duration::from_secs(1));
    let rig = rig!(options.connect(&database.create_database()).await.unwrap());
    let (consumer, event) = (rig.consumer().max_attempts(1), noted("k", 1));
    rig.script.on("k", 1, Act::Run("DO sleep(600)"));
    let (envelope, kill) = (event.as_envelope(), async {
        until("the handler runs", async || rig.script.calls("k", 1) == 1).await;
        database.server.kill();
    });
    let (outcome, ()) = tokio::join!(consumer.deliver(&envelope), kill);
    assert!(
        matches!(outcome, Err(Error::Database { .. })),
        "{outcome:?}"
    );
    rig.script.fix("k", 1);
    database.server.start();
    until("it is taken", async || {
        consumer.deliver(&envelope).await.is_ok()
    })
    .await;
    rig.until_drained().await;
    assert_eq!(
        (rig.effects("k").await, consumer.monitor().stats().failures),
        (vec![1], 0)
    );
}
