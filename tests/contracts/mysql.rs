//! What only MySQL and MariaDB can get wrong.

use std::time::{Duration, SystemTime};

use outbox_runtime::testing::enqueued;
use outbox_runtime::{
    Dialect, EnqueueError, EventId, Inbox, InboxError, MigrateError, OutboxEvent, enqueue_all,
    migrate,
};
use outbox_testbed::{MySql, Vendor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::{Acquire, ConnectOptions, MySqlConnection, MySqlPool};

use crate::databases::{count, on, sql};
use crate::events::{Noted, noted};

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(payload_limit = 100_000_000)]
struct Loose {
    #[outbox(key)]
    z: u64,
    #[outbox(occurred_at)]
    at: SystemTime,
    a: Value,
}

fn loose(a: Value) -> Loose {
    Loose {
        z: u64::MAX,
        at: SystemTime::UNIX_EPOCH + Duration::from_micros(1_500_001),
        a,
    }
}

fn id(number: u128) -> EventId {
    uuid::Uuid::from_u128(number).into()
}

async fn session(pool: &MySqlPool, settings: &str) -> MySqlConnection {
    let mut connection = pool.connect_options().connect().await.unwrap();
    sql!(&mut connection, "SET {settings}").unwrap();
    connection
}

async fn column(pool: &MySqlPool, select: &'static str) -> Vec<String> {
    sqlx::query_scalar(select).fetch_all(pool).await.unwrap()
}

/// Alone, and then in a batch of two.
async fn enqueue_thrice(
    connection: &mut MySqlConnection,
    event: &(impl OutboxEvent + outbox_runtime::Writable),
) {
    let mut tx = connection.begin().await.unwrap();
    event.enqueue(&mut tx).await.unwrap();
    enqueue_all(&mut tx, &[event.to_row().unwrap(), event.to_row().unwrap()])
        .await
        .unwrap();
    tx.commit().await.unwrap();
}

