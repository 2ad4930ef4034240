//! RabbitMQ, where a place is a virtual host.

use std::cell::RefCell;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use futures_util::future::join_all;
use lapin::options::{
    BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions, QueueDeleteOptions,
};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties, Queue};
use serde_json::json;
use tempfile::NamedTempFile;

use super::case::Case;
use super::instance::NAME;
use super::site::{Record, Site};
use crate::rig::{eventually, until};

/// Made at the start, since each call of `rabbitmqctl` takes seconds.
const PLACES: &str = "capped crashing deleted deposed failing foreign frozen killed long misdirected out_of_grace \
                      outages slow terminated unreadable upgraded limited lowered jammed";

pub struct RabbitMq<const QUORUM: bool, const VERSION: u8 = 3> {
    node: RefCell<outbox_testbed::RabbitMq>,
    _definitions: NamedTempFile,
}

impl<const QUORUM: bool, const VERSION: u8> RabbitMq<QUORUM, VERSION> {
    const QUEUE_TYPE: &str = if QUORUM { "quorum" } else { "classic" };

    fn address(&self, place: &str) -> String {
        format!("amqp://127.0.0.1:{}/{place}", self.node.borrow().port)
    }

    async fn connect(&self, place: &str) -> (Connection, Channel) {
        let connect = async || {
            let connection =
                Connection::connect(&self.address(place), ConnectionProperties::default()).await?;
            let channel = connection.create_channel().await?;
            Ok((connection, channel))
        };
        eventually("the virtual host is there", connect).await
    }

    async fn queue(&self, place: &str) -> lapin::Result<Queue> {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        let (_connection, channel) = self.connect(place).await;
        let passive = QueueDeclareOptions {
            passive: true,
            ..QueueDeclareOptions::default()
        };
        channel
            .queue_declare(NAME.into(), passive, FieldTable::default())
            .await
    }
}

impl<const QUORUM: bool, const VERSION: u8> Site for RabbitMq<QUORUM, VERSION> {
    const MISSING: &str = "create it, or set `exchange`";

    async fn start() -> Self {
        let permission = |name| json!({"user": "guest", "vhost": name, "configure": ".*", "read": ".*", "write": ".*"});
        let definitions = json!({
            "users": [{"name": "guest", "password": "guest", "tags": ""}],
            "vhosts": PLACES.split(' ').map(|name| json!({"name": name, "metadata": {"description": "", "tags": [], "default_queue_type": "quorum"}})).collect::<Vec<_>>(),
            "policies": [{"vhost": "limited", "name": "limit", "pattern": ".*", "apply-to": "queues", "priority": 0,
                          "definition": {"delivery-limit": 2}}],
            "permissions": PLACES.split(' ').map(permission).collect::<Vec<_>>(),
        });
        let file = NamedTempFile::with_suffix(".json").unwrap();
        fs::write(&file, definitions.to_string()).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
        let settings = format!("load_definitions = {}", file.path().display());
        Self {
            node: RefCell::new(if VERSION == 4 {
                outbox_testbed::RabbitMq::version_4(&settings)
            } else {
                outbox_testbed::RabbitMq::start(&settings)
            }),
            _definitions: file,
        }
    }

    async fn create(&self, place: &str) {
        assert!(PLACES.contains(place), "add {place} to PLACES");
        self.connect(place).await;
    }

    fn url(&self, place: &str) -> String {
        format!(
            "{}?prefetch=60&heartbeat=2&queue_type={}",
            self.address(place),
            Self::QUEUE_TYPE
        )
    }

