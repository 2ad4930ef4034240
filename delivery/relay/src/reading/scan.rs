//! One poll of the queue.

use std::sync::Arc;

use crate::database::queue::{Deletion, ScanRequest, ScanSummary, Scanned, Watermark};
use crate::error::Error;
use crate::message::{Message, Naming};
use crate::outbox::Outbox;

/// With more parked keys than this, a relay in CDC mode keeps polling.
const MOST_PARKED_KEYS: usize = 5000;

/// A read of the queue that the reader has asked for.
pub(crate) struct Scan {
    pub request: ScanRequest,
    /// If the watermark is still this one, there is nothing to read.
    pub unless_still: Option<Watermark>,
    /// Whether to read the parked keys too, if the scan reaches the end of the queue.
    pub wants_parked_keys: bool,
    /// The epoch that the previous scan saw.
    pub epoch: Option<i64>,
}

pub(crate) struct Page {
    pub summary: ScanSummary,
    pub messages: Vec<Message>,
    /// Some events behind a parked event could not be moved, and are still in the queue.
    pub left_some: bool,
    /// The aggregates and keys that a parked event holds back, if they were asked for and are few.
    pub parked_keys: Option<Vec<(String, String)>>,
}

impl Scan {
    /// Runs the scan. Returns `None` if the watermark has not changed.
    ///
    /// Before returning, deletes orphaned rows and moves the events behind a parked event out of the queue. The next
    /// scan then sees either those changes, or the new epoch of a retry that came in between.
    pub async fn run(self, outbox: Outbox, naming: Arc<Naming>) -> Result<Option<Page>, Error> {
        let database = &outbox.database;
        if let Some(watermark) = self.unless_still
            && database.watermark().await? == watermark
        {
            return Ok(None);
        }
        let Scanned {
            summary,
            messages,
            orphans,
            held_back,
        } = database.scan(&self.request, &naming).await?;
        // The held positions belong to the old tables. Failing the scan makes the relay let go of them.
        if self
            .epoch
            .is_some_and(|known| !summary.watermark.is_of_table(known))
        {
            return Err(Error::database("its tables were made again"));
        }
        if !orphans.is_empty() {
            database
                .delete(&Deletion {
                    receipts: orphans,
                    ..Deletion::default()
                })
                .await?;
        }
        let left_some = !held_back.is_empty() && !database.set_aside(&held_back).await?;

        let mut parked_keys = None;
        if self.wants_parked_keys && summary.stopped_at.is_none() {
            let parked = database.parked_keys(MOST_PARKED_KEYS).await?;
            let is_whole =
                parked.keys.len() < MOST_PARKED_KEYS && parked.epoch == summary.watermark.epoch;
            parked_keys = is_whole.then_some(parked.keys);
        }
        Ok(Some(Page {
            summary,
            messages,
            left_some,
            parked_keys,
        }))
    }
}
