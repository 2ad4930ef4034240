//! What a consumer needs of every broker.

use async_trait::async_trait;
use outbox_broker::error::ConnectError;

use super::intake::Intake;

pub(crate) struct Subscription {
    /// Of the group, the queue or the durable.
    pub name: &'static str,
    pub topics: Vec<String>,
}

#[async_trait]
pub(crate) trait Reader: Send + Sync {
    /// Whether only the instance with the lease should read.
    fn needs_lease(&self) -> bool;

    /// Connects, looks for the topics, and creates what is the consumer's own.
    async fn prepare(&self, subscription: &Subscription) -> Result<(), ConnectError>;

    /// Reads and acknowledges until the intake closes, or until it must start over from what is acknowledged.
    async fn read(&self, subscription: &Subscription, intake: &Intake) -> Result<(), ConnectError>;
}
