//! SQS and SNS as destinations, beyond the suite that every destination has.

use std::sync::atomic::Ordering;

use outbox_runtime::OwnedEnvelope;
use outbox_testbed::{Aws, node, node_tool, python, run};
use serde_json::json;

use crate::brokers::sqs::{Client, Sqs};
use crate::brokers::{Broker, first_numbers};
use crate::conformance::{dealt, expected};
use crate::rig::Rig;

#[tokio::test]
async fn a_queue_without_order_must_be_asked_for() {
    let rig = Rig::sqlite().await;
    for (to, problem) in [
        ("sqs://orders", "add `?unordered=true`"),
        ("sns://orders", "is no FIFO topic"),
        ("sqs://orders.fifo?unordered=true", "remove `unordered`"),
        ("sqs://key:secret@orders.fifo", "has a login"),
        (
            "sqs://sqs.amazonaws.com/1/orders.fifo",
            "the queue's name alone",
        ),
    ] {
        let output = rig.outbox(&["relay", "--to", to]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && said.contains(problem) && !said.contains("secret"),
            "{said}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs ElasticMQ: run `cargo xtask test`"]
async fn order_holds_through_batches_that_fail_in_part() {
    let (rig, mut sqs) = (Rig::sqlite().await, Sqs::start().await);
    sqs.create("order").await;
    sqs.faults.is_flaky.store(true, Ordering::SeqCst);
    rig.enqueue("order", dealt(0..600)).await;
    rig.relay(&sqs.url(), &["--until-empty"]).succeeds().await;
    let deliveries = sqs.take("order").await;
    assert_eq!(
        (deliveries.len(), first_numbers(&deliveries)),
        (600, expected(0..600))
    );
    assert!(sqs.faults.entries.load(Ordering::SeqCst) >= 700);

    // The emulator's own refusal of a large message parks it too.
    sqs.faults.is_flaky.store(false, Ordering::SeqCst);
    sqs.raise_limit("order").await;
    sqs.client.create("plain", json!({})).await;
    rig.enqueue(
        "order",
        [
            ("large", format!("1{}", " ".repeat(1_100_000))),
            ("small", "1".to_owned()),
        ],
    )
    .await;
    let plain = format!(
        "sqs://plain?unordered=true&endpoint={}",
        sqs.client.endpoint
    );
    rig.relay(&plain, &["--until-empty"]).succeeds().await;
    assert_eq!(
        (
            sqs.client.drain("plain").await.len(),
            rig.count("outbox_parked").await
        ),
        (1, 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs moto, Node and Python: run `cargo xtask test`"]
async fn an_event_passes_through_sns_into_sqs() {
    let (rig, moto) = (Rig::sqlite().await, Aws::moto());
    let (client, topic) = (
        Client::new(&moto),
        "arn:aws:sns:us-east-1:123456789012:shop.fifo",
    );
    let sns = async |form: String| {
        let post = client
            .post("sns")
            .header("content-type", "application/x-www-form-urlencoded");
        assert!(post.body(form).send().await.unwrap().status().is_success());
    };
    rig.sql(r#"INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, headers) VALUES ('order', 'é 7', 'Noted', 1, '"a\"é"', '{"Tenant":"é %41"}')"#).await;
    rig.enqueue("order", dealt(0..90)).await;
    let relay = rig.relay(
        &format!("sns://shop.fifo?endpoint={}", client.endpoint),
        &[],
    );
    relay
        .until_logged("the topic shop.fifo does not exist")
        .await;
    sns("Action=CreateTopic&Name=shop.fifo&Attributes.entry.1.key=FifoTopic&Attributes.entry.1.value=true".to_owned()).await;
    rig.until_rows(
        "outbox_relays WHERE trouble LIKE '%no confirmed subscription%'",
        1,
    )
    .await;

    relay.signal("STOP");
    for (queue, is_raw) in [("raw.fifo", true), ("wrapped.fifo", false)] {
        client.create(queue, json!({})).await;
        let raw =
            format!("Attributes.entry.1.key=RawMessageDelivery&Attributes.entry.1.value={is_raw}");
        sns(format!("Action=Subscribe&TopicArn={topic}&Protocol=sqs&Endpoint=arn:aws:sqs:us-east-1:123456789012:{queue}&{raw}")).await;
    }
    relay.signal("CONT");
    rig.until_rows("outbox", 0).await;

    let compiled = tempfile::tempdir().unwrap();
    run(node_tool("tsc")
        .args([
            "--noCheck",
            "--target",
            "es2022",
            "--module",
            "commonjs",
            "typescript/events.ts",
            "--outDir",
        ])
        .arg(compiled.path()));
    for queue in ["raw.fifo", "wrapped.fifo"] {
        let mut keys = std::collections::BTreeMap::<_, Vec<u32>>::new();
        for delivery in client.drain(queue).await {
            let owned = OwnedEnvelope::from_sqs(&delivery.headers, &delivery.body).unwrap();
            let envelope = owned.as_envelope();
            if envelope.key() != "é 7" {
                keys.entry(envelope.key().to_owned())
                    .or_default()
                    .push(serde_json::from_slice(envelope.payload()).unwrap());
                continue;
            }
            assert_eq!(
                (envelope.header("tenant"), envelope.payload()),
                (Some("é %41"), r#""a\"é""#.as_bytes())
            );
            let attributes = delivery.headers.iter().map(|(name, value)| {
                (name, json!({"StringValue": str::from_utf8(value).unwrap()}))
            });
            let arguments = [
                attributes.collect::<serde_json::Value>().to_string(),
                String::from_utf8(delivery.body.clone()).unwrap(),
            ];
            let in_python = "import json, sys, events; e, p = events.read_sqs(json.loads(sys.argv[1]), sys.argv[2]); print(e.key, e.headers['tenant'], p)";
            let in_node = "const r = require('./events.js').readSqs(JSON.parse(process.argv[1]), process.argv[2]); console.log(r.envelope.key, r.envelope.headers.tenant, r.payload)";
            for reader in [
                python().env("PYTHONPATH", "python").args(["-c", in_python]),
                node().current_dir(compiled.path()).args(["-e", in_node]),
            ] {
                assert_eq!(
                    run(reader.args(&arguments)).trim(),
                    r#"é 7 é %41 "a\"é""#,
                    "{queue}"
                );
            }
        }
        assert_eq!(keys, expected(0..90), "{queue}");
    }
}
