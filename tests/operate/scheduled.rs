//! Scheduled events from plain SQL, behind a relay or the scheduler alone.

use std::time::{Duration, SystemTime};

use outbox_runtime::__private::format_time;

use crate::rig::{Process, Rig, on_each_database, outbox};

const SCHEMAS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../tests/fixtures/1/schemas"
);

on_each_database!(
    an_event_is_never_early_and_is_covered_while_it_waits,
    the_scheduler_only_enqueues,
    many_that_fall_due_at_once_keep_their_order
);

pub async fn schedule(rig: &Rig, number: u32, at: SystemTime) {
    let mut at = format_time(at).unwrap();
    if rig.is_mysql() {
        at.pop();
    }
    rig.sql(format!(
        "INSERT INTO outbox_scheduled (id, aggregatetype, aggregateid, type, version, payload, due_at) \
         VALUES ('{}', 'order', 'k', 'OrderPlaced', 1, '{number}', '{at}')",
        id(number)
    ))
    .await;
}

pub fn id(number: u32) -> String {
    format!("00000000-0000-0000-0000-{number:012}")
}

async fn an_event_is_never_early_and_is_covered_while_it_waits(rig: Rig) {
    let relay = rig.relay("stdout", &[]);
    relay.until_logged("has started").await;
    let soon = SystemTime::now() + Duration::from_millis(1500);
    schedule(&rig, 3, soon + Duration::from_secs(3600)).await;
    schedule(&rig, 1, soon).await;
    relay.until_printed(1).await;
    assert!(SystemTime::now() >= soon);
    schedule(&rig, 2, SystemTime::UNIX_EPOCH).await;
    relay.until_printed(2).await;
    assert!(
        relay
            .events()
            .iter()
            .map(|event| &event["id"])
            .eq(&[id(1), id(2)])
    );

    let scheduled = &rig.status()["scheduled"];
    assert_eq!([&scheduled["count"], &scheduled["due"]], [1, 0]);
    assert!(
        rig.say(&["status"])
            .contains("Scheduled: 1 event, the first for 2")
    );
    let verified = rig.outbox(&["verify", "--schemas", SCHEMAS]);
    let said = String::from_utf8(verified.stdout).unwrap();
    assert!(
        said.contains("1 scheduled") && said.contains(&id(3)),
        "{said}"
    );
    assert_eq!(verified.status.code(), Some(1));
}

async fn the_scheduler_only_enqueues(rig: Rig) {
    schedule(&rig, 1, SystemTime::UNIX_EPOCH).await;
    assert!(rig.say(&["status"]).contains("due: 1 event, for up to"));
    assert_eq!(rig.say(&["scheduler", "--once"]), "Enqueued 1 event.\n");
    let _scheduler = Process::spawn(outbox(&rig.url).arg("scheduler"));
    schedule(&rig, 2, SystemTime::now() + Duration::from_millis(700)).await;
    rig.until_rows("outbox", 2).await;
    assert_eq!(rig.count("outbox_scheduled").await, 0);
}

/// They take several batches, by their number and on SQLite by their bytes.
async fn many_that_fall_due_at_once_keep_their_order(rig: Rig) {
    for first in (0..2500).step_by(250) {
        let row = |number| {
            let (padding, day) = (
                " ".repeat(if number % 200 == 0 { 900_000 } else { 0 }),
                2 - number / 1250,
            );
            format!("('order', 'k', 'OrderPlaced', 1, '{number}{padding}', '2020-01-0{day}')")
        };
        let rows = (first..first + 250).map(row).collect::<Vec<_>>().join(",");
        rig.sql(format!("INSERT INTO outbox_scheduled (aggregatetype, aggregateid, type, version, payload, due_at) VALUES {rows}")).await;
    }
    let mut relay = rig.relay("stdout", &["--until-empty"]);
    relay.succeeds().await;
    let numbers = relay
        .events()
        .into_iter()
        .map(|event| event["data"].as_u64().unwrap());
    assert!(numbers.eq((1250..2500).chain(0..1250)));
}
