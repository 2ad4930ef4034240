//! The engine's queries. They run side by side, and each comes back as a [`Done`].

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use tokio::task::{JoinError, JoinSet};

use super::parker::Rejected;
use super::{resting, upkeep};
use crate::database::confirmed::Confirmation;
use crate::database::leases::{LeaseRequest, LeaseTable};
use crate::database::queue::{Deletion, ScanRequest, Snapshot};
use crate::error::Error;
use crate::message::Naming;
use crate::outbox::{Outbox, accept_version};
use crate::reading::scan::{Page, Scan};

pub(super) struct Queries {
    pub outbox: Outbox,
    naming: Arc<Naming>,
    running: JoinSet<Done>,
}

pub(super) enum Done {
    Scan(Result<Option<Page>, Error>),
    /// The first position that is not in memory, and where the cursor was.
    LookBack(Option<i64>, i64),
    Delete(Deletion, Result<Snapshot, Error>),
    /// With the epoch that was known when it began.
    Park(Rejected, Option<i64>, Result<(), Error>),
    /// With the epoch in which it began.
    Recall(Option<i64>, Result<Vec<Confirmation>, Error>),
    Renew(Result<LeaseTable, Error>),
    Deliverable(Result<bool, Error>),
    MayRest(bool),
    /// The `seq` of each stuck event that has left the table, and when the look began.
    Discarded(HashSet<i64>, Instant),
}

impl Queries {
    pub fn new(outbox: Outbox, naming: Arc<Naming>) -> Self {
        Self {
            outbox,
            naming,
            running: JoinSet::new(),
        }
    }

    /// `None` if none is under way.
    pub async fn next(&mut self) -> Option<Result<Done, JoinError>> {
        self.running.join_next().await
    }

    pub fn scan(&mut self, scan: Scan) {
        let naming = Arc::clone(&self.naming);
        self.spawn(async move |outbox| Done::Scan(scan.run(outbox, naming).await));
    }

    /// The scans report a database that fails.
    pub fn look_back(&mut self, request: ScanRequest, cursor: i64) {
        let naming = Arc::clone(&self.naming);
        self.spawn(async move |outbox| {
            let found = outbox.database.scan(&request, &naming).await.ok();
            Done::LookBack(found.and_then(|found| found.summary.stopped_at), cursor)
        });
    }

    pub fn delete(&mut self, deletion: Deletion) {
        self.spawn(async move |outbox| {
            let outcome = outbox.database.delete(&deletion).await;
            Done::Delete(deletion, outcome)
        });
    }

    pub fn park(
        &mut self,
        rejected: Rejected,
        confirmations: Vec<Confirmation>,
        blocks_key: bool,
        epoch: Option<i64>,
    ) {
        self.spawn(async move |outbox| {
            let parking = async {
                outbox.database.store_confirmations(&confirmations).await?;
                outbox.database.park(&rejected, blocks_key).await
            };
            let outcome = parking.await;
            Done::Park(rejected, epoch, outcome)
        });
    }

    pub fn recall(&mut self, epoch: Option<i64>) {
        self.spawn(async move |outbox| {
            Done::Recall(epoch, outbox.database.confirmations_of_retried().await)
        });
    }

    pub fn renew(&mut self, request: LeaseRequest) {
        self.spawn(async move |outbox| {
            let table = outbox.database.renew_lease(&request).await;
            Done::Renew(table.and_then(|table| accept_version(table.version).map(|()| table)))
        });
    }

    pub fn look_for_deliverable(&mut self) {
        self.spawn(async |outbox| Done::Deliverable(upkeep::has_deliverable(&outbox).await));
    }

    /// An outbox that cannot answer the watcher's question stays awake.
    pub fn ask_to_rest(&mut self) {
        self.spawn(async |outbox| Done::MayRest(resting::may_rest(&outbox).await.unwrap_or(false)));
    }

    /// The scans and the renewals report a database that fails.
    pub fn look_for_discarded(&mut self, stuck: Vec<i64>, now: Instant) {
        self.spawn(async move |outbox| {
            Done::Discarded(outbox.database.gone(&stuck).await.unwrap_or_default(), now)
        });
    }

    fn spawn<F: Future<Output = Done> + Send + 'static>(
        &mut self,
        query: impl FnOnce(Outbox) -> F,
    ) {
        self.running.spawn(query(self.outbox.clone()));
    }
}
