//! Promise 1 and the table's checks, on every database.

use std::collections::{BTreeMap, BTreeSet};

use outbox_runtime::testing::{Watch, enqueued};
use outbox_runtime::{Dialect, EnqueueError, OutboxEvent, enqueue_all, enqueue_all_on, migrate};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::Acquire;

use crate::databases::{count, dialect, on_all, sql};
use crate::events::{Noted, OrderPlacedV3, Placed, Shop, Unserializable, noted, placed};

/// The business transaction as users write it.
macro_rules! place_order {
    ($pool:expr, $event:expr) => {
        async {
            let mut tx = $pool.begin().await.unwrap();
            sql!(&mut *tx, "INSERT INTO orders VALUES (1)").unwrap();
            let id = $event.enqueue(&mut tx).await?;
            tx.commit().await.unwrap();
            Ok::<_, EnqueueError>(id)
        }
        .await
    };
}

macro_rules! open_shop {
    ($pool:expr) => {
        migrate(&$pool).await.unwrap();
        sql!(&$pool, "CREATE TABLE orders (id integer)").unwrap();
    };
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
struct Awkward {
    #[outbox(key)]
    key: String,
    text: String,
    big: u64,
    huge: i128,
    doubles: Vec<f64>,
    singles: Vec<f32>,
    by_number: BTreeMap<i32, String>,
}

on_all! {
    async fn a_commit_leaves_the_order_and_exactly_one_event(pool) {
        open_shop!(pool);
        let id = place_order!(pool, placed("o-1", 5)).unwrap();
        assert_eq!(count!(&pool, "orders"), 1);
        let select = "SELECT concat(id, ''), aggregatetype, aggregateid, type, version, concat(payload, '') FROM outbox";
        let rows: Vec<(String, String, String, String, i32, String)> = sqlx::query_as(select).fetch_all(&pool).await.unwrap();
        let payload = r#"{"order":"o-1","lines":[{"cents":5}]}"#;
        assert_eq!(rows, [(id.to_string(), "order".into(), "o-1".into(), "OrderPlaced".into(), 5, payload.into())]);
    }

    async fn a_rollback_leaves_neither(pool) {
        open_shop!(pool);
        let mut tx = pool.begin().await.unwrap();
        sql!(&mut *tx, "INSERT INTO orders VALUES (1)").unwrap();
        placed("o-1", 5).enqueue(&mut tx).await.unwrap();
        assert_eq!(count!(&mut *tx, "outbox"), 1);
        tx.rollback().await.unwrap();
        assert_eq!((count!(&pool, "orders"), count!(&pool, "outbox")), (0, 0));
    }

    async fn a_failing_insert_leaves_no_order(pool) {
        sql!(&pool, "CREATE TABLE orders (id integer)").unwrap();
        let error = place_order!(pool, placed("o-1", 5)).unwrap_err();
        assert!(matches!(error, EnqueueError::Database(_)));
        assert!(error.to_string().contains("run `outbox_runtime::migrate`"), "{error}");
        assert_eq!(count!(&pool, "orders"), 0);
    }

    async fn a_failing_serializer_leaves_no_order(pool) {
        open_shop!(pool);
        let error = place_order!(pool, Unserializable { key: "k".into() }).unwrap_err();
        assert!(matches!(error, EnqueueError::Serialize { .. }), "{error}");
        assert_eq!((count!(&pool, "orders"), count!(&pool, "outbox")), (0, 0));
    }

    async fn two_orders_never_share_an_event_id(pool) {
        open_shop!(pool);
        let writers = (0..8).map(|_| pool.clone()).map(|pool| tokio::spawn(async move {
            let mut ids = Vec::new();
            for _ in 0..10 {
                ids.push(place_order!(pool, placed("same", 5)).unwrap().to_string());
            }
            ids
        }));
        let mut ids = BTreeSet::new();
        for writer in writers.collect::<Vec<_>>() {
            ids.extend(writer.await.unwrap());
        }
        let stored: Vec<String> = sqlx::query_scalar("SELECT concat(id, '') FROM outbox").fetch_all(&pool).await.unwrap();
        assert_eq!((ids.len(), stored.len()), (80, 80));
        assert_eq!(ids, stored.into_iter().collect());
    }

    async fn a_refused_event_leaves_the_transaction_usable(pool) {
        open_shop!(pool);
        let mut tx = pool.begin().await.unwrap();
        for refused in [noted("", "x"), noted("a\0b", "x"), noted("k".repeat(1025), "x"), noted("k", "x".repeat(1_000_000))] {
            let error = refused.enqueue(&mut tx).await.unwrap_err();
            assert!(!matches!(error, EnqueueError::Database(_)), "{error}");
        }
        noted("é".repeat(512), "x").enqueue(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(count!(&pool, "outbox"), 1);
    }

    async fn awkward_values_come_back_the_same(pool) {
        migrate(&pool).await.unwrap();
        let mut random = fastrand::Rng::with_seed(7);
        let event = Awkward {
            key: "'; DROP TABLE outbox; -- \"\\\n😀".into(),
            text: "nul \0 and \\u0000".into(),
            big: u64::MAX - 1,
            huge: i128::MIN,
            doubles: (0..2000).map(|_| f64::from_bits(random.u64(..))).filter(|float| float.is_finite()).collect(),
            singles: (0..2000).map(|_| f32::from_bits(random.u32(..))).filter(|float| float.is_finite()).collect(),
            by_number: [(-1, "a".into()), (7, "b".into())].into(),
        };
        let mut tx = pool.begin().await.unwrap();
        event.enqueue(&mut tx).await.unwrap();
        enqueue_all(&mut tx, &[event.to_row().unwrap(), event.to_row().unwrap()]).await.unwrap();
        tx.commit().await.unwrap();
        let read = enqueued::<Awkward>(&pool).await.unwrap();
        assert!(read.len() == 3 && read.iter().all(|read| *read == event));
        let select = "SELECT DISTINCT aggregateid, concat(payload, '') FROM outbox";
        let stored: Vec<(String, String)> = sqlx::query_as(select).fetch_all(&pool).await.unwrap();
        assert_eq!(stored, [(event.key.clone(), serde_json::to_string(&event).unwrap())]);
    }

    async fn a_v1_written_here_is_read_upcast(pool) {
        open_shop!(pool);
        place_order!(pool, OrderPlacedV3 { order: "o".into(), cents: 3 }).unwrap();
        assert_eq!(enqueued::<Placed>(&pool).await.unwrap(), [placed("o", 3)]);
    }

    async fn a_batch_of_mixed_types_keeps_its_order(pool) {
        migrate(&pool).await.unwrap();
        let event = |n: u64| if n.is_multiple_of(3) { Shop::Placed(placed("k", n)) } else { Shop::Noted(noted("k", n.to_string())) };
        let rows: Vec<_> = (0..5000).map(|n| match event(n) {
            Shop::Placed(event) => event.to_row().unwrap(),
            Shop::Noted(event) => event.to_row().unwrap().with_header("tenant", "a \"b\"").unwrap(),
        }).collect();
        let mut tx = pool.begin().await.unwrap();
        enqueue_all(&mut tx, &[]).await.unwrap();
        enqueue_all(&mut tx, &rows).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(enqueued::<Shop>(&pool).await.unwrap(), (0..5000).map(event).collect::<Vec<_>>());
        let headers: Vec<String> = sqlx::query_scalar("SELECT concat(headers, '') FROM outbox").fetch_all(&pool).await.unwrap();
        let has_tenant = |text: &&String| serde_json::from_str::<serde_json::Value>(text).unwrap()["tenant"] == "a \"b\"";
        assert_eq!(headers.iter().filter(has_tenant).count(), 3333);
    }

    async fn enqueue_on_needs_an_open_transaction(pool) {
        migrate(&pool).await.unwrap();
        let mut connection = pool.acquire().await.unwrap();
        assert!(matches!(noted("k", "").enqueue_on(&mut connection).await, Err(EnqueueError::NoTransaction)));
        let rows = [noted("k", "").to_row().unwrap()];
        assert!(matches!(enqueue_all_on(&mut *connection, &rows).await, Err(EnqueueError::NoTransaction)));
        let mut tx = connection.begin().await.unwrap();
        noted("k", "inside").enqueue_on(&mut *tx).await.unwrap();
        tx.commit().await.unwrap();
        assert!(matches!(noted("k", "").enqueue_on(&mut connection).await, Err(EnqueueError::NoTransaction)));
        assert_eq!(enqueued::<Noted>(&pool).await.unwrap(), [noted("k", "inside")]);
    }

    async fn a_rolled_back_savepoint_takes_its_event_along(pool) {
        migrate(&pool).await.unwrap();
        let mut owned = pool.begin().await.unwrap();
        let tx = &mut owned;
        noted("k", "before").enqueue(tx).await.unwrap();
        let mut savepoint = tx.begin().await.unwrap();
        noted("k", "undone").enqueue(&mut savepoint).await.unwrap();
        savepoint.rollback().await.unwrap();
        noted("k", "after").enqueue(tx).await.unwrap();
        owned.commit().await.unwrap();
        assert_eq!(enqueued::<Noted>(&pool).await.unwrap(), [noted("k", "before"), noted("k", "after")]);
    }

    async fn another_driver_can_insert_a_row(pool) {
        migrate(&pool).await.unwrap();
        let parameters = noted("k", "plain").to_row().unwrap().parameters();
        let insert = sqlx::query(dialect(&pool).insert_statement());
        parameters.into_iter().fold(insert, sqlx::query::Query::bind).execute(&pool).await.unwrap();
        assert_eq!(enqueued::<Noted>(&pool).await.unwrap(), [noted("k", "plain")]);
    }

    async fn a_watch_shows_one_transaction_before_and_after_its_commit(pool) {
        open_shop!(pool);
        place_order!(pool, noted("k", "earlier")).unwrap();
        let mut tx = pool.begin().await.unwrap();
        let watch = Watch::start(&mut tx).await.unwrap();
        noted("k", "mine").enqueue(&mut tx).await.unwrap();
        placed("k", 1).enqueue(&mut tx).await.unwrap();
        let expected = [Shop::Noted(noted("k", "mine")), Shop::Placed(placed("k", 1))];
        assert_eq!(watch.enqueued::<Shop>(&mut tx).await.unwrap(), expected);
        assert_eq!(watch.enqueued::<Shop>(&pool).await.unwrap(), []);
        tx.commit().await.unwrap();
        assert_eq!(watch.enqueued::<Shop>(&pool).await.unwrap(), expected);
        assert_eq!(watch.enqueued::<Placed>(&pool).await.unwrap(), [placed("k", 1)]);
    }

    async fn the_table_refuses_what_no_broker_could_carry(pool) {
        migrate(&pool).await.unwrap();
        let columns = "aggregatetype, aggregateid, type, version, payload, headers";
        for values in [
            "'order', '', 'T', 1, '{}', '{}'",
            "'order', 'k', '', 1, '{}', '{}'",
            "'order', 'k', 'T', 0, '{}', '{}'",
            "'an order', 'k', 'T', 1, '{}', '{}'",
            "'order.>', 'k', 'T', 1, '{}', '{}'",
            "'order.', 'k', 'T', 1, '{}', '{}'",
            "'order\n', 'k', 'T', 1, '{}', '{}'",
            "'', 'k', 'T', 1, '{}', '{}'",
            "'order', 'k', 'T', 1, '{', '{}'",
            "'order', 'k', 'T', 1, '{}', '[]'",
            "'order', 'k', 'T', 1, '{}', '{\"a\":1}'",
            "'order', 'k', 'T', 1, '{}', '{\"a\":null}'",
            "'order', 'k', 'T', 1, '{}', '{\"a\":[\"b\"]}'",
        ] {
            assert!(sql!(&pool, "INSERT INTO outbox ({columns}) VALUES ({values})").is_err(), "{values}");
        }
        sql!(&pool, "INSERT INTO outbox ({columns}) VALUES ('shop.order-2_b', 'k', 'T', 1, '{{}}', '{{\"a\":\"b\"}}')").unwrap();
        let id: String = sqlx::query_scalar("SELECT concat(id, '') FROM outbox").fetch_one(&pool).await.unwrap();
        let version = if dialect(&pool) == Dialect::MySql { 1 } else { 4 };
        assert_eq!(id.parse::<uuid::Uuid>().unwrap().get_version_num(), version);
    }
}
