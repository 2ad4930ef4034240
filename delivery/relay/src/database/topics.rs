//! The number of partitions that each Kafka topic's keys are hashed over.

use async_trait::async_trait;
use serde::Serialize;

use super::script::{Job, Runner, fill};
use crate::database::sql;
use crate::error::Error;

/// A Kafka topic that has more partitions than the relays use, until [`Outbox::repartition`](crate::Outbox::repartition).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GrownTopic {
    /// Its name.
    pub topic: String,
    /// How many partitions its keys are hashed over.
    pub used: u32,
    /// How many it has.
    pub available: u32,
}

#[async_trait]
pub(crate) trait Topics {
    /// Notes how many partitions a topic has, and gives how many to use. A topic with fewer than before is a new one.
    async fn remember_partitions(
        &self,
        cluster: &str,
        topic: &str,
        available: u32,
    ) -> Result<u32, Error>;

    /// Says whether it was remembered.
    async fn forget_partitions(&self, topic: &str) -> Result<bool, Error>;

    async fn grown_topics(&self) -> Result<Vec<GrownTopic>, Error>;
}

#[async_trait]
impl<D: Runner> Topics for D {
    async fn remember_partitions(
        &self,
        cluster: &str,
        topic: &str,
        available: u32,
    ) -> Result<u32, Error> {
        let script = fill!(
            D::sql(sql::REMEMBER_PARTITIONS),
            cluster = D::text(cluster),
            topic = D::text(topic),
            available
        );
        self.one(Job::Write, &script).await?.parse(0)
    }

    async fn forget_partitions(&self, topic: &str) -> Result<bool, Error> {
        let row = format!("FROM outbox_topics WHERE topic = {}", D::text(topic));
        self.any(Job::Write, &format!("SELECT 1 {row}; DELETE {row}"))
            .await
    }

    async fn grown_topics(&self) -> Result<Vec<GrownTopic>, Error> {
        let query = "SELECT topic, used, available FROM outbox_topics WHERE used < available ORDER BY topic";
        self.all(Job::Read, query, |row| {
            Ok(GrownTopic {
                topic: row.parse(0)?,
                used: row.parse(1)?,
                available: row.parse(2)?,
            })
        })
        .await
    }
}
