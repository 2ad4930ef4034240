//! `outbox find`, along an event's whole way.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::brokers::Broker;
use crate::brokers::webhook::Webhook;
use crate::rig::{Rig, on_each_database};
use crate::scheduled::{id, schedule};

on_each_database!(
    it_says_where_an_event_is_and_what_to_do,
    it_sees_what_consumers_have
);

fn find(rig: &Rig, arguments: &[&str]) -> Vec<Value> {
    let said = rig.say(&[&["find", "--format=json"], arguments].concat());
    let found: Value = serde_json::from_str(&said).unwrap();
    found["events"].as_array().unwrap().clone()
}

fn columns(found: &[Value], names: &[&str]) -> Value {
    let row = |event: &Value| {
        names
            .iter()
            .map(|name| event[name].clone())
            .collect::<Value>()
    };
    found.iter().map(row).collect()
}

async fn it_says_where_an_event_is_and_what_to_do(rig: Rig) {
    let mut webhook = Webhook::start().await;
    webhook.create("order").await;
    for (number, aggregate, key) in [
        (1, "order", "k"),
        (2, "order", "k"),
        (3, "order", "k"),
        (4, "order", "k "),
        (5, "other", "k"),
    ] {
        rig.sql(format!(
            "INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload) \
             VALUES ('{}', '{aggregate}', '{key}', 'Noted', 1, '[\"secret\"]')",
            id(number)
        ))
        .await;
    }
    schedule(&rig, 6, SystemTime::now() + Duration::from_secs(3600)).await;
    let of_key = || {
        columns(
            &find(&rig, &["--key", "k", "--aggregate", "order"]),
            &["id", "state", "ahead", "behind"],
        )
    };
    assert_eq!(
        of_key(),
        json!([
            [id(6), "scheduled", 0, null],
            [id(1), "pending", 0, null],
            [id(2), "pending", 1, id(1)],
            [id(3), "pending", 2, id(1)]
        ])
    );
    assert_eq!(find(&rig, &["--key", "k"]).len(), 5);
    assert_eq!(find(&rig, &["--key", "k", "--limit", "1"]).len(), 2);
    assert_eq!(
        find(&rig, &[&id(2), "--payload"])[0]["payload"],
        json!(["secret"])
    );

    rig.say(&["dead", "discard", &id(5), "--reason", "a \u{1b}test"]);
    webhook.answer(422);
    rig.relay(&webhook.url(), &["--until-empty"])
        .succeeds()
        .await;
    let said = rig.say(&["find", &id(3)]);
    let retry = format!("`outbox dead retry {}`", id(1));
    assert!(
        said.contains("behind 2 events") && said.contains(&retry) && !said.contains("secret"),
        "{said}"
    );
    let said = rig.say(&["find", &id(1)]);
    assert!(
        said.contains("parked since 2") && said.contains("HTTP 422") && said.contains(&retry),
        "{said}"
    );
    assert!(rig.say(&["find", &id(5)]).contains(r"reason: a \u{1b}test"));

    rig.say(&["dead", "retry", &id(1)]);
    let before = outbox_runtime::__private::format_time(SystemTime::now() - Duration::from_secs(1));
    rig.say(&["relay", "--to", "stdout", "--until-empty", "--retain", "1h"]);
    let [found] = &find(&rig, &[&id(2)])[..] else {
        panic!()
    };
    assert!(
        found["state"] == "retained" && found["since"].as_str() > before.as_deref(),
        "{found}"
    );
    assert!(found["until"].as_str() > found["since"].as_str() && found.get("payload").is_none());
    let replayed = rig.say(&["replay", "--to", "stdout", "--id", &id(2)]);
    assert!(replayed.lines().count() == 1 && replayed.contains(&id(2)));
    assert_eq!(rig.say(&["replay", "--to", "stdout", &id(2)]), replayed);

    let nothing = rig.outbox(&["find", &id(9)]);
    assert!(
        String::from_utf8_lossy(&nothing.stdout).contains("cannot tell whether it was delivered")
    );
    let wrong = rig.outbox(&["find", "order-7"]);
    assert!(String::from_utf8_lossy(&wrong.stderr).contains("UUID"));
    assert_eq!(
        [nothing.status.code(), wrong.status.code()],
        [Some(1), Some(2)]
    );
}

async fn it_sees_what_consumers_have(rig: Rig) {
    let bytes = |text: &str| {
        if rig.url.starts_with("sqlite") {
            format!("CAST('{text}' AS blob)")
        } else {
            format!("'{text}'")
        }
    };
    let [key, error, empty] = ["é", "no stock", "[]"].map(bytes);
    for (number, state) in [(1, "parked"), (2, "waiting")] {
        rig.sql(format!(
            "INSERT INTO outbox_inbox_parked (consumer, event_id, key_hash, aggregatetype, aggregateid, type, version, state, \
             attempts, crashes, error, headers, payload) VALUES ('mail', '{0}', 'h', 'order', {key}, 'Noted', 1, '{state}', 1, 0, \
             {error}, {empty}, {empty}); INSERT INTO outbox_inbox (consumer, event_id) VALUES ('mail', '{0}'), ('audit', '{0}')",
            id(number)
        ))
        .await;
    }
    let names = ["state", "consumer", "key", "behind", "reason"];
    assert_eq!(
        columns(&find(&rig, &[&id(2)]), &names),
        json!([
            ["consumer_waiting", "mail", "é", id(1), "no stock"],
            ["claimed", "audit", null, null, null]
        ])
    );
    assert!(
        rig.say(&["find", &id(2)])
            .contains(&format!("retry --consumer mail {}", id(1)))
    );
    rig.say(&[
        "inbox",
        "discard",
        "--consumer",
        "mail",
        &id(1),
        "--reason",
        "why",
    ]);
    assert_eq!(
        columns(&find(&rig, &["--key", "é"]), &["state"]),
        json!([
            ["consumer_waiting"],
            ["consumer_discarded"],
            ["claimed"],
            ["claimed"]
        ])
    );
}
