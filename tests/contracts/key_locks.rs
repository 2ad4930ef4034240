//! Commit order on MySQL and MariaDB, which is the order of `seq`.

use outbox_runtime::{Dialect, OutboxEvent, enqueue_all, migrate};
use outbox_testbed::{MySql, Vendor};
use sqlx::{MySqlPool, MySqlTransaction};

use crate::databases::{count, on, sql};
use crate::events::noted;

const INSERT: &str =
    "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) VALUES";

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Enqueue,
    EnqueueAll,
    Insert,
}

/// Gives the event's id.
async fn write(tx: &mut MySqlTransaction<'_>, way: Way, key: &str) -> String {
    let row = noted(key, "").to_row().unwrap();
    let id = row.id().to_string();
    match way {
        Way::Enqueue => drop(row.enqueue(tx).await.unwrap()),
        Way::EnqueueAll => enqueue_all(tx, &[noted(&id, "").to_row().unwrap(), row])
            .await
            .unwrap(),
        Way::Insert => {
            let insert = INSERT.replace("(aggregatetype", "(id, aggregatetype");
            sql!(
                &mut **tx,
                "{insert} ('{id}', '{}', '{key}', 'Noted', 1, '1')",
                row.aggregate()
            )
            .unwrap();
        }
    }
    id
}

/// Sixteen writers enqueue and count, in one order or the other. None may fail, and the counts must rise with `seq`.
async fn assert_commit_order(owner: &MySqlPool, writers: &MySqlPool, ways: &'static [Way]) {
    sql!(owner, "CREATE TABLE IF NOT EXISTS counts (k int PRIMARY KEY, n int); REPLACE INTO counts VALUES (0, 0), (1, 0), (2, 0); \
                 CREATE TABLE IF NOT EXISTS truth (id varchar(36) COLLATE utf8mb4_bin PRIMARY KEY, n int)").unwrap();
    for (keys, locks_first) in [(1, false), (3, true)] {
        sql!(owner, "TRUNCATE outbox; TRUNCATE truth").unwrap();
        let writer = move |pool: MySqlPool, number: usize| async move {
            for round in 0..10 {
                let (key, mut tx) = ((number + round) % keys, pool.begin().await.unwrap());
                if locks_first {
                    sql!(&mut *tx, "SELECT n FROM counts WHERE k = {key} FOR UPDATE").unwrap();
                }
                let id = write(&mut tx, ways[number % ways.len()], &key.to_string()).await;
                sql!(&mut *tx, "UPDATE counts SET n = n + 1 WHERE k = {key}; INSERT INTO truth SELECT '{id}', n FROM counts WHERE k = {key}").unwrap();
                if round % 4 == 3 {
                    tx.rollback().await
                } else {
                    tx.commit().await
                }
                .unwrap();
            }
        };
        for task in (0..16)
            .map(|number| tokio::spawn(writer(writers.clone(), number)))
            .collect::<Vec<_>>()
        {
            task.await.unwrap();
        }
        assert_eq!(count!(owner, "outbox JOIN truth USING (id)"), 16 * 8);
        assert_eq!(
            count!(
                owner,
                "(SELECT n, lag(n) OVER (PARTITION BY aggregateid ORDER BY seq) AS last FROM outbox JOIN truth USING (id)) AS e WHERE n < last"
            ),
            0
        );
    }
}

/// A user with these privileges on the pool's database.
async fn user(pool: &MySqlPool, role: &str, grants: &[&str]) -> MySqlPool {
    let options = (*pool.connect_options()).clone();
    let name = format!("{role}_{}", options.get_database().unwrap());
    sql!(pool, "CREATE USER IF NOT EXISTS {name}@'127.0.0.1'").unwrap();
    for grant in grants {
        sql!(pool, "GRANT {grant} TO {name}@'127.0.0.1'").unwrap();
    }
    sqlx::pool::PoolOptions::new()
        .max_connections(16)
        .connect_with(options.username(&name))
        .await
        .unwrap()
}

