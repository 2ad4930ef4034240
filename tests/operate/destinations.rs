//! Relays on one outbox have one destination.

use crate::brokers::Broker;
use crate::brokers::kafka::Kafka;
use crate::brokers::nats::{NEW_CLUSTER, Nats};
use crate::brokers::rabbitmq::RabbitMq;
use crate::brokers::webhook::Webhook;
use crate::rig::{Process, Rig, on_each_database, outbox, until};

on_each_database!(a_second_destination_is_refused_and_takes_no_event);

async fn assert_is_refused(mut relay: Process) {
    until("it exits, or has its share", async || {
        relay.child.try_wait().unwrap().is_some() || relay.log().contains("share has changed")
    })
    .await;
    let log = relay.log();
    assert!(
        log.contains("error: the relay `first` delivers this outbox to")
            && !log.contains("hunter2"),
        "{log}"
    );
    assert_eq!(relay.child.wait().unwrap().code(), Some(2));
    assert_eq!(relay.output(), "");
}

async fn first(rig: &Rig, url: &str) -> Process {
    let relay = rig.relay(url, &["--name", "first"]);
    relay.until_logged("share has changed").await;
    relay
}

async fn a_second_destination_is_refused_and_takes_no_event(rig: Rig) {
    let mut webhook = Webhook::start().await;
    webhook.create("order").await;
    webhook.answer(503);
    let relay = first(&rig, &webhook.url()).await;
    rig.enqueue("order", (0..200).map(|number| (number, number)))
        .await;
    assert_is_refused(rig.relay("stdout", &[])).await;
    assert_is_refused(rig.relay(
        &webhook.url().replace("/hook", "/other"),
        &["--until-empty"],
    ))
    .await;
    assert_eq!(rig.count("outbox").await, 200);
    assert_eq!(
        rig.count("outbox_relays WHERE destination LIKE '%hunter2%'")
            .await,
        0
    );

    // One that has crashed is waited for.
    drop(relay);
    let mut next = rig.relay("stdout", &["--until-empty"]);
    next.until_logged("until the lease of `first` has run out")
        .await;
    rig.sql("UPDATE outbox_relays SET lease_ms = 1 WHERE name = 'first'")
        .await;
    next.succeeds().await;
    assert_eq!(next.events().len(), 200);
}

/// The first two URLs reach one broker, and the third another.
async fn hosts_do_not_matter([one, same, other]: [String; 3]) {
    let rig = Rig::postgres().await;
    let _first = first(&rig, &one).await;
    assert_is_refused(rig.relay(&other, &[])).await;
    assert_is_refused(rig.relay(&one, &["--topic", "other.{aggregate}"])).await;
    let _second = rig.relay(&same, &[]);
    rig.until_rows(
        "outbox_relays WHERE destination LIKE '%route%' AND name <> 'first'",
        1,
    )
    .await;
    let renewed = "outbox_relays WHERE destination <> '' AND (partitions <> 0 OR standby)";
    rig.until_rows(renewed, 2).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Kafka: run `cargo xtask test`"]
async fn kafka_is_known_by_its_cluster() {
    let (one, other) = (Kafka::<1>::start().await, Kafka::<1>::start().await);
    let same = format!("kafka://localhost:{}", one.nodes[0].port);
    hosts_do_not_matter([one.url(), same, other.url()]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and NATS: run `cargo xtask test`"]
async fn nats_is_known_by_its_cluster_or_its_server() {
    let (cluster, single) = (
        Nats::<NEW_CLUSTER>::start().await,
        outbox_testbed::Nats::start(&[]),
    );
    let url = |host: &str, port: u16| format!("nats://{host}:{port}");
    let [a, b] = [0, 1].map(|node| url("127.0.0.1", cluster.nodes[node].port));
    let [c, d] = ["127.0.0.1", "localhost"].map(|host| url(host, single.port));
    let named = |url: &str| format!("{url}?broker_name=shop");
    hosts_do_not_matter([named(&a), named(&c), b.clone()]).await;
    hosts_do_not_matter([a.clone(), b, c.clone()]).await;
    hosts_do_not_matter([c, d, a]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and RabbitMQ: run `cargo xtask test`"]
async fn rabbitmq_is_known_by_its_cluster_and_its_exchange() {
    let (one, other): (RabbitMq, RabbitMq) = (RabbitMq::start().await, RabbitMq::start().await);
    let same = format!("amqp://localhost:{}/%2f", one.server.port);
    hosts_do_not_matter([one.url(), same.clone(), other.url()]).await;
    hosts_do_not_matter([
        one.url(),
        same.clone(),
        format!("{same}?exchange=amq.direct"),
    ])
    .await;
}

#[tokio::test]
async fn an_empty_variable_is_unset() {
    let rig = Rig::sqlite().await;
    rig.enqueue("order", [("k", 1)]).await;
    let mut command = outbox(&rig.url);
    for name in [
        "DATABASE_SCHEMAS",
        "CONFIG",
        "TO_FILE",
        "TOPIC",
        "SOURCE",
        "RETAIN",
        "MODE",
        "METRICS",
        "NAME",
    ] {
        command.env(format!("OUTBOX_{name}"), "");
    }
    let mut relay = Process::spawn(command.args(["relay", "--to", "stdout", "--until-empty"]));
    relay.succeeds().await;
    assert_eq!(relay.events().len(), 1);
    crate::commands::assert_refuses(
        &rig.url,
        &["relay", "--to", "stdout", "--database-schemas", ""],
        "is empty",
    );
}
