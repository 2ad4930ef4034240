//! Promises 3 and 4 with concurrent writers, judged by the stored positions.

use std::collections::HashMap;

use outbox_runtime::testing::enqueued;
use outbox_runtime::{OutboxEvent, enqueue_all, migrate};
use tokio::task::JoinSet;

use crate::databases::{count, on_both, postgres, sql};
use crate::events::{Noted, noted};

on_both! {
    async fn positions_follow_the_commit_order_of_each_key(pool) {
        migrate(&pool).await.unwrap();
        sql!(&pool, "CREATE TABLE accounts (id text PRIMARY KEY, turn integer); CREATE TABLE turns (tag text, turn integer);
                     INSERT INTO accounts VALUES ('0', 0), ('1', 0), ('2', 0)").unwrap();
        let mut writers = JoinSet::new();
        for writer in 0..8 {
            let pool = pool.clone();
            writers.spawn(async move {
                let mut random = fastrand::Rng::with_seed(writer);
                for n in 0..60 {
                    let (key, tag, early) = (random.u8(..3).to_string(), format!("{writer}-{n}"), random.bool());
                    let event = noted(&key, &tag);
                    let mut tx = pool.begin().await.unwrap();
                    if early {
                        event.enqueue(&mut tx).await.unwrap();
                    }
                    // The row lock makes `turn` the true commit order of this key.
                    sql!(&mut *tx, "UPDATE accounts SET turn = turn + 1 WHERE id = '{key}';
                                    INSERT INTO turns SELECT '{tag}', turn FROM accounts WHERE id = '{key}'").unwrap();
                    if !early {
                        event.enqueue(&mut tx).await.unwrap();
                    }
                    if n % 10 == 9 { tx.rollback().await.unwrap() } else { tx.commit().await.unwrap() }
                }
            });
        }
        writers.join_all().await;
        let turns: Vec<(String, i32)> = sqlx::query_as("SELECT tag, turn FROM turns").fetch_all(&pool).await.unwrap();
        let turns: HashMap<_, _> = turns.into_iter().collect();
        let events = enqueued::<Noted>(&pool).await.unwrap();
        assert_eq!(events.len(), 8 * 54);
        let mut last = HashMap::new();
        for Noted { key, text } in events {
            assert_eq!(last.insert(key, turns[&text]).unwrap_or(0) + 1, turns[&text]);
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn opposite_key_orders_neither_wait_nor_fail_and_the_first_to_commit_goes_first() {
    for isolation in ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"] {
        let (pool, ()) = postgres().await;
        migrate(&pool).await.unwrap();
        let begin = format!("BEGIN ISOLATION LEVEL {isolation}; SET LOCAL lock_timeout = '1ms'");
        let mut slow = pool
            .begin_with(sqlx::AssertSqlSafe(begin.clone()))
            .await
            .unwrap();
        let mut fast = pool.begin_with(sqlx::AssertSqlSafe(begin)).await.unwrap();
        let same_id = noted("a", "both").to_row().unwrap();
        noted("a", "slow").enqueue(&mut slow).await.unwrap();
        noted("b", "fast").enqueue(&mut fast).await.unwrap();
        noted("b", "slow").enqueue(&mut slow).await.unwrap();
        noted("a", "fast").enqueue(&mut fast).await.unwrap();
        same_id.clone().enqueue(&mut slow).await.unwrap();
        same_id.enqueue(&mut fast).await.unwrap();
        fast.commit().await.unwrap();
        slow.commit().await.unwrap();
        let expected = [
            ("b", "fast"),
            ("a", "fast"),
            ("a", "both"),
            ("a", "slow"),
            ("b", "slow"),
            ("a", "both"),
        ];
        assert_eq!(
            enqueued::<Noted>(&pool).await.unwrap(),
            expected.map(|(key, text)| noted(key, text))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn serializable_writers_never_fail() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let mut writers = JoinSet::new();
    for writer in 0..8 {
        let pool = pool.clone();
        writers.spawn(async move {
            let mut random = fastrand::Rng::with_seed(writer);
            for _ in 0..50 {
                let mut tx = pool
                    .begin_with("BEGIN ISOLATION LEVEL SERIALIZABLE")
                    .await
                    .unwrap();
                for _ in 0..3 {
                    noted(random.u8(..4).to_string(), "")
                        .enqueue(&mut tx)
                        .await
                        .unwrap();
                }
                tx.commit().await.unwrap();
            }
        });
    }
    writers.join_all().await;
    assert_eq!(count!(&pool, "outbox_queue"), 1200);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn one_transaction_can_enqueue_100_000_keys() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let rows: Vec<_> = (0..100_000)
        .map(|n| noted(n.to_string(), "").to_row().unwrap())
        .collect();
    let mut tx = pool.begin().await.unwrap();
    enqueue_all(&mut tx, &rows).await.unwrap();
    tx.commit().await.unwrap();
    let in_call_order = count!(
        &pool,
        "(SELECT aggregateid::bigint + 1 = row_number() OVER (ORDER BY position) AS placed
          FROM outbox JOIN outbox_queue USING (seq)) AS events WHERE placed"
    );
    assert_eq!(in_call_order, 100_000);
}
