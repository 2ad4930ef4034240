//! Handlers, messages and settings that go wrong.

use std::time::Duration;

use outbox_testbed::free_port;

use super::case::{Case, report};
use super::site::{Record, Site};
use crate::rig::until;

pub async fn failing(case: Case<'_, impl Site>) {
    let instances = <[_; 2]>::from(tokio::join!(case.start(), case.start()));
    case.order("fail", "a", 2);
    case.publish("a", 1..=4).await;
    case.publish("b", 1..=5).await;
    case.expect("b", 5).await;
    case.until_stored("parked", 1).await;
    case.until_stored("waiting", 2).await;
    case.expect("a", 1).await;
    case.until_acknowledged().await;
    case.revoke("fail", "a", 2);
    tokio::join!(case.retry(), case.publish("a", 5..=5));
    case.expect("a", 5).await;
    case.finish(instances).await;
}

/// It outlasts the broker's patience, while more arrives than the consumer holds in memory.
pub async fn long<S: Site>(mut case: Case<'_, S>) {
    // It has no room to store them.
    case.setup.max_parked = 10;
    case.site.create_foreign(case.place).await;
    let instance = case.start().await;
    case.hold("a", 1).await;
    for n in 2..=50 {
        let mut record = Record::noted("a", n);
        record.body.as_mut().unwrap().resize(400_000, b' ');
        case.site.publish(case.place, &[record]).await;
    }
    case.publish("b", 1..=1).await;
    tokio::time::sleep(Duration::from_secs(8)).await;
    assert_eq!(
        case.rig.count("effects").await > 0,
        S::HOLDS_BACK_KEYS,
        "whether another key has got past"
    );
    case.revoke("hold", "a", 1);
    case.expect("a", 50).await;
    case.expect("b", 1).await;
    case.until_acknowledged().await;
    assert_eq!(
        (case.holders("a", 1).len(), report(&instance).duplicates),
        (1, 0)
    );
    case.finish([instance]).await;
}

pub async fn upgraded(mut case: Case<'_, impl Site>) {
    let (old, replaced) = tokio::join!(case.start(), case.start());
    let records = [(1, 1), (2, 2), (1, 3)]
        .map(|(version, n)| Record::event("order", "Noted", version, "a", n));
    case.site.publish(case.place, &records).await;
    case.publish("b", 1..=2).await;
    case.expect("b", 2).await;
    case.until_stored("newer", 1).await;
    case.expect("a", 1).await;
    drop(replaced);
    case.setup.knows_v2 = true;
    let new = case.start().await;
    case.site
        .publish(case.place, &[Record::event("order", "Noted", 2, "a", 4)])
        .await;
    case.expect("a", 4).await;
    case.finish([old, new]).await;
}

pub async fn crashing(case: Case<'_, impl Site>) {
    let mut instance = case.start().await;
    case.order("crash", "a", 2);
    case.publish("a", 1..=3).await;
    case.publish("b", 1..=3).await;
    let mut restarts = 0;
    until("the event is parked", async || {
        if instance.child.try_wait().unwrap().is_some() {
            (instance, restarts) = (case.spawn(), restarts + 1);
        }
        case.rig
            .count("outbox_inbox_parked WHERE state = 'parked'")
            .await
            > 0
    })
    .await;
    assert!((2..=6).contains(&restarts), "{restarts} restarts");
    case.expect("b", 3).await;
    case.expect("a", 1).await;
    case.revoke("crash", "a", 2);
    case.retry().await;
    case.expect("a", 3).await;
    case.finish([instance]).await;
}

pub async fn unreadable(case: Case<'_, impl Site>) {
    let instance = case.start().await;
    let with = |key, body: Option<&[u8]>| Record {
        body: body.map(Into::into),
        ..Record::noted(key, 1)
    };
    let bare = |body| Record {
        headers: Vec::new(),
        ..with("", body)
    };
    let records = [
        with("empty", Some(b"")),
        with("binary", Some(b"\xff\0\xfe")),
        bare(None),
        bare(Some(b"{}")),
        Record::event("order", "Unheard", 1, "a", 1),
        Record::noted("a", 1),
        Record::event("payment", "Paid", 1, "paid", 1),
    ];
    case.site.publish(case.place, &records).await;
    case.expect("a", 1).await;
    case.expect("paid", 1).await;
    case.until_stored("parked", 4).await;
    let query = sqlx::query_as("SELECT payload, error FROM outbox_inbox_parked ORDER BY payload");
    let kept: Vec<(Vec<u8>, Vec<u8>)> = query.fetch_all(&case.rig.pool).await.unwrap();
    let payloads: Vec<_> = kept.iter().map(|(payload, _)| &payload[..]).collect();
    assert_eq!(payloads, [&b""[..], b"", b"{}", b"\xff\0\xfe"]);
    assert!(kept.iter().all(|(_, error)| !error.is_empty()));
    until("the unknown type is counted", async || {
        report(&instance).skipped > 0
    })
    .await;
    case.finish([instance]).await;
}

pub async fn capped(mut case: Case<'_, impl Site>) {
    case.setup.max_parked = 5;
    let instance = case.start().await;
    let keys: Vec<_> = (0..12).map(|key| key.to_string()).collect();
    keys.iter().for_each(|key| case.order("fail", key, 1));
    let records: Vec<_> = keys.iter().map(|key| Record::noted(key, 1)).collect();
    case.site.publish(case.place, &records).await;
    case.until_stored("parked", 5).await;
    until("it says why it takes no more", async || {
        let report = report(&instance);
        report.is_live && !report.is_ready && report.error.contains("which is the limit")
    })
    .await;
    assert_eq!(case.rig.count("outbox_inbox_parked").await, 5);
    keys.iter().for_each(|key| case.revoke("fail", key, 1));
    case.retry().await;
    case.rig.until_rows("effects", 12).await;
    until("it is ready", async || report(&instance).is_ready).await;
    case.finish([instance]).await;
}

pub async fn deleted(case: Case<'_, impl Site>) {
    let instance = case.start().await;
    case.publish("a", 1..=5).await;
    case.expect("a", 5).await;
    case.until_acknowledged().await;
    case.site.delete(case.place).await;
    case.site.until_readers(case.place, 1).await;
    case.publish("a", 6..=8).await;
    case.expect("a", 8).await;
    case.finish([instance]).await;
}

pub async fn misdirected<S: Site>(mut case: Case<'_, S>) {
    let url = case.setup.source.clone();
    let (scheme, nowhere) = (
        url.split(':').next().unwrap(),
        format!("127.0.0.1:{}", free_port()),
    );
    let missing = match scheme {
        "amqp" => format!("{url}&exchange=absent"),
        _ => case.site.url("absent"),
    };
    let cases = [
        (
            format!("{scheme}://{nowhere}?timeout_ms=1000"),
            [&nowhere, "check the URL"],
        ),
        (missing, ["absent", S::MISSING]),
    ];
    for (source, words) in cases {
        case.setup.source = source;
        let mut instance = case.spawn();
        until("it exits", async || {
            instance.child.try_wait().unwrap().is_some()
        })
        .await;
        assert_eq!(instance.child.wait().unwrap().code(), Some(1));
        assert!(
            words.iter().all(|word| instance.log().contains(word)),
            "{words:?}"
        );
    }
}
