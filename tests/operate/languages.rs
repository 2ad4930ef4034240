//! The manual's consumers in TypeScript and Python, behind a real relay and broker.

use std::process::Command;

use outbox_testbed::{node, node_tool, python, root, run};

use crate::brokers::Broker;
use crate::brokers::nats::Nats;
use crate::brokers::rabbitmq::RabbitMq;
use crate::rig::{Process, Rig, until};

const ORDER: &str = "0b0e7f0e-1111-4222-8333-444455550002";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL, NATS and Node: run `cargo xtask test`"]
async fn typescript_on_nats() {
    let mut broker = <Nats>::start().await;
    broker.create("order").await;
    // Inside the folder, so that it finds the packages.
    let built = tempfile::tempdir_in(root().join("examples/languages")).unwrap();
    run(node_tool("tsc")
        .args(["--noCheck", "--rootDir", "../..", "--outDir"])
        .arg(built.path()));
    let mut consumer = node();
    consumer.arg(
        built
            .path()
            .join("examples/languages/typescript/consumer.js"),
    );
    consumer.env("NATS_URL", format!("127.0.0.1:{}", broker.nodes[0].port));
    each_event_has_one_effect(&mut consumer, &broker.url()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL, RabbitMQ and Python: run `cargo xtask test`"]
async fn python_on_rabbitmq() {
    let broker = <RabbitMq>::start().await;
    let mut consumer = python();
    consumer.arg("python/consumer.py");
    consumer.env(
        "AMQP_URL",
        format!("amqp://127.0.0.1:{}", broker.server.port),
    );
    each_event_has_one_effect(&mut consumer, &broker.url()).await;
}

async fn each_event_has_one_effect(consumer: &mut Command, broker: &str) {
    let rig = Rig::postgres().await;
    rig.sql("CREATE TABLE receipts (place serial, order_id text, cents bigint)")
        .await;
    let first = Process::spawn(consumer.env("DATABASE_URL", &rig.url));
    // The second is a duplicate. The fifth is newer than the reader, and holds its key alone.
    for (id, name, version, total) in [
        (1, "OrderPlaced", 1, "1"),
        (1, "OrderPlaced", 1, "1"),
        (2, "Unheard", 1, "2"),
        (
            3,
            "OrderPlaced",
            2,
            r#"{"cents":4294967295,"currency":"EUR","later":1}"#,
        ),
        (4, "OrderPlaced", 3, "4"),
        (5, "OrderPlaced", 1, "5"),
    ] {
        rig.sql(format!(
            r#"INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload)
               VALUES ('{id:032x}', 'order', 'café 7', '{name}', {version}, '{{"order_id":"{ORDER}","total":{total}}}')"#
        ))
        .await;
    }
    let _relay = rig.relay(broker, &[]);
    let count = async |from: &str| {
        let query = sqlx::query_scalar::<_, i64>(sqlx::AssertSqlSafe(format!(
            "SELECT count(*) FROM {from}"
        )));
        query.fetch_one(&rig.pool).await.unwrap_or_default()
    };
    until("two events wait", async || {
        count("receipts_waiting").await == 2
    })
    .await;
    assert!(first.log().contains("v3 is newer than this reader"));
    rig.sql(format!(
        r#"INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload)
           VALUES ('order', 'other', 'OrderPlaced', 1, '{{"order_id":"{ORDER}","total":6}}')"#
    ))
    .await;
    until("another key goes on", async || count("receipts").await == 3).await;

    // A start tries the waiting events again.
    drop(first);
    rig.sql("UPDATE receipts_waiting SET version = 1").await;
    let _second = Process::spawn(consumer);
    until("none waits", async || count("receipts_waiting").await == 0).await;
    let receipts = sqlx::query_as("SELECT order_id, cents FROM receipts ORDER BY place");
    let receipts: Vec<(String, i64)> = receipts.fetch_all(&rig.pool).await.unwrap();
    let expected = [
        ("café 7", 1),
        ("café 7", 4_294_967_295),
        ("other", 6),
        ("café 7", 4),
        ("café 7", 5),
    ];
    assert_eq!(
        receipts,
        expected.map(|(key, cents)| (key.to_owned(), cents))
    );
}
