//! What is particular to webhooks: `Retry-After`, signatures and the user agent.

use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::brokers::Broker;
use crate::brokers::webhook::Webhook;
use crate::commands::assert_refuses;
use crate::rig::{Process, Rig, outbox, until};

async fn start() -> (Rig, Webhook) {
    let (rig, mut webhook) = (Rig::sqlite().await, Webhook::start().await);
    webhook.create("order").await;
    webhook.create("other").await;
    (rig, webhook)
}

fn secret(key: &[u8]) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(key))
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_sent_until_retry_after_has_passed() {
    let (rig, webhook) = start().await;
    webhook.answer(429);
    webhook.retry_after("3");
    rig.enqueue("order", (0..100).map(|key| (key, 1))).await;
    let relay = rig.relay(&webhook.url(), &["--option", "concurrency=1"]);
    relay.until_logged("HTTP 429").await;
    webhook.answer(200);
    rig.enqueue("other", [("k", 1)]).await;
    rig.until_rows("outbox", 0).await;
    let requests = webhook.requests();
    assert!(requests[1].0 - requests[0].0 >= Duration::from_secs(3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_retry_after_is_capped_and_shown_and_does_not_hold_a_stop() {
    let (rig, webhook) = start().await;
    webhook.answer(503);
    webhook.retry_after("Fri, 31 Dec 2100 23:59:59 GMT");
    rig.enqueue("order", (0..100).map(|key| (key, 1))).await;
    let mut relay = rig.relay(&webhook.url(), &["--option", "concurrency=1"]);
    rig.until_rows("outbox_relays WHERE trouble LIKE '%HTTP 503%'", 1)
        .await;
    relay.signal("TERM");
    relay.succeeds().await;
    assert_eq!(
        (webhook.requests().len(), rig.count("outbox").await),
        (1, 100)
    );
    assert!(relay.log().contains("sending nothing for 300s"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_waits_out_a_retry_after() {
    let (rig, webhook) = start().await;
    rig.enqueue("order", [("k", 1)]).await;
    rig.relay(&webhook.url(), &["--until-empty", "--retain", "1h"])
        .succeeds()
        .await;
    webhook.answer(429);
    webhook.retry_after("8");
    let mut replay =
        Process::spawn(outbox(&rig.url).args(["replay", "--all", "--to", &webhook.url()]));
    until("it has tried", async || webhook.requests().len() == 2).await;
    webhook.answer(200);
    replay.succeeds().await;
    assert_eq!(webhook.requests().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_names_the_relay() {
    let (rig, webhook) = start().await;
    rig.enqueue("order", [("k", 1)]).await;
    rig.relay(&webhook.url(), &["--until-empty"])
        .succeeds()
        .await;
    let headers = &webhook.requests()[0].1;
    assert_eq!(
        headers["user-agent"],
        concat!("outbox-relay/", env!("CARGO_PKG_VERSION"))
    );
    assert!(!headers.contains_key("webhook-signature"));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_secret_signs_and_an_event_cannot_add_a_signature() {
    let ((rig, webhook), keys) = (start().await, [[0xfb; 32], [7; 32]]);
    rig.sql(
        r#"INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, occurred_at, headers) VALUES
           ('order', 'k', 'Noted', 1, '{"a": "é"}', '2001-01-01T00:00:00Z',
            '{"Webhook-Id": "x", "webhook-id": "y", "webhook-timestamp": "1", "WEBHOOK-SIGNATURE": "v1,x"}')"#,
    )
    .await;
    let option = format!(
        "signing_secret={} \n{}\n",
        secret(&keys[0]),
        secret(&keys[1])
    );
    let now = || UNIX_EPOCH.elapsed().unwrap().as_secs();
    let started = now();
    rig.relay(&webhook.url(), &["--until-empty", "--option", &option])
        .succeeds()
        .await;

    let headers = &webhook.requests()[0].1;
    let [id, time, signatures] =
        ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| {
            assert_eq!(headers.get_all(name).iter().count(), 1, "{name}");
            headers[name].to_str().unwrap()
        });
    assert_eq!(id, headers["ce-id"]);
    assert!((started..=now()).contains(&time.parse().unwrap()));
    assert_eq!(signatures.split(' ').count(), 2);
    for (key, signature) in keys.iter().zip(signatures.split(' ')) {
        let mac = Hmac::<Sha256>::new_from_slice(key)
            .unwrap()
            .chain_update(format!(r#"{id}.{time}.{{"a": "é"}}"#));
        mac.verify_slice(
            &BASE64_STANDARD
                .decode(signature.strip_prefix("v1,").unwrap())
                .unwrap(),
        )
        .unwrap();
    }
}

#[tokio::test]
async fn a_wrong_secret_is_refused_and_not_quoted() {
    let (rig, sound) = (Rig::sqlite().await, secret(&[7; 32]));
    for (secrets, header, message) in [
        ("whsec_hunter2!", "a", "secret 1 is not"),
        ("whsec_hunter2A", "a", "24 to 64 bytes"),
        (&format!("{sound} whsk_hunter2A"), "a", "secret 2 is not"),
        (" ", "a", "`signing_secret`: it is empty"),
        (&sound, "Webhook-Id", "has `header.webhook-id`"),
    ] {
        let options = [
            format!("--option=signing_secret={secrets}"),
            format!("--option=header.{header}=hunter2"),
        ];
        let arguments = [
            "relay",
            "--until-empty",
            "--to",
            "http://127.0.0.1:1",
            &options[0],
            &options[1],
        ];
        assert_refuses(&rig.url, &arguments, message);
    }
}
