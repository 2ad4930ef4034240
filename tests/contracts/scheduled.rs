//! Scheduling and cancelling, against the step that moves what is due.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use outbox_relay::{Outbox, Search};
use outbox_runtime::testing::enqueued;
use outbox_runtime::{EnqueueError, OutboxEvent, cancel, cancel_on, migrate};

use crate::databases::{count, on_all, sql};
use crate::events::{Noted, noted};

const DAY: Duration = Duration::from_secs(86_400);

on_all! {
    async fn what_is_due_enters_the_outbox_in_the_order_of_its_times(pool) {
        migrate(&pool).await.unwrap();
        let (outbox, now) = (Outbox::from(pool.clone()), SystemTime::now());
        let mut tx = pool.begin().await.unwrap();
        noted("k", "rolled back").schedule(&mut tx, now - DAY).await.unwrap();
        tx.rollback().await.unwrap();
        let mut tx = pool.begin().await.unwrap();
        let mut ids = Vec::new();
        for (text, at) in [("third", now - DAY), ("later", now + DAY), ("fourth", now - DAY), ("second é😀", UNIX_EPOCH - DAY * 999_999), ("cancelled", now - DAY)] {
            ids.push(noted("k", text).schedule(&mut tx, at).await.unwrap());
        }
        let too_late = noted("k", "").schedule(&mut tx, now + DAY * 3_000_000).await;
        assert!(matches!(too_late, Err(EnqueueError::InvalidDueTime { .. })));
        noted("k", "first").enqueue(&mut tx).await.unwrap();
        tx.commit().await.unwrap();

        let mut tx = pool.begin().await.unwrap();
        assert!(cancel(&mut tx, ids[0]).await.unwrap());
        tx.rollback().await.unwrap();
        let mut tx = pool.begin().await.unwrap();
        assert!(cancel(&mut tx, ids[4]).await.unwrap());
        tx.commit().await.unwrap();
        assert!(cancel_on(&mut *pool.acquire().await.unwrap(), ids[1]).await.is_err());

        assert_eq!(outbox.enqueue_due().await.unwrap(), 3);
        let events: Vec<Noted> = enqueued(&mut *pool.acquire().await.unwrap()).await.unwrap();
        assert_eq!(events, ["first", "second é😀", "third", "fourth"].map(|text| noted("k", text)));
        assert_eq!(outbox.find(&Search::id(ids[0])).await.unwrap()[0].ahead, 2);
        let mut tx = pool.begin().await.unwrap();
        for (index, waits) in [(0, false), (4, false), (1, true)] {
            assert_eq!(cancel(&mut tx, ids[index]).await.unwrap(), waits);
        }
    }

    async fn each_event_is_either_cancelled_or_enqueued_once(pool) {
        migrate(&pool).await.unwrap();
        let (outbox, mut kept) = (Outbox::from(pool.clone()), BTreeSet::new());
        for round in 0..20 {
            let (mut tx, mut ids) = (pool.begin().await.unwrap(), Vec::new());
            for key in (0..10).map(|number| format!("{round}.{number}")) {
                ids.push((noted(&key, "").schedule(&mut tx, UNIX_EPOCH).await.unwrap(), key));
            }
            tx.commit().await.unwrap();
            let cancelling = async {
                for (id, key) in ids {
                    let mut tx = pool.begin().await.unwrap();
                    kept.extend((!cancel(&mut tx, id).await.unwrap()).then_some(key));
                    tx.commit().await.unwrap();
                }
            };
            let ((), one, other) = tokio::join!(cancelling, outbox.enqueue_due(), outbox.enqueue_due());
            one.and(other).unwrap();
        }
        let events: Vec<Noted> = enqueued(&mut *pool.acquire().await.unwrap()).await.unwrap();
        assert_eq!((events.len(), count!(&pool, "outbox_scheduled")), (kept.len(), 0));
        assert!(kept.iter().all(|key| events.contains(&noted(key, ""))));
    }

    async fn a_row_that_the_outbox_would_refuse_is_not_scheduled(pool) {
        migrate(&pool).await.unwrap();
        let insert = "INSERT INTO outbox_scheduled (aggregatetype, aggregateid, type, version, payload, headers, due_at)";
        let sound = "'a', 'k', 'T', 1, '2', '{}', '2020-01-01'";
        for (from, to) in [("'a'", "'a b'"), ("'k'", "''"), ("'T'", "''"), (" 1,", " 0,"), ("'2'", "'{'"), ("'{}'", r#"'{"a":1}'"#), ("'2020-01-01'", "'10000-01-01'"), ("'2020-01-01'", "'soon'")] {
            assert!(sql!(&pool, "{insert} VALUES ({})", sound.replace(from, to)).is_err(), "{to}");
        }
        sql!(&pool, "{insert} VALUES ({sound})").unwrap();
        assert_eq!(Outbox::from(pool.clone()).enqueue_due().await.unwrap(), 1);
    }

    async fn without_its_table_it_names_the_migration(pool) {
        migrate(&pool).await.unwrap();
        sql!(&pool, "DROP TABLE outbox_scheduled").unwrap();
        let moving = Outbox::from(pool.clone()).enqueue_due().await.unwrap_err().to_string();
        let scheduling = noted("k", "").schedule(&mut pool.begin().await.unwrap(), UNIX_EPOCH).await.unwrap_err().to_string();
        assert!(moving.contains("`outbox migrate`") && scheduling.contains("`outbox migrate`"), "{moving}\n{scheduling}");
    }
}

crate::databases::on! { [postgres mysql]
    async fn an_open_cancel_holds_up_no_other_event(pool) {
        migrate(&pool).await.unwrap();
        let (outbox, mut tx) = (Outbox::from(pool.clone()), pool.begin().await.unwrap());
        let first = noted("a", "").schedule(&mut tx, UNIX_EPOCH).await.unwrap();
        noted("b", "").schedule(&mut tx, UNIX_EPOCH).await.unwrap();
        tx.commit().await.unwrap();
        let mut tx = pool.begin().await.unwrap();
        assert!(cancel(&mut tx, first).await.unwrap());
        assert_eq!(outbox.enqueue_due().await.unwrap(), 1);
        tx.rollback().await.unwrap();
        assert_eq!(outbox.enqueue_due().await.unwrap(), 1);
    }
}
