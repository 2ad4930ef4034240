//! `outbox reconcile`, `inbox list` and `verify`, between a producer's database and a consumer's.

use outbox_consumer::{BoxError, Consumer, Envelope, Handler, Permanent, Received, Source};
use outbox_runtime::OutboxEvent;
use sqlx::{SqliteConnection, SqlitePool};

use crate::rig::{Rig, on_each_database};

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order")]
pub struct Billed {
    #[outbox(key)]
    pub n: i32,
}

/// It parks an event with a negative number.
pub struct Billing;

impl Handler for Billing {
    const NAME: &'static str = "billing";
    type Connection = SqliteConnection;
    type Event = Billed;

    async fn handle(
        &self,
        _: &mut SqliteConnection,
        received: Received<Billed>,
    ) -> Result<(), BoxError> {
        if received.event.n < 0 {
            Err(Permanent("it is negative").into())
        } else {
            Ok(())
        }
    }
}

pub async fn billing(rig: &Rig) -> Consumer<Billing> {
    Consumer::new(
        SqlitePool::connect(&rig.url).await.unwrap(),
        Source::none(),
        Billing,
    )
}

pub async fn enqueue(rig: &Rig, name: &str, n: i32) {
    let columns = "aggregatetype, aggregateid, type, version, payload";
    rig.sql(format!(
        r#"INSERT INTO outbox ({columns}) VALUES ('order', '{n}', '{name}', 1, '{{"n":{n}}}')"#
    ))
    .await;
}

on_each_database!(what_was_missed_is_listed_and_its_replay_mends_it);

async fn what_was_missed_is_listed_and_its_replay_mends_it(producer: Rig) {
    let own = Rig::sqlite().await;
    let consumer = billing(&own).await;
    for (name, n) in [
        ("Billed", -1),
        ("Billed", 2),
        ("Billed", 3),
        ("Billed", 4),
        ("Other", 5),
    ] {
        enqueue(&producer, name, n).await;
    }
    let sent = producer.say(&["relay", "--to", "stdout", "--retain", "1d", "--until-empty"]);
    let deliver = async |lines: &str, lost: &[&str]| {
        let events = lines
            .lines()
            .filter_map(|line| Envelope::from_json(line.as_bytes()).ok());
        for event in events.filter(|event| !lost.contains(&event.key())) {
            consumer.deliver(&event).await.unwrap();
        }
    };
    deliver(&sent, &["3", "4"]).await;

    let reconcile = [
        "reconcile",
        "--consumer",
        "billing",
        "--consumer-url",
        &own.url,
        "--since",
        "1d",
    ];
    let output = producer.outbox(&reconcile);
    let said = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), said.matches("Billed v1").count()),
        (Some(1), 2),
        "{said}"
    );
    let replay = said
        .lines()
        .find_map(|line| line.strip_prefix("outbox "))
        .unwrap();
    deliver(
        &producer.say(
            &replay
                .split(' ')
                .chain(["--to", "stdout"])
                .collect::<Vec<_>>(),
        ),
        &[],
    )
    .await;
    let said = producer.say(&reconcile);
    assert!(
        said.contains("missed none of 4 events") && said.contains("has stored 1 event"),
        "{said}"
    );

    // A replay of these would have second effects.
    own.sql("DELETE FROM outbox_inbox").await;
    producer
        .sql("UPDATE outbox_retained SET delivered_at = '2001-01-01 00:00:00'")
        .await;
    assert!(producer.say(&reconcile).contains("Left out 5 events"));

    assert!(own.say(&["inbox", "list"]).starts_with("billing:\n"));
    own.until_rows("outbox_inbox_types WHERE skipped > 0", 1)
        .await;
    assert!(own.say(&["status"]).contains("skipped Other of order: "));
    let verified = own.outbox(&[
        "verify",
        "--schemas",
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../schemas"),
    ]);
    assert_eq!(verified.status.code(), Some(1));
    assert!(
        String::from_utf8(verified.stdout)
            .unwrap()
            .contains("1 parked by consumers")
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn each_claim_is_read_once() {
    let rig = Rig::postgres().await;
    rig.sql(
        "INSERT INTO outbox_retained (position, id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, expires_at) \
         SELECT n, gen_random_uuid(), 'order', n, 'Billed', 1, '{}', now(), '{}', 'infinity' FROM generate_series(1, 20000) AS n; \
         INSERT INTO outbox_inbox (consumer, event_id) SELECT 'billing', id FROM outbox_retained WHERE position <> 7; \
         INSERT INTO outbox_inbox (consumer, event_id) SELECT 'other', id FROM outbox_retained WHERE position = 7; \
         INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, state, kept_for) VALUES ('billing', 'order', 'Billed', 'read', 3600)",
    )
    .await;
    let output = rig.outbox(&[
        "reconcile",
        "--consumer",
        "billing",
        "--consumer-url",
        &rig.url,
    ]);
    let said = String::from_utf8(output.stdout).unwrap();
    assert_eq!(said.matches("Billed v1").count(), 1, "{said}");

    let read = "pg_stat_user_indexes WHERE relname = 'outbox_inbox' AND idx_tup_read";
    rig.until_rows(&format!("{read} >= 19999"), 1).await;
    assert_eq!(rig.count(&format!("{read} > 30000")).await, 0);
}