    async fn publish(&self, place: &str, records: &[Record]) {
        let (_connection, channel) = self.connect(place).await;
        channel
            .confirm_select(ConfirmSelectOptions::default())
            .await
            .unwrap();
        let mut confirms = Vec::new();
        for record in records {
            let (mut headers, mut properties) = (
                FieldTable::default(),
                BasicProperties::default().with_delivery_mode(2),
            );
            for (name, value) in &record.headers {
                headers.insert((*name).into(), AMQPValue::LongString(value.as_str().into()));
            }
            if !record.headers.is_empty() {
                properties = properties.with_headers(headers);
            }
            let (key, body) = (
                format!("outbox.event.{}", record.aggregate),
                record.body.as_deref().unwrap_or_default(),
            );
            let sent = channel.basic_publish(
                "amq.topic".into(),
                key.into(),
                BasicPublishOptions::default(),
                body,
                properties,
            );
            confirms.push(sent.await.unwrap());
        }
        assert!(
            join_all(confirms)
                .await
                .into_iter()
                .all(|confirm| confirm.unwrap().is_ack())
        );
    }

    async fn is_acknowledged(&self, place: &str) -> bool {
        self.queue(place).await.unwrap().message_count() == 0
    }

    async fn until_readers(&self, place: &str, readers: usize) {
        until(
            &format!("the queue in {place} has {readers} readers"),
            async || {
                self.queue(place)
                    .await
                    .is_ok_and(|queue| queue.consumer_count() as usize == readers)
            },
        )
        .await;
    }

    /// It has no single active consumer and no delivery limit.
    async fn create_foreign(&self, place: &str) {
        let ((_connection, channel), mut arguments) =
            (self.connect(place).await, FieldTable::default());
        arguments.insert(
            "x-queue-type".into(),
            AMQPValue::LongString(Self::QUEUE_TYPE.into()),
        );
        let durable = QueueDeclareOptions {
            durable: true,
            ..QueueDeclareOptions::default()
        };
        channel
            .queue_declare(NAME.into(), durable, arguments)
            .await
            .unwrap();
    }

    async fn delete(&self, place: &str) {
        let (_connection, channel) = self.connect(place).await;
        channel
            .queue_delete(NAME.into(), QueueDeleteOptions::default())
            .await
            .unwrap();
    }

    fn stop(&self) {
        self.node.borrow_mut().server.kill();
    }

    fn restart(&self) {
        self.node.borrow_mut().server.start();
    }
}

/// A policy drops what has come back twice, and the consumer is killed more often than that under a backlog.
pub async fn limited(case: Case<'_, impl Site>) {
    let mut instance = case.start().await;
    case.hold("a", 1).await;
    case.publish("a", 2..=50).await;
    for _ in 0..4 {
        drop(instance);
        case.site.until_readers(case.place, 0).await;
        instance = case.start().await;
        instance.until_logged("subscribed").await;
        case.rig.until_rows("outbox_inbox_parked", 50).await;
    }
    case.revoke("hold", "a", 1);
    until("all are handled", async || {
        // The kills count as crashes of the first.
        case.retry().await;
        case.rig.count("effects").await == 50
    })
    .await;
    case.expect("a", 50).await;
    case.finish([instance]).await;
}

/// The reader with the lower prefetch is killed before it can store anything.
pub async fn lowered(mut case: Case<'_, impl Site>) {
    let instance = case.start().await;
    case.warm_up().await;
    case.hold("a", 1).await;
    case.publish("a", 2..=40).await;
    case.until_acknowledged().await;
    drop(instance);
    case.site.until_readers(case.place, 0).await;
    case.revoke("hold", "a", 1);

    let mut lock = case.rig.pool.begin().await.unwrap();
    sqlx::query("LOCK outbox_inbox IN SHARE MODE")
        .execute(&mut *lock)
        .await
        .unwrap();
    case.setup.source = case.setup.source.replace("prefetch=60", "prefetch=5");
    let instance = case.start().await;
    instance.until_logged("subscribed").await;
    until("it has fetched some", async || {
        case.rig.count("pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation' AND query LIKE '%INSERT INTO outbox_inbox %'").await > 0
    })
    .await;
    drop((instance, lock));
    case.site.until_readers(case.place, 0).await;
    let instance = case.start().await;
    case.expect("a", 40).await;
    case.finish([instance]).await;
}
