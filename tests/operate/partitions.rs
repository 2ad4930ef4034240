//! Each key stays in its Kafka partition.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rdkafka::producer::{FutureProducer, FutureRecord};

use crate::brokers::Broker;
use crate::brokers::kafka::{Kafka, topic};
use crate::commands::assert_refuses;
use crate::rig::{Rig, until};

fn partitions_of_keys(kafka: &Kafka, aggregate: &str) -> BTreeMap<String, BTreeSet<i32>> {
    let mut keys = BTreeMap::<_, BTreeSet<_>>::new();
    for (partition, record) in kafka.records(aggregate) {
        keys.entry(record.envelope().key().to_owned())
            .or_default()
            .insert(partition);
    }
    keys
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka: run `cargo xtask test`"]
async fn a_topic_that_grows_moves_no_key_until_an_operator_says_so() {
    let (kafka, rig) = (Kafka::<1>::start().await, Rig::sqlite().await);
    let (url, name) = (kafka.url(), topic("order"));
    let deliver = async || {
        // Each key has a run, and a single event.
        rig.enqueue("order", (0..200).map(|number| (number % 20, number)))
            .await;
        rig.until_rows("outbox", 0).await;
        rig.enqueue("order", (0..20).map(|number| (number, number)))
            .await;
        rig.until_rows("outbox", 0).await;
    };
    let has_moved = || {
        partitions_of_keys(&kafka, "order")
            .values()
            .any(|places| places.len() > 1)
    };
    kafka.create_with("order", 2).await;
    let mut relay = rig.relay(&url, &["--retain", "1h"]);
    deliver().await;
    kafka.grow("order", 7).await;
    for is_restarted in [false, true] {
        until("it notices, or moves a key", async || {
            deliver().await;
            relay.log().contains("the topic has grown") || has_moved()
        })
        .await;
        assert!(!has_moved());
        assert_refuses(&rig.url, &["repartition", &name], "stop every relay");
        relay.signal("TERM");
        relay.succeeds().await;
        if !is_restarted {
            relay = rig.relay(&url, &[]);
        }
    }
    rig.say(&["replay", "--to", &url, "--all"]);
    assert!(!has_moved());
    assert!(
        rig.say(&["status"])
            .contains(&format!("run `outbox repartition {name}`"))
    );

    assert_refuses(
        &rig.url,
        &["repartition", "misspelt"],
        "has no remembered partitions",
    );
    rig.say(&["repartition", &name]);
    let _relay = rig.relay(&url, &[]);
    deliver().await;
    assert!(has_moved() && rig.status()["grown_topics"] == serde_json::json!([]));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka: run `cargo xtask test`"]
async fn each_partitioner_agrees_with_librdkafka() {
    let (kafka, rig) = (Kafka::<1>::start().await, Rig::sqlite().await);
    for name in ["murmur2_random", "consistent", "fnv1a"] {
        kafka.create_with(name, 7).await;
        rig.enqueue(
            name,
            (0..40).map(|number| (format!("é{}", "k".repeat(number)), 1)),
        )
        .await;
        rig.relay(
            &format!("{}&partitioner={name}", kafka.url()),
            &["--until-empty"],
        )
        .succeeds()
        .await;
        let producer: FutureProducer = kafka.config().set("partitioner", name).create().unwrap();
        let (keys, topic) = (partitions_of_keys(&kafka, name), topic(name));
        assert_eq!(keys.len(), 40);
        for (key, places) in keys {
            let sent = producer
                .send(
                    FutureRecord::to(&topic).key(&key).payload("1"),
                    Duration::ZERO,
                )
                .await;
            assert_eq!(places, [sent.unwrap().partition].into(), "{name}");
        }
    }
    for (options, message) in [
        ("partitioner=random", "spreads a key"),
        ("acks=1&enable.idempotence=false", "only the leader"),
    ] {
        assert_refuses(
            &rig.url,
            &["relay", "--to", &format!("{}&{options}", kafka.url())],
            message,
        );
    }
}
