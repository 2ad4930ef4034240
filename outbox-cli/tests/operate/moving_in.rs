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
    a_table_that_does_not_fit_is_left_as_it_was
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
