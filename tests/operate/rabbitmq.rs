//! What is particular to RabbitMQ: alarms, full queues, several hosts and the parameters of its URIs.

use lapin::types::{AMQPValue, FieldTable};
use outbox_testbed::{Proxy, free_port};

use crate::brokers::rabbitmq::RabbitMq;
use crate::brokers::{Broker, first_numbers};
use crate::rig::{Process, Rig, until};

async fn start() -> (Rig, RabbitMq) {
    let (rig, mut rabbit) = (Rig::sqlite().await, <RabbitMq>::start().await);
    rabbit.create("order").await;
    (rig, rabbit)
}

/// Warnings are 10 seconds apart, which is time for several timeouts and many retries.
async fn until_warned_twice(relay: &Process) {
    until("it warns twice", async || {
        relay.log().matches("cannot publish").count() >= 2
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ: run `cargo xtask test`"]
async fn an_alarm_is_waited_out_on_one_connection() {
    let (rig, mut rabbit) = start().await;
    rabbit.create("other").await;
    rabbit
        .server
        .control(&["set_vm_memory_high_watermark", "0"]);
    rig.enqueue("order", (0..20).map(|number| (number % 10, number)))
        .await;
    let mut relay = rig.relay(&format!("{}&heartbeat=4", rabbit.url()), &[]);
    until_warned_twice(&relay).await;
    assert!(relay.log().contains("blocked publishers (low on memory)"));
    rig.enqueue("other", [("k", 1)]).await;
    rig.until_rows("outbox_relays WHERE trouble LIKE '%low on memory%'", 1)
        .await;
    relay.until_logged("outbox.event.other").await;

    rabbit
        .server
        .control(&["set_vm_memory_high_watermark", "0.4"]);
    rig.until_rows("outbox", 0).await;
    let deliveries = rabbit.take("order").await;
    assert_eq!(
        (deliveries.len(), rabbit.take("other").await.len()),
        (20, 1)
    );
    assert_eq!(
        first_numbers(&deliveries),
        (0..10)
            .map(|key| (key.to_string(), vec![key, key + 10]))
            .collect()
    );
    assert_eq!(
        rabbit
            .server
            .server
            .log()
            .matches("client-provided name: outbox")
            .count(),
        1
    );

    // A broker that dies during an alarm never ends it.
    rabbit.server.control(&["set_disk_free_limit", "1000000GB"]);
    until("the disk is full", async || {
        rabbit
            .server
            .server
            .log()
            .contains("disk resource limit alarm set")
    })
    .await;
    rig.enqueue("order", [("k", 1), ("k", 2), ("k", 3)]).await;
    rig.until_rows("outbox_relays WHERE trouble LIKE '%low on disk%'", 1)
        .await;
    rabbit.stop();
    rabbit.restart();
    rig.until_rows("outbox", 0).await;
    assert_eq!(first_numbers(&rabbit.take("order").await)["k"], [1, 2, 3]);
    relay.signal("TERM");
    relay.succeeds().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ: run `cargo xtask test`"]
async fn a_full_queue_is_named_and_its_neighbour_gets_few_copies() {
    let (rig, mut rabbit) = start().await;
    let mut arguments = FieldTable::default();
    arguments.insert("x-max-length".into(), AMQPValue::LongInt(20));
    arguments.insert(
        "x-overflow".into(),
        AMQPValue::LongString("reject-publish".into()),
    );
    rabbit.bind("small", "order", arguments).await;
    rig.enqueue("order", (0..20).map(|key| (key, 1))).await;
    let relay = rig.relay(&rabbit.url(), &[]);
    rig.until_rows("outbox", 0).await;
    assert_eq!(rabbit.take("order").await.len(), 20);

    rig.enqueue("order", (0..20).map(|key| (key, 2))).await;
    until_warned_twice(&relay).await;
    let copies = rabbit.take("order").await.len();
    // The first batch may have only some of the twenty.
    assert!((1..=32).contains(&copies), "{copies} copies");
    assert!(relay.log().contains("reject-publish"));
    assert_eq!(rig.count("outbox").await, 20);

    let mut deliveries = rabbit.take("small").await;
    rig.until_rows("outbox", 0).await;
    deliveries.extend(rabbit.take("small").await);
    assert_eq!(
        first_numbers(&deliveries),
        (0..20).map(|key| (key.to_string(), vec![1, 2])).collect()
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ: run `cargo xtask test`"]
async fn the_next_host_takes_over() {
    let ((rig, mut first), (_, mut second)) = (start().await, start().await);
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = [
        free_port(),
        silent.local_addr().unwrap().port(),
        first.server.port,
        second.server.port,
    ];
    let urls = ports
        .map(|port| format!("amqp://guest:guest@127.0.0.1:{port}/%2F"))
        .join(",");
    let relay = rig.relay(&format!("{urls}?connection_timeout=2000"), &[]);
    rig.enqueue("order", [("k", 1)]).await;
    rig.until_rows("outbox", 0).await;
    assert_eq!(first_numbers(&first.take("order").await)["k"], [1]);

    first.stop();
    rig.enqueue("order", [("k", 2)]).await;
    rig.until_rows("outbox", 0).await;
    assert_eq!(first_numbers(&second.take("order").await)["k"], [2]);

    second.stop();
    rig.enqueue("order", [("k", 3)]).await;
    let each_host = format!("%{}: %refused%{}: no answer within 2s%", ports[0], ports[1]);
    rig.until_rows(
        &format!("outbox_relays WHERE trouble LIKE '{each_host}'"),
        1,
    )
    .await;
    assert!(!relay.log().contains("guest"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ: run `cargo xtask test`"]
async fn the_parameters_of_a_uri_reach_the_broker() {
    let (rig, rabbit) = start().await;
    rig.sql(format!(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, headers) \
         VALUES ('order', 'wide', 'Noted', 1, '1', '{{\"note\": \"{}\"}}')",
        "a".repeat(9000)
    ))
    .await;
    rig.enqueue("order", [("k", format!("1{}", " ".repeat(10_000)))])
        .await;
    let hosts = format!(
        "127.0.0.1:{},127.0.0.1:{}",
        free_port(),
        Proxy::start(rabbit.server.port).port
    );
    let _relay = rig.relay(
        &format!(
            "amqp://{hosts}?heartbeat=30&channel_max=7&frame_max=8192&auth_mechanism=amqplain"
        ),
        &[],
    );
    rig.until_rows("outbox WHERE aggregateid = 'k'", 0).await;
    rig.until_rows("outbox_parked", 1).await;
    assert!(rig.say(&["status"]).contains("`frame_max` of 8192"));
    let columns = [
        "list_connections",
        "timeout",
        "channel_max",
        "frame_max",
        "auth_mechanism",
    ];
    assert_eq!(
        rabbit.server.control(&columns).trim(),
        "30\t7\t8192\tAMQPLAIN"
    );
}