async fn until_one_waits(pool: &MySqlPool) {
    let waiting = async || {
        count!(
            pool,
            "information_schema.processlist WHERE db = database() AND info LIKE 'INSERT INTO outbox_key_locks%'"
        )
    };
    let wait = async {
        while waiting().await == 0 {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(40), wait)
        .await
        .expect("no writer waits");
}

on! { [mysql]
    async fn writers_that_may_only_insert_get_commit_order(pool) {
        migrate(&pool).await.unwrap();
        sql!(&pool, "CREATE TABLE counts (k int PRIMARY KEY, n int); CREATE TABLE truth (id varchar(36) COLLATE utf8mb4_bin PRIMARY KEY, n int)").unwrap();
        assert_commit_order(&pool, &pool, &[Way::Enqueue, Way::EnqueueAll, Way::Insert]).await;
        let writers = user(&pool, "writer", &["INSERT ON outbox", "ALL ON counts", "ALL ON truth"]).await;
        assert_commit_order(&pool, &writers, &[Way::Enqueue, Way::Insert]).await;
    }

    async fn an_insert_of_several_keys_that_is_overtaken_fails(pool) {
        migrate(&pool).await.unwrap();
        let row = |key: &str| format!("('a', '{key}', 'Noted', 1, '1')");
        let mut holder = pool.begin().await.unwrap();
        sql!(&mut *holder, "{INSERT} {}", row("b")).unwrap();
        let overtake = async {
            until_one_waits(&pool).await;
            sql!(&mut *holder, "{INSERT} {}", row("b")).unwrap();
            holder.commit().await.unwrap();
        };
        let both = async || sql!(&pool, "{INSERT} {}, {}", row("a"), row("b"));
        let (outcome, ()) = tokio::join!(both(), overtake);
        assert!(outcome.unwrap_err().to_string().contains("overtaken_on_a_key_so_run_it_again"));
        both().await.unwrap();
    }

    async fn tables_without_locks_take_events_until_they_are_migrated(pool) {
        for migration in &Dialect::MySql.migrations()[..6] {
            sql!(&pool, "{}", migration.sql()).unwrap();
        }
        for writers in [pool.clone(), user(&pool, "writer", &["INSERT ON outbox"]).await] {
            let mut tx = writers.begin().await.unwrap();
            for way in [Way::Enqueue, Way::EnqueueAll] {
                write(&mut tx, way, "k").await;
            }
            tx.commit().await.unwrap();
        }
        migrate(&pool).await.unwrap();
        assert_eq!(count!(&pool, "outbox"), 6);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MySQL: run `cargo xtask test`"]
async fn enqueue_locks_its_keys_where_triggers_are_forbidden() {
    let root = MySqlPool::connect(&MySql::shared(Vendor::MySql).create_database())
        .await
        .unwrap();
    let owner = user(&root, "owner", &["ALL ON *"]).await;
    migrate(&owner).await.unwrap();
    assert_eq!(
        count!(
            &root,
            "information_schema.triggers WHERE trigger_schema = database()"
        ),
        0
    );
    assert_commit_order(&root, &owner, &[Way::Enqueue, Way::EnqueueAll]).await;

    let writer = user(&root, "writer", &["INSERT ON outbox"]).await;
    let mut tx = writer.begin().await.unwrap();
    sql!(&mut *tx, "SET sql_mode = ''").unwrap();
    let rows = [
        noted("k", "").to_row().unwrap(),
        noted("k", "").to_row().unwrap(),
    ];
    for rows in [&rows[..1], &rows] {
        let error = enqueue_all(&mut tx, rows).await.unwrap_err().to_string();
        assert!(
            error.contains("outbox_key_locks") && error.contains("INSERT and UPDATE"),
            "{error}"
        );
    }
    let writer = user(&root, "writer", &["INSERT, UPDATE ON outbox_key_locks"]).await;
    write(&mut writer.begin().await.unwrap(), Way::Enqueue, "k").await;
}