on! {
    [mysql]

    async fn keys_and_names_keep_their_bytes_on_any_connection(pool) {
        migrate(&pool).await.unwrap();
        let keys = ["e", "E", "é", "e ", "😀", "😁"];
        for (round, names) in (0..).zip(["NAMES utf8mb4", "NAMES latin1"]) {
            let mut connection = session(&pool, names).await;
            for key in keys {
                enqueue_thrice(&mut connection, &noted(key, key)).await;
                let mut tx = connection.begin().await.unwrap();
                assert!(Inbox::new(key).claim(&mut tx, id(1 + round)).await.unwrap());
                assert_eq!(Inbox::new(key).claim(&mut tx, id(0)).await.unwrap(), round == 0);
                tx.commit().await.unwrap();
            }
            let thrice: Vec<_> = keys.iter().flat_map(|key| [*key; 3]).collect();
            assert_eq!(column(&pool, "SELECT aggregateid FROM outbox ORDER BY seq").await, thrice);
            let events: Vec<_> = thrice.into_iter().map(|key| noted(key, key)).collect();
            assert_eq!(enqueued::<Noted>(&pool).await.unwrap(), events);
            assert_eq!(enqueued::<Noted>(&mut connection).await.unwrap(), events);
            sql!(&pool, "DELETE FROM outbox").unwrap();
        }
    }

    async fn a_payload_keeps_its_bytes_and_its_time_in_any_zone(pool) {
        migrate(&pool).await.unwrap();
        let event = loose((0..120).fold(json!(1.0), |inner, _| json!([inner])));
        let mut connection = session(&pool, "time_zone = '+09:00', sql_mode = ''").await;
        enqueue_thrice(&mut connection, &event).await;
        assert_eq!(column(&pool, "SELECT payload FROM outbox").await, vec![serde_json::to_string(&event).unwrap(); 3]);
        assert_eq!(count!(&pool, "outbox WHERE occurred_at = '1970-01-01 00:00:01.500001'"), 3);
        assert_eq!(count!(&pool, "outbox WHERE abs(timestampdiff(MINUTE, enqueued_at, utc_timestamp())) < 30"), 3);
    }

    async fn what_is_too_long_is_refused_and_not_cut(pool) {
        migrate(&pool).await.unwrap();
        let mut connection = session(&pool, "sql_mode = ''").await;
        for (length, fits) in [(1024, true), (1025, false), (5000, false)] {
            let values = format!("'order', repeat('k', {length}), 'T', 1, '{{}}'");
            let inserted = sql!(&mut connection, "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) VALUES ({values})");
            let mut tx = connection.begin().await.unwrap();
            let claimed = Inbox::new("n".repeat(length)).claim(&mut tx, id(1)).await;
            assert_eq!((inserted.is_ok(), claimed.is_ok()), (fits, fits));
        }
    }

    async fn an_open_transaction_holds_up_no_other_key_and_no_pruning(pool) {
        migrate(&pool).await.unwrap();
        sql!(&pool, "INSERT INTO outbox_inbox (consumer, event_id, claimed_at) VALUES ('mail', '{}', '2001-01-01')", id(1)).unwrap();
        let (inbox, mut open) = (Inbox::new("mail"), pool.begin().await.unwrap());
        enqueue_all(&mut open, &[noted("a", "").to_row().unwrap(), noted("b", "").to_row().unwrap()]).await.unwrap();
        assert!(inbox.claim(&mut open, id(2)).await.unwrap());
        let mut connection = session(&pool, "innodb_lock_wait_timeout = 1").await;
        enqueue_thrice(&mut connection, &noted("c", "")).await;
        assert_eq!(inbox.prune(&mut connection, Duration::from_secs(3600)).await.unwrap(), 1);
        open.commit().await.unwrap();
        assert_eq!(count!(&pool, "outbox"), 5);
    }

    async fn a_migration_that_is_cut_after_any_statement_is_completed(pool) {
        let all: String = Dialect::MySql.migrations().iter().map(outbox_runtime::Migration::sql).collect();
        let statements: Vec<_> = all.split_inclusive(";\n").collect();
        let tables = "SELECT CAST(table_name AS char) FROM information_schema.tables WHERE table_schema = database() ORDER BY 1";
        migrate(&pool).await.unwrap();
        let whole = column(&pool, tables).await;
        assert!(statements.len() > whole.len());
        for done in 1..statements.len() {
            sql!(&pool, "DROP TABLE {}; {}", whole.join(", "), statements[..done].concat()).unwrap();
            migrate(&pool).await.unwrap();
            assert_eq!(column(&pool, tables).await, whole);
            assert_eq!(count!(&pool, "outbox_migrations"), 2);
            assert_eq!(count!(&pool, "outbox_additive_migrations, outbox_epoch"), i64::try_from(Dialect::MySql.migrations().len()).unwrap() - 2);
        }
    }

    async fn migrate_never_commits_the_callers_work(pool) {
        sql!(&pool, "CREATE TABLE orders (id integer)").unwrap();
        let mut tx = pool.begin().await.unwrap();
        assert!(matches!(migrate(&mut tx).await, Err(MigrateError::InTransaction)));
        tx.rollback().await.unwrap();
        for begin in ["START TRANSACTION", "SET autocommit = 0"] {
            let mut connection = pool.acquire().await.unwrap().detach();
            sql!(&mut connection, "{begin}; INSERT INTO orders VALUES (1)").unwrap();
            assert!(matches!(migrate(&mut connection).await, Err(MigrateError::InTransaction)));
            assert_eq!((count!(&mut connection, "orders"), count!(&pool, "orders")), (1, 0));
        }
        migrate(&pool).await.unwrap();
        migrate(&mut pool.begin().await.unwrap()).await.unwrap();
    }

    async fn a_user_is_told_of_a_missing_grant_and_no_error_quotes_a_payload(pool) {
        migrate(&pool).await.unwrap();
        sql!(&pool, "CREATE USER writer; GRANT INSERT ON outbox TO writer").unwrap();
        let mut connection = (*pool.connect_options()).clone().username("writer").connect().await.unwrap();
        let error = migrate(&mut connection).await.unwrap_err().to_string();
        assert!(error.contains("outbox_migrations") && error.contains("grant this role"), "{error}");
        sql!(&pool, "GRANT SELECT ON outbox_migrations TO writer; GRANT SELECT ON outbox_additive_migrations TO writer").unwrap();
        migrate(&mut connection).await.unwrap();
        enqueue_thrice(&mut connection, &noted("k", "")).await;

        sql!(&pool, "ALTER TABLE outbox ADD CHECK (aggregateid = 'k')").unwrap();
        let error = noted("other", "secret").enqueue(&mut connection.begin().await.unwrap()).await.unwrap_err();
        assert!(matches!(error, EnqueueError::Database(_)) && !format!("{error} {error:?}").contains("secret"));
    }

    async fn of_three_claims_one_handler_runs_after_the_first_rolls_back(pool) {
        migrate(&pool).await.unwrap();
        let mut first = pool.begin().await.unwrap();
        assert!(Inbox::new("mail").claim(&mut first, id(1)).await.unwrap());
        let mut others = tokio::task::JoinSet::new();
        for pool in [pool.clone(), pool.clone()] {
            others.spawn(async move {
                loop {
                    let inbox = Inbox::new("mail");
                    match inbox.handle(pool.begin().await.unwrap(), id(1), async |_| Ok(())).await {
                        Err(InboxError::Database(error)) if error.code() == Some("40001") => {}
                        outcome => return outcome.unwrap(),
                    }
                }
            });
        }
        while count!(&pool, "information_schema.processlist WHERE db = database() AND state = 'update'") < 2 {
            tokio::task::yield_now().await;
        }
        first.rollback().await.unwrap();
        assert_eq!(others.join_all().await.into_iter().flatten().count(), 1);
    }

    async fn an_insert_past_the_packet_limit_is_a_typed_error_and_the_transaction_goes_on(pool) {
        migrate(&pool).await.unwrap();
        let limit: String = sqlx::query_scalar("SELECT CAST(@@max_allowed_packet AS char)").fetch_one(&pool).await.unwrap();
        let limit: usize = limit.parse().unwrap();
        let mut tx = pool.begin().await.unwrap();
        let error = loose(json!("x".repeat(limit))).enqueue(&mut tx).await.unwrap_err();
        assert!(matches!(error, EnqueueError::PacketTooLarge { size, .. } if size > limit), "{error}");
        let rows = vec![noted("k", "x".repeat(900_000)).to_row().unwrap(); limit / 900_000 + 1];
        assert!(matches!(enqueue_all(&mut tx, &rows).await, Err(EnqueueError::PacketTooLarge { .. })));
        enqueue_all(&mut tx, &rows[..2]).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(count!(&pool, "outbox WHERE length(payload) > 900000"), 2);
    }
}

#[tokio::test]
#[ignore = "needs MariaDB: run `cargo xtask test`"]
async fn a_very_low_packet_limit_gives_the_same_error() {
    let database = MySql::start(Vendor::MariaDb, &["--max-allowed-packet=32K"]);
    let pool = MySqlPool::connect(&database.create_database())
        .await
        .unwrap();
    migrate(&pool).await.unwrap();
    let mut tx = pool.begin().await.unwrap();
    let error = noted("k", "x".repeat(40_000))
        .enqueue(&mut tx)
        .await
        .unwrap_err();
    assert!(
        matches!(error, EnqueueError::PacketTooLarge { .. }),
        "{error}"
    );
}
