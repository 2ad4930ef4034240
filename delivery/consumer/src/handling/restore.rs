//! Keeps a reader's bookmarks, and notices a database that has gone back in time under a running consumer.
//!
//! A restore or a failover loses the newest commits, so the newest claim is a witness: while that claim exists, all
//! earlier claims do. Once a witness is gone, nothing is claimed and no bookmark moves until the reader has started
//! over from the stored bookmarks.

use std::sync::Mutex;

use async_trait::async_trait;
use outbox_runtime::EventId;
use tokio::sync::watch;

use super::worker::{QUERY_TIMEOUT, Worker, ask, lock, within};
use crate::database::positions::Bookmarks;
use crate::error::Error;
use crate::handler::Handler;
use crate::source::bookmarks::Keeper;

#[derive(Default)]
pub(crate) struct Witnesses {
    /// `None` while no reader could fetch lost events again.
    newest: Mutex<Option<Newest>>,
    are_lost: watch::Sender<bool>,
}

#[derive(Default)]
struct Newest {
    claimed: Option<EventId>,
    /// The newest duplicate, whose claim another instance may have made after `claimed`.
    duplicate: Option<EventId>,
}

impl Witnesses {
    pub fn ids(&self) -> Vec<EventId> {
        let newest = lock(&self.newest);
        newest
            .iter()
            .flat_map(|newest| [newest.claimed, newest.duplicate])
            .flatten()
            .collect()
    }

    pub fn note(&self, id: EventId, is_duplicate: bool) {
        match &mut *lock(&self.newest) {
            Some(newest) if is_duplicate => newest.duplicate = Some(id),
            Some(newest) => newest.claimed = Some(id),
            None => {}
        }
    }

    pub async fn until_lost(&self) {
        let _ = self
            .are_lost
            .subscribe()
            .wait_for(|are_lost| *are_lost)
            .await;
    }

    /// Clears the witnesses. Call this once the reader's sessions have ended.
    pub fn forget(&self) {
        *lock(&self.newest) = None;
        self.are_lost.send_replace(false);
    }
}

impl<H: Handler> Worker<H> {
    /// Fails if the database lacks one of these claims, or a witness was found missing earlier.
    pub(super) async fn confirm(
        &self,
        db: &mut H::Connection,
        witnesses: &[EventId],
    ) -> Result<(), Error> {
        if !witnesses.is_empty() {
            let found = within(QUERY_TIMEOUT, self.on(db).digests(witnesses)).await?;
            if !witnesses.iter().all(|id| found.contains_key(id)) {
                self.witnesses.are_lost.send_replace(true);
            }
        }
        if *self.witnesses.are_lost.borrow() {
            return Err(Error::database(
                "it has lost its newest claim, as after a restore, so reading starts over",
            ));
        }
        Ok(())
    }

    /// Confirms the witnesses, and on the same connection writes the bookmarks, if there are any.
    pub async fn checkpoint(&self, bookmarks: &Bookmarks) -> Result<(), Error> {
        let witnesses = self.witnesses.ids();
        if witnesses.is_empty() && bookmarks.is_empty() {
            return Ok(());
        }
        let mut connection = within(QUERY_TIMEOUT, self.connect()).await?;
        self.confirm(connection.connection(), &witnesses).await?;
        if !bookmarks.is_empty() {
            within(
                QUERY_TIMEOUT,
                self.on(connection.connection()).save_positions(bookmarks),
            )
            .await?;
        }
        connection.release();
        Ok(())
    }
}

#[async_trait]
impl<H: Handler> Keeper for Worker<H> {
    async fn watch_for_restores(&self) -> Result<(), Error> {
        let claimed = ask!(self, QUERY_TIMEOUT, newest_claim()).await?;
        self.checkpoint(&Bookmarks::new()).await?;
        lock(&self.witnesses.newest).get_or_insert_default().claimed = claimed;
        Ok(())
    }

    async fn load(&self) -> Result<Bookmarks, Error> {
        ask!(self, QUERY_TIMEOUT, positions()).await
    }

    async fn save(&self, bookmarks: &Bookmarks) -> Result<(), Error> {
        self.checkpoint(bookmarks).await
    }

    async fn record_gap(&self, source: &str, gap: &str) -> Result<(), Error> {
        ask!(self, QUERY_TIMEOUT, record_gap(source, gap)).await
    }
}
