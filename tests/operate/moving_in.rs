//! `outbox migrate --adopt`, with rows pending and writers running.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use outbox_runtime::OutboxEvent;
use sqlx::AssertSqlSafe;

use crate::commands::assert_refuses;
use crate::rig::{Rig, on_each_database, until};
use crate::scheduled::id;

on_each_database!(
    from_debeziums_layout,
    from_a_home_made_table,
    a_table_that_does_not_fit_is_left_as_it_was,
    nothing_is_guessed_or_dropped,
    a_row_that_its_writer_deletes_is_not_lost
);

/// The types of a UUID, of JSON and of a number that counts by itself.
fn types(rig: &Rig) -> [&'static str; 3] {
    match rig.url.split(':').next().unwrap() {
        "postgres" => ["uuid", "jsonb", "bigserial"],
        "mysql" => ["char(36)", "json", "bigint AUTO_INCREMENT"],
        _ => ["text", "text", "integer"],
    }
}

/// Adopts while a writer runs `insert` for the numbers from `first` on, and checks that all from 1 on are delivered.
async fn adopt_under_load(rig: &Rig, flags: &[&str], first: u32, insert: fn(u32) -> String) {
    let (next, last) = (
        Arc::new(AtomicU32::new(first)),
        Arc::new(AtomicU32::new(u32::MAX)),
    );
    let (pool, counters) = (rig.pool.clone(), (Arc::clone(&next), Arc::clone(&last)));
    let writer = tokio::spawn(async move {
        let (next, last) = counters;
        while next.load(Ordering::Relaxed) <= last.load(Ordering::Relaxed) {
            let insert = AssertSqlSafe(insert(next.load(Ordering::Relaxed)));
            sqlx::raw_sql(insert).execute(&pool).await.unwrap();
            next.fetch_add(1, Ordering::Relaxed);
            // SQLite's lock is not fair.
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
    });
    until("it has written some", async || {
        next.load(Ordering::Relaxed) > first + 20
    })
    .await;
    let adopt = [&["migrate", "--adopt"], flags].concat();
    tokio::task::block_in_place(|| {
        assert_refuses(&rig.url, &["migrate"], "--adopt");
        assert!(
            rig.say(&[&adopt[..], &["--print"]].concat())
                .contains("RENAME")
        );
        assert_refuses(&rig.url, &["status"], "run `outbox migrate`");
        assert!(rig.say(&adopt).contains("kept as outbox_before"));
    });
    last.store(next.load(Ordering::Relaxed) + 20, Ordering::Relaxed);
    writer.await.unwrap();
    assert!(!rig.say(&adopt).contains("outbox_before"));

    let mut relay = rig.relay("stdout", &["--until-empty"]);
    relay.succeeds().await;
    let numbers = relay.events().into_iter().map(|event| {
        assert!(
            event["type"] == "Noted" && event["subject"] == "order" && event["dataversion"] == 1,
            "{event}"
        );
        event["data"]["n"].as_u64().unwrap()
    });
    let written: Vec<_> = (1..next.load(Ordering::Relaxed).into()).collect();
    assert_eq!(numbers.collect::<Vec<_>>(), written);
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", oldest)]
struct NotedV2 {
    #[outbox(key)]
    key: String,
}

async fn from_debeziums_layout(rig: Rig) {
    let rig = rig.emptied().await;
    let [uuid, json, _] = types(&rig);
    rig.sql(format!(
        "CREATE TABLE outbox (id {uuid} PRIMARY KEY, aggregatetype varchar(255) NOT NULL, aggregateid varchar(255) NOT NULL, \
         type varchar(255) NOT NULL, payload {json}, tracingspancontext varchar(256))"
    ))
    .await;
    // The ids fall, so that the primary key tells nothing.
    let insert = |n| {
        format!(
            r#"INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload, tracingspancontext)
               VALUES ('{}', 'order', 'k', 'Noted', '{{"n":{n}}}', 'x')"#,
            id(999_999 - n)
        )
    };
    for n in 1..=2 {
        rig.sql(insert(n)).await;
    }
    let mut flags = Vec::new();
    if rig.is_mysql() {
        assert_refuses(&rig.url, &["migrate", "--adopt"], "--order-by");
        flags.extend(["--order-by", "id DESC"]);
    }
    adopt_under_load(&rig, &flags, 3, insert).await;

    if rig.url.starts_with("postgres") {
        let pool = sqlx::PgPool::connect(&rig.url).await.unwrap();
        let mut tx = pool.begin().await.unwrap();
        let both = AssertSqlSafe(insert(0) + "; DELETE FROM outbox");
        sqlx::raw_sql(both).execute(&mut *tx).await.unwrap();
        NotedV2 { key: "k".into() }.enqueue(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
        let mut relay = rig.relay("stdout", &["--until-empty"]);
        relay.succeeds().await;
        let events = relay.events();
        assert!(
            events.len() == 2 && events[0]["id"] == id(999_999) && events[1]["dataversion"] == 2,
            "{events:?}"
        );
    }
}

async fn from_a_home_made_table(rig: Rig) {
    let rig = rig.emptied().await;
    let [_, _, counter] = types(&rig);
    rig.sql(format!(
        "CREATE TABLE outbox (id {counter} PRIMARY KEY, order_id varchar(40) NOT NULL, event_type varchar(40) NOT NULL, \
         body text NOT NULL, created_at timestamp DEFAULT CURRENT_TIMESTAMP, published_at timestamp NULL); \
         INSERT INTO outbox (order_id, event_type, body, published_at) VALUES ('k', 'Noted', 'not JSON', CURRENT_TIMESTAMP)"
    ))
    .await;
    assert_refuses(&rig.url, &["migrate", "--adopt"], "--column aggregatetype=");
    let flags = [
        "--column",
        "aggregatetype='order'",
        "--column",
        "aggregateid=order_id",
    ];
    adopt_under_load(&rig, &flags, 1, |n| {
        format!(r#"INSERT INTO outbox (order_id, event_type, body) VALUES ('k', 'Noted', '{{"n":{n}}}')"#)
    })
    .await;
}

async fn a_table_that_does_not_fit_is_left_as_it_was(rig: Rig) {
    let rig = rig.emptied().await;
    rig.sql(
        "CREATE TABLE outbox (topic varchar(40), aggregate_id varchar(40), type varchar(40), body text, status varchar(9)); \
         INSERT INTO outbox VALUES ('no topic', 'k', 'Noted', '1', 'new')",
    )
    .await;
    for (flags, message) in [
        (&[][..], "`status` may tell which rows are delivered"),
        (&["--column", "payload=bdy"], "no column `bdy`"),
        (&["--column", "body=payload"], "takes one of"),
        (
            &["--pending", "status = 'new'"],
            "outbox_aggregatetype_is_a_topic_name",
        ),
        (&["--pending", "stat = 'new'"], "stat"),
    ] {
        assert_refuses(
            &rig.url,
            &[&["migrate", "--adopt"], flags].concat(),
            message,
        );
    }
    assert_eq!(rig.count("outbox WHERE status = 'new'").await, 1);
    rig.say(&["migrate", "--beside"]);
    rig.sql("INSERT INTO outbox_main (aggregatetype, aggregateid, type, version, payload) VALUES ('a', 'k', 'T', 1, '1')").await;
    let relay = rig.relay("stdout", &[]);
    relay.until_printed(1).await;
    rig.until_rows("outbox_main", 0).await;
    assert_eq!(rig.count("outbox").await, 1);
}

const COLUMNS: &str =
    "aggregatetype varchar(40), aggregateid varchar(40), type varchar(40), body text";

#[allow(clippy::too_many_lines, reason = "most of it is a table of cases")]
async fn nothing_is_guessed_or_dropped(rig: Rig) {
    let (rig, none) = (rig.emptied().await, &[][..]);
    let table = |more: &str| format!("CREATE TABLE outbox ({COLUMNS}{more})");
    let mut cases = vec![
        (
            table(", completed_at timestamp NULL"),
            none,
            "`completed_at` may tell",
        ),
        (
            table(", sent_at timestamp NULL, published_at timestamp NULL"),
            none,
            "`published_at` may tell",
        ),
        (
            table(", visible_at timestamp NULL"),
            &["--pending", "true"],
            "`visible_at` may tell",
        ),
        (
            table(", visible_at timestamp NULL"),
            &["--pending", "visible_at <= CURRENT_TIMESTAMP"],
            "`visible_at` may tell",
        ),
        (table(", version integer"), none, "may be the aggregate's"),
        (
            table(", UNIQUE (aggregateid, type)"),
            none,
            "the unique index",
        ),
        (table(", CHECK (type <> '')"), none, "would not keep"),
        (table(""), &["--ignore", "misspelt"], "no column `misspelt`"),
    ];
    if rig.url.starts_with("postgres") {
        cases.extend([
            (
                table("") + "; ALTER TABLE outbox ENABLE ROW LEVEL SECURITY",
                none,
                "row-level security",
            ),
            (
                table("") + "; GRANT INSERT (body) ON outbox TO PUBLIC",
                none,
                "a grant on the column body",
            ),
            (table("") + " PARTITION BY LIST (type)", none, "partitions"),
            (
                table("").replace("aggregateid varchar(40)", "aggregateid uuid"),
                none,
                "is uuid",
            ),
            (
                table(", occurred_at timestamp"),
                none,
                "timestamp with time zone",
            ),
        ]);
    } else {
        let trigger = if rig.is_mysql() {
            "FOR EACH ROW SET @n = 1"
        } else {
            "BEGIN SELECT 1; END"
        };
        cases.push((
            format!(
                "{}; CREATE TRIGGER mine AFTER INSERT ON outbox {trigger}",
                table("")
            ),
            none,
            "the trigger mine",
        ));
    }
    if rig.is_mysql() {
        cases.push((
            table(", occurred_at timestamp NULL"),
            none,
            "session's zone",
        ));
    }
    for (create, flags, message) in cases {
        rig.sql(create).await;
        assert_refuses(
            &rig.url,
            &[&["migrate", "--adopt"], flags].concat(),
            message,
        );
        rig.sql("DROP TABLE outbox").await;
    }

    rig.sql(table(
        ", completed_at timestamp NULL, attempts integer, created_at timestamp NULL",
    ))
    .await;
    let insert = "INSERT INTO outbox (aggregatetype, aggregateid, type, body, completed_at, created_at) VALUES";
    rig.sql(format!("{insert} ('a', 'k', 'T', '1', CURRENT_TIMESTAMP, NULL), ('a', 'k', 'T', '2', NULL, '2020-01-01 10:00:00')")).await;
    rig.say(&[
        "migrate",
        "--adopt",
        "--pending",
        "completed_at IS NULL",
        "--ignore",
        "attempts",
    ]);
    let (zone, time) = match rig.url.split(':').next().unwrap() {
        "mysql" => ("SET time_zone = '+02:00';", "12:00:00"),
        "postgres" => ("SET TimeZone = 'Africa/Johannesburg';", "12:00:00"),
        _ => ("", "12:00:00+02:00"),
    };
    rig.sql(format!(
        "{zone} {insert} ('a', 'k', 'T', '3', NULL, '2020-01-01 {time}')"
    ))
    .await;
    let mut relay = rig.relay("stdout", &["--until-empty"]);
    relay.succeeds().await;
    let events = relay.events();
    assert_eq!(
        events
            .iter()
            .map(|event| &event["data"])
            .collect::<Vec<_>>(),
        [2, 3]
    );
    assert!(
        events.iter().all(|event| event["time"]
            .as_str()
            .unwrap()
            .starts_with("2020-01-01T10:00:00")),
        "{events:?}"
    );
}

async fn a_row_that_its_writer_deletes_is_not_lost(rig: Rig) {
    let rig = rig.emptied().await;
    rig.sql(format!("CREATE TABLE outbox ({COLUMNS})")).await;
    rig.say(&["migrate", "--adopt"]);
    let mut tx = rig.pool.begin().await.unwrap();
    let both = "INSERT INTO outbox (aggregatetype, aggregateid, type, body) VALUES ('a', 'k', 'T', '1'); DELETE FROM outbox";
    match sqlx::raw_sql(both).execute(&mut *tx).await {
        Ok(_) => assert!(!rig.is_mysql()),
        Err(error) => assert!(
            rig.is_mysql() && error.to_string().contains("would never be delivered"),
            "{error}"
        ),
    }
    tx.commit().await.unwrap();
    rig.sql("INSERT INTO outbox_scheduled (aggregatetype, aggregateid, type, version, payload, due_at) VALUES ('a', 'k', 'T', 1, '2', '2020-01-01')").await;
    let mut relay = rig.relay("stdout", &["--until-empty"]);
    relay.succeeds().await;
    assert_eq!((relay.events().len(), rig.count("outbox").await), (2, 0));
}
