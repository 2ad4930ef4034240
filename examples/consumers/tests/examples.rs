//! Each example, as a process between a relay and its own database.

use std::process::{Child, Command};
use std::time::Duration;

use outbox_relay::{Destination, Relay};
use outbox_runtime::OutboxEvent;
use outbox_testbed::{Kafka, KafkaSetup, Nats, Postgres, RabbitMq, free_port, run, wait_until};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use shop_contracts::OrderPlacedV1;
use sqlx::PgPool;

#[tokio::test]
#[ignore = "needs PostgreSQL and NATS: run `cargo xtask test`"]
async fn on_nats() {
    let server = Nats::start(&[]);
    let url = format!("nats://127.0.0.1:{}", server.port);
    let stream = async_nats::jetstream::stream::Config {
        name: "shop".into(),
        subjects: vec!["outbox.event.>".into()],
        ..Default::default()
    };
    let jetstream = async_nats::jetstream::new(async_nats::connect(&url).await.unwrap());
    jetstream.create_stream(stream).await.unwrap();
    invoices_each_order(broker(&url), Destination::parse(&url).unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and RabbitMQ: run `cargo xtask test`"]
async fn on_rabbitmq() {
    let server = RabbitMq::start("");
    let url = format!("amqp://guest:guest@127.0.0.1:{}", server.port);
    invoices_each_order(broker(&url), Destination::parse(&url).unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Kafka: run `cargo xtask test`"]
async fn on_kafka() {
    let nodes = Kafka::cluster(&[KafkaSetup::default()]);
    let host = format!("127.0.0.1:{}", nodes[0].port);
    let admin: AdminClient<_> = rdkafka::ClientConfig::new()
        .set("bootstrap.servers", &host)
        .create()
        .unwrap();
    let topics = ["outbox.event.order", "outbox.event.entitlement"]
        .map(|name| NewTopic::new(name, 2, TopicReplication::Fixed(1)));
    for created in admin
        .create_topics(&topics, &AdminOptions::new())
        .await
        .unwrap()
    {
        created.unwrap();
    }
    wait_until("the topics show", || {
        let metadata = admin.inner().fetch_metadata(None, Duration::from_secs(60));
        metadata.unwrap().topics().len() >= topics.len()
    });
    let url = format!("kafka://{host}");
    invoices_each_order(broker(&url), Destination::parse(&url).unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn behind_a_webhook() {
    let address = format!("127.0.0.1:{}", free_port());
    let mut webhook = Command::new(env!("CARGO_BIN_EXE_webhook"));
    let secret = concat!("whsec_", "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw");
    webhook
        .env("LISTEN", &address)
        .env("WEBHOOK_SECRET", secret);
    let destination =
        Destination::with_options(&format!("http://{address}/"), [("signing_secret", secret)]);
    invoices_each_order(webhook, destination.unwrap()).await;
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn with_a_slow_service() {
    let mut example = Command::new(env!("CARGO_BIN_EXE_slow_service"));
    let said = run(example.env("DATABASE_URL", Postgres::shared().create_database()));
    assert!(said.contains("3 orders are charged"), "{said}");
}

fn broker(url: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_broker"));
    command.env("BROKER_URL", url);
    command
}

async fn invoices_each_order(mut example: Command, destination: Destination) {
    let [shop, own] = [(); 2].map(|()| Postgres::shared().create_database());
    let mut example = Process(example.env("DATABASE_URL", &own).spawn().unwrap());

    let shop = PgPool::connect(&shop).await.unwrap();
    outbox_runtime::migrate(&shop).await.unwrap();
    let (order_id, mut tx) = (uuid::Uuid::now_v7(), shop.begin().await.unwrap());
    for total in 1..=3 {
        OrderPlacedV1 { order_id, total }
            .enqueue(&mut tx)
            .await
            .unwrap();
    }
    tx.commit().await.unwrap();

    let own = PgPool::connect(&own).await.unwrap();
    let invoiced = async {
        let relay = Relay::new(shop, destination);
        relay.until_empty().run().await.unwrap();
        loop {
            assert!(example.0.try_wait().unwrap().is_none(), "it has exited");
            let cents = sqlx::query_scalar::<_, i64>("SELECT cents FROM invoices ORDER BY number");
            match cents.fetch_all(&own).await {
                Ok(cents) if cents.len() >= 3 => return cents,
                _ => tokio::time::sleep(Duration::from_millis(25)).await,
            }
        }
    };
    let cents = tokio::time::timeout(Duration::from_secs(120), invoiced).await;
    assert_eq!(cents.unwrap(), [1, 2, 3]);

    run(Command::new("sh").args(["-c", r#"kill -INT "$0""#, &example.0.id().to_string()]));
    wait_until("it exits", || example.0.try_wait().unwrap().is_some());
    assert!(example.0.wait().unwrap().success());
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
