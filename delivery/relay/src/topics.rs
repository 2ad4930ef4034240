//! Keeps each key in its Kafka partition when a topic grows. A key that moved would overtake its own backlog.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use outbox_broker::error::printable;
use tokio::sync::Mutex;

use crate::error::{Error, check};
use crate::message::{Naming, PartitionCounts};
use crate::outbox::Outbox;

/// A relay that was frozen during a repartitioning must read the count again.
const TRUSTED_FOR: Duration = Duration::from_secs(5);

impl Outbox {
    /// Lets the relays use all of a Kafka topic's partitions. That moves keys, so it fails while a relay runs. Call it
    /// once the topic's consumers have caught up.
    pub async fn repartition(&self, topic: &str) -> Result<(), Error> {
        self.check_version().await?;
        let what = format!("the topic {}", printable(topic));
        if let Some(relay) = self.database.live_relays().await?.first() {
            let problem = format!(
                "cannot be repartitioned while the relay `{}` runs: stop every relay, and let the consumers catch up",
                relay.name
            );
            return Err(Error::setting(what, problem));
        }
        let is_known = self.database.forget_partitions(topic).await?;
        check(
            is_known,
            &what,
            "has no remembered partitions: `outbox status` lists the topics that have grown",
        )
    }

    /// The same names, with this outbox's memory of partitions.
    pub(crate) fn naming(&self, naming: &Naming) -> Arc<Naming> {
        let counts = Remembered {
            outbox: self.clone(),
            counts: Mutex::default(),
        };
        Arc::new(Naming {
            partitions: Some(Arc::new(counts)),
            ..naming.clone()
        })
    }
}

#[derive(Debug)]
struct Remembered {
    outbox: Outbox,
    /// By cluster and topic.
    counts: Mutex<HashMap<String, Count>>,
}

#[derive(Debug)]
struct Count {
    available: u32,
    /// All who waited for one query share its failure.
    used: Result<u32, String>,
    good_until: Instant,
}

#[async_trait]
impl PartitionCounts for Remembered {
    async fn used(&self, cluster: &str, topic: &str, available: u32) -> Result<u32, String> {
        let (mut counts, name) = (self.counts.lock().await, [cluster, " ", topic].concat());
        let known = counts
            .get(&name)
            .filter(|count| count.available == available);
        if let Some(count) = known.filter(|count| Instant::now() < count.good_until) {
            return count.used.clone();
        }
        let is_news = known.is_none_or(|count| count.used.is_err());
        let used = self
            .outbox
            .database
            .remember_partitions(cluster, topic, available)
            .await;
        if let Ok(used) = used
            && used < available
            && is_news
        {
            tracing::warn!(
                topic,
                used,
                available,
                "the topic has grown, and keys stay in its first partitions until `outbox repartition`"
            );
        }
        let used = used.map_err(|error| {
            format!("cannot note the topic's partitions, which takes SELECT, INSERT and UPDATE on outbox_topics: {error}")
        });
        let good_until = Instant::now()
            + if used.is_ok() {
                TRUSTED_FOR
            } else {
                TRUSTED_FOR / 20
            };
        counts.insert(
            name,
            Count {
                available,
                used: used.clone(),
                good_until,
            },
        );
        used
    }
}
