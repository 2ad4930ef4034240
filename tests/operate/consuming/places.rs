//! The consumer's database knows how far it has come, whatever the broker remembers.

use super::case::{Case, report};
use super::instance::NAME;
use super::site::Log;
use crate::rig::{Process, until};

const TABLES: [&str; 3] = ["outbox_inbox", "effects", "outbox_inbox_positions"];

/// Once while it is stopped, and once under it, with nothing to tell it so.
pub async fn restored(case: Case<'_, impl Log>) {
    let copy = TABLES.map(|table| format!("CREATE TABLE old_{table} AS SELECT * FROM {table};"));
    let restore = TABLES.map(|table| {
        format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM old_{table};")
    });
    let restore = format!("BEGIN; {} COMMIT", restore.concat());
    handle(&case, 1, 20).await;
    case.rig.sql(copy.concat()).await;
    handle(&case, 21, 30).await;
    case.rig.sql(&restore).await;
    let instance = case.start().await;
    case.expect("a", 30).await;
    case.until_acknowledged().await;
    case.rig.sql(&restore).await;
    case.publish("a", 31..=35).await;
    case.expect("a", 35).await;
    case.finish([instance]).await;
}

/// The claims are pruned, and the group or the durable is gone.
pub async fn forgotten(case: Case<'_, impl Log>) {
    handle(&case, 1, 20).await;
    case.rig.sql("DELETE FROM outbox_inbox").await;
    case.site.delete(case.place).await;
    handle(&case, 21, 22).await;
}

pub async fn expired(case: Case<'_, impl Log>) {
    handle(&case, 1, 5).await;
    case.publish("lost", 1..=7).await;
    case.publish("a", 6..=8).await;
    case.site.expire(case.place, 12).await;
    let instance = case.start().await;
    accept_gap(&case, &instance, "7 messages are gone", 5).await;
    case.expect("a", 8).await;
    case.finish([instance]).await;
}

/// The new one has grown past the old one's end.
pub async fn made_anew(case: Case<'_, impl Log>) {
    handle(&case, 1, 5).await;
    case.site.make_anew(case.place).await;
    case.publish("a", 6..=15).await;
    let instance = case.start().await;
    accept_gap(&case, &instance, "was made anew", 5).await;
    case.expect("a", 15).await;

    case.until_acknowledged().await;
    case.site.make_anew(case.place).await;
    case.publish("a", 16..=17).await;
    accept_gap(&case, &instance, "was made anew", 15).await;
    case.expect("a", 17).await;
    case.finish([instance]).await;
}

/// With an instance that then stops.
async fn handle(case: &Case<'_, impl Log>, first: i32, last: i32) {
    let instance = case.start().await;
    case.publish("a", first..=last).await;
    case.expect("a", last).await;
    case.finish([instance]).await;
}

async fn accept_gap(case: &Case<'_, impl Log>, instance: &Process, gap: &str, effects: i64) {
    until("it has stopped at the gap", async || {
        let report = report(instance);
        !report.is_ready
            && report.error.contains(gap)
            && report.error.contains("accept-gap --consumer recorder")
    })
    .await;
    let status = case.rig.outbox(&["status"]);
    assert!(
        status.status.code() == Some(1) && String::from_utf8(status.stdout).unwrap().contains(gap)
    );
    assert_eq!(case.rig.count("effects").await, effects);
    assert!(
        case.rig
            .say(&["inbox", "accept-gap", "--consumer", NAME])
            .contains(gap)
    );
    until("it is ready", async || report(instance).is_ready).await;
    case.rig.say(&["status"]);
}
