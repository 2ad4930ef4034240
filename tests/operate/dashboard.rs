//! The Grafana dashboard and the alert rules name only metrics that are exported.

use std::collections::BTreeSet;

use outbox_consumer::{BoxError, Consumer, Handler, Received, Source};
use outbox_testbed::free_port;
use sqlx::{SqliteConnection, SqlitePool};

use crate::rig::{Rig, get, until};

#[derive(
    serde::Serialize, serde::Deserialize, schemars::JsonSchema, outbox_runtime::OutboxEvent,
)]
struct NotedV1 {
    #[outbox(key)]
    key: String,
}

struct Idle;

impl Handler for Idle {
    const NAME: &'static str = "idle";
    type Connection = SqliteConnection;
    type Event = NotedV1;

    async fn handle(&self, _: &mut SqliteConnection, _: Received<NotedV1>) -> Result<(), BoxError> {
        Ok(())
    }
}

fn metrics(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with("outbox_")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_metric_that_they_name_is_exported() {
    let dashboard = include_str!("../../delivery/deploy/dashboard.json");
    serde_json::from_str::<serde_json::Value>(dashboard).unwrap();
    let named = &metrics(dashboard) | &metrics(include_str!("../../delivery/deploy/alerts.yml"));
    assert!(metrics(dashboard).len() > 20);

    let (rig, address) = (Rig::sqlite().await, format!("127.0.0.1:{}", free_port()));
    rig.sql("INSERT INTO outbox_projections VALUES ('totals', 1, 0, 1, 0, NULL, TRUE)")
        .await;
    let relay = rig.relay("stdout", &["--metrics", &address]);
    relay.until_logged("has started").await;
    let recorder = crate::rig::recorder();
    let all_are_there = until("every metric is exported", async || {
        let text = get(&address, "metrics").await.unwrap().1 + &recorder.render();
        let samples: String = text
            .split_inclusive('\n')
            .filter(|line| !line.starts_with('#'))
            .collect();
        named.is_subset(&metrics(&samples))
    });
    let pool = SqlitePool::connect(&rig.url).await.unwrap();
    Box::pin(Consumer::new(pool, Source::none(), Idle).run_until(all_are_there))
        .await
        .unwrap();
}
