//! A consumer with an inbox. It ends at any error, and is started again.

use std::time::Duration;

use async_nats::jetstream::consumer::pull;
use futures_util::TryStreamExt;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicQosOptions};
use outbox_runtime::Inbox;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::{ClientConfig, TopicPartitionList};
use sqlx::{Connection, PgConnection};

use super::writer::Credited;
use crate::brokers::{self, Delivery};

pub const PORT: &str = "OUTBOX_CONSUME_FROM_PORT";
pub const TABLES: &str = "CREATE TABLE effects (arrival bigserial, id text, account int, token bigint); \
                          CREATE INDEX ON effects (id); CREATE TABLE duplicates (id text);";

type Outcome = Result<(), async_nats::Error>;

pub async fn kafka(port: u16) -> Outcome {
    let mut database = PgConnection::connect(&std::env::var("DATABASE_URL")?).await?;
    let consumer: StreamConsumer = ClientConfig::new()
        .set("bootstrap.servers", format!("127.0.0.1:{port}"))
        .set("group.id", "ledger")
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.offset.store", "false")
        .set("auto.commit.interval.ms", "20")
        .create()?;
    // It is the only one, so it need not wait for the group to give up on the last.
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(&brokers::kafka::topic("account"), 0, 3);
    consumer.assign(&partitions)?;
    loop {
        let record = consumer.recv().await?;
        handle(&mut database, &brokers::kafka::delivery(&record)).await?;
        consumer.store_offset_from_message(&record)?;
    }
}

pub async fn nats(port: u16) -> Outcome {
    let mut database = PgConnection::connect(&std::env::var("DATABASE_URL")?).await?;
    // With more than one unacknowledged, a redelivery would come after later events.
    let config = pull::Config {
        durable_name: Some("ledger".to_owned()),
        max_ack_pending: 1,
        ack_wait: Duration::from_millis(300),
        ..pull::Config::default()
    };
    let stream = brokers::nats::connect(port)
        .await?
        .get_stream("account")
        .await?;
    let mut messages = stream
        .get_or_create_consumer("ledger", config)
        .await?
        .messages()
        .await?;
    while let Some(message) =
        tokio::time::timeout(Duration::from_secs(3), messages.try_next()).await??
    {
        handle(
            &mut database,
            &brokers::nats::delivery(message.headers.as_ref().unwrap(), &message.payload),
        )
        .await?;
        message.ack().await?;
    }
    Ok(())
}

pub async fn rabbitmq(port: u16) -> Outcome {
    let mut database = PgConnection::connect(&std::env::var("DATABASE_URL")?).await?;
    let (_connection, channel) = brokers::rabbitmq::connect(port).await?;
    channel.basic_qos(20, BasicQosOptions::default()).await?;
    // Exclusive, so that it starts only once the last one's messages are back in the queue.
    let options = BasicConsumeOptions {
        exclusive: true,
        ..BasicConsumeOptions::default()
    };
    let mut messages = channel
        .basic_consume(
            "account".into(),
            "ledger".into(),
            options,
            lapin::types::FieldTable::default(),
        )
        .await?;
    while let Some(message) = messages.try_next().await? {
        handle(&mut database, &brokers::rabbitmq::delivery(&message)).await?;
        message.ack(BasicAckOptions::default()).await?;
    }
    Ok(())
}

async fn handle(database: &mut PgConnection, delivery: &Delivery) -> Outcome {
    let received = delivery.envelope().decode::<Credited>()?;
    let (Credited { account, token }, id) = (received.event, received.id.to_string());
    let mut tx = database.begin().await?;
    let is_new = Inbox::new("ledger").claim(&mut tx, received.id).await?;
    let effect = if is_new {
        sqlx::query("INSERT INTO effects (id, account, token) VALUES ($1, $2, $3)")
            .bind(id)
            .bind(account)
            .bind(token)
    } else {
        sqlx::query("INSERT INTO duplicates VALUES ($1)").bind(id)
    };
    effect.execute(&mut *tx).await?;
    tx.commit().await?;
    if is_new && token % 150 == 0 {
        // Between the commit and the acknowledgement.
        std::process::exit(9);
    }
    Ok(())
}
