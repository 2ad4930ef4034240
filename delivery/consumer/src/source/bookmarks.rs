//! A reader's place, as the consumer's database holds it. The broker's own is used only where the database has none,
//! since the broker knows nothing of a restore, and forgets a group or a durable.

use std::time::Duration;

use async_trait::async_trait;
use outbox_broker::error::ConnectError;

use crate::database::positions::Bookmarks;
use crate::error::Error;

/// A bookmark lags the claims by about this much, which costs duplicates after a kill.
const INTERVAL: Duration = Duration::from_millis(200);

#[async_trait]
pub(crate) trait Keeper: Send + Sync {
    /// For a reader that can go back. From now on it is started over if the database loses claims.
    async fn watch_for_restores(&self) -> Result<(), Error>;
    async fn load(&self) -> Result<Bookmarks, Error>;
    async fn save(&self, bookmarks: &Bookmarks) -> Result<(), Error>;
    async fn record_gap(&self, source: &str, gap: &str) -> Result<(), Error>;
}

/// Why a reader cannot go on from its bookmark.
pub(super) enum Gap {
    /// So many messages were removed before they were read.
    Removed(u64),
    MadeAnew,
}

impl Gap {
    /// Tells `outbox status`, and gives the error that keeps the consumer from being ready.
    pub async fn stop(&self, keeper: &dyn Keeper, consumer: &str, source: &str) -> ConnectError {
        let gap = match self {
            Self::Removed(1) => format!("1 message is gone from {source}, and was not read"),
            Self::Removed(count) => {
                format!("{count} messages are gone from {source}, and were not read")
            }
            Self::MadeAnew => format!(
                "{source} was made anew or cut short, so any messages that were not read are gone"
            ),
        };
        if let Err(error) = keeper.record_gap(source, &gap).await {
            return ConnectError::new(error);
        }
        ConnectError::new(format_args!(
            "{gap}: run `outbox inbox accept-gap --consumer {consumer}` to go on, and `outbox reconcile` to find them"
        ))
    }
}

/// Saves the bookmarks that have moved, for ever. An outage only makes them lag.
pub(super) async fn keep_saving(keeper: &dyn Keeper, current: impl Fn() -> Bookmarks) {
    let mut saved = Bookmarks::new();
    loop {
        tokio::time::sleep(INTERVAL).await;
        let now = current();
        let mut moved = now.clone();
        moved.retain(|source, bookmark| saved.get(source) != Some(bookmark));
        if moved.is_empty() || keeper.save(&moved).await.is_ok() {
            saved = now;
        }
    }
}
