//! What a running relay does to the queue: read a page, delete what is delivered, and park what is rejected.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use outbox_runtime::EventId;

use super::script::{Job, Runner, list};
use crate::error::Error;
use crate::message::{Load, Message, Naming, Parts, Receipt, Scope};
use crate::record::{Record, last};

#[async_trait]
pub(crate) trait Queue {
    /// Whether a position is taken at the insert, by writers that nothing lists. A scan then follows
    /// [`ScanRequest::below`], and gives [`ScanSummary::table`].
    fn has_unlisted_writers(&self) -> bool {
        false
    }

    /// It is the only query of an idle poll.
    async fn watermark(&self) -> Result<Watermark, Error>;

    /// Reads the next events in commit order. A crash of the server can no longer undo their commits.
    async fn scan(&self, request: &ScanRequest, naming: &Arc<Naming>) -> Result<Scanned, Error>;

    /// Takes those of these positions that wait behind a parked event out of the queue, where they would be read again
    /// after every rewind. Returns false if it would have had to wait, as for an operator's long retry.
    async fn set_aside(&self, positions: &[i64]) -> Result<bool, Error>;

    /// Up to `limit` of the keys that a parked event holds back.
    async fn parked_keys(&self, limit: usize) -> Result<ParkedKeys, Error>;

    /// For events from the WAL, gives a snapshot from before the delete.
    async fn delete(&self, deletion: &Deletion) -> Result<Snapshot, Error>;

    /// Each event comes with the destination's reason.
    async fn park(&self, rejected: &[(Message, String)], blocks_key: bool) -> Result<(), Error>;

    /// Those of these values of `seq` that no event has. There is at least one value.
    async fn gone(&self, seqs: &[i64]) -> Result<HashSet<i64>, Error>;

    /// Whether any event is neither delivered nor set aside.
    async fn has_queued(&self) -> Result<bool, Error>;

    /// Deletes some of the locks of keys that nobody has written to of late. Says whether more may be left.
    async fn prune_key_locks(&self) -> Result<bool, Error> {
        Ok(false)
    }

    /// Queues the events that got no position. Says whether there were any.
    async fn queue_unstamped(&self) -> Result<bool, Error> {
        Ok(false)
    }
}

/// While it stays the same, nothing has been added to the queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Watermark {
    /// The last position taken.
    pub last: i64,
    /// Its lower half rises whenever rows are put back behind the cursor. Its upper half is the table's own.
    pub epoch: i64,
}

#[derive(Clone, Default)]
pub(crate) struct ScanRequest {
    pub after: i64,
    /// A bit for each partition.
    pub partitions: u64,
    /// Positions that are in memory already.
    pub held: Vec<i64>,
    /// The lowest of all positions in memory, with its event's id.
    pub oldest_held: Option<(i64, EventId)>,
    /// A page ends with the event that takes it to this size.
    pub limit: Load,
    /// Their events may be left out.
    pub skipped: Vec<Scope>,
    pub below: Below,
    /// Whether it may have to walk past dead rows for minutes.
    pub is_patient: bool,
}

impl ScanRequest {
    /// It is for speed alone, and a statement should not grow without end.
    const MOST_SKIPPED: usize = 500;

    pub(super) fn job(&self) -> Job {
        if self.is_patient || self.below.has_merged_gaps {
            Job::Walk
        } else {
            Job::Read
        }
    }

    /// The names of what is most worth skipping, each as an expression.
    pub(super) fn skipped_names(&self, spell: fn(&str) -> String) -> String {
        let skipped = self.skipped.iter().take(Self::MOST_SKIPPED);
        list(skipped.map(|scope| spell(&scope.name())))
    }

    /// A scan that skips looks at so many rows, and no more. Other reads then get their turn. Other scans have 0.
    pub(super) fn window(&self) -> usize {
        if self.skipped.is_empty() {
            0
        } else {
            10 * self.limit.events
        }
    }
}

/// What a scan reads at or below `after`, and how it tells that the numbers still mean the same rows.
#[derive(Clone, Default)]
pub(crate) struct Below {
    /// In order, and apart from each other.
    pub gaps: Vec<RangeInclusive<i64>>,
    /// A merged gap holds rows, perhaps millions.
    pub has_merged_gaps: bool,
    pub witnesses: Vec<Witness>,
    /// Where to look for [`TableSummary::middle`].
    pub middle: i64,
}

/// A row of `outbox`. While it is there, the table has not been emptied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Witness {
    pub seq: i64,
    /// A checksum of its id.
    pub mark: u32,
}

/// The table in the snapshot of a page.
#[derive(Clone, Debug, Default)]
pub(crate) struct TableSummary {
    /// Whether it has one of the request's witnesses.
    pub has_witness: bool,
    /// Its first and its last row.
    pub ends: Option<[Witness; 2]>,
    /// One between them, which stays while a backlog leaves at one end and new events at the other.
    pub middle: Option<Witness>,
    /// In order, the page's positions, and above `after` also those of the rows that are not for this relay.
    pub read: Vec<i64>,
}

#[derive(Default)]
pub(crate) struct Scanned {
    pub summary: ScanSummary,
    /// In commit order.
    pub messages: Vec<Message>,
    /// Positions whose events are gone.
    pub orphans: Vec<Receipt>,
    /// The positions of events behind a parked one.
    pub held_back: Vec<i64>,
}

/// What a scan saw besides the rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct ScanSummary {
    pub watermark: Watermark,
    /// The transactions that had taken a position and not ended.
    pub open_writers: Vec<u32>,
    pub snapshot: Snapshot,
    /// The last position read, if the scan stopped before the end.
    pub stopped_at: Option<i64>,
    pub table: TableSummary,
}

/// The transactions whose work a statement could not see. Ids are PostgreSQL's 32-bit ones, which wrap around.
#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    pub first_unborn: u32,
    pub running: Vec<u32>,
}

pub(crate) struct ParkedKeys {
    /// Each aggregate and key.
    pub keys: Vec<(String, String)>,
    /// Read after the keys.
    pub epoch: i64,
}

/// Delivered events, and what is kept of them in the same transaction.
#[derive(Default)]
pub(crate) struct Deletion {
    pub receipts: Vec<Receipt>,
    /// The types and versions to note as published now. In order, so that two relays do not deadlock.
    pub published: BTreeSet<(Box<str>, u32)>,
    /// How long to keep a copy of each.
    pub retention: Option<Duration>,
}

impl Deletion {
    /// Each type and version as a row of `VALUES`.
    pub(super) fn versions<D: Runner>(&self) -> impl Iterator<Item = String> {
        let row = |(name, version): &(Box<str>, u32)| format!("({}, {version})", D::text(name));
        self.published.iter().map(row)
    }

    /// Each position and `seq` as a row of `VALUES`.
    pub(super) fn positions_and_seqs(&self) -> String {
        let row = |receipt: &Receipt| format!("({}, {})", receipt.position, receipt.seq);
        list(self.receipts.iter().map(row))
    }
}

impl Watermark {
    pub fn is_of_table(self, epoch: i64) -> bool {
        self.epoch >> 32 == epoch >> 32
    }

    pub(super) fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            last: row.parse(0)?,
            epoch: row.parse(1)?,
        })
    }
}

impl Scanned {
    /// Each row has a position, `seq`, the partition, whether it is held back, the page's bytes so far, and the event.
    /// The summary has stopped at the end of the scan's window, if it has one.
    pub(super) fn read(
        summary: ScanSummary,
        rows: &[Record],
        limit: Load,
        naming: &Arc<Naming>,
    ) -> Result<Self, Error> {
        const EVENT: usize = 5;
        static SCANS: AtomicU64 = AtomicU64::new(0);
        let scan = Some(SCANS.fetch_add(1, Ordering::Relaxed));
        let mut scanned = Self {
            summary,
            messages: Vec::with_capacity(rows.len()),
            ..Self::default()
        };
        let (mut bytes, mut highest) = (0, 0);
        for row in rows {
            let receipt = Receipt {
                position: row.parse(0)?,
                seq: row.parse(1)?,
                partition: row.parse(2)?,
                id: None,
                xid: None,
                scan,
            };
            highest = receipt.position.max(highest);
            bytes = row.parse::<usize>(4)?.max(bytes);
            if row.is_null(EVENT) {
                scanned.orphans.push(receipt);
            } else if row.flag(3) {
                scanned.held_back.push(receipt.position);
            } else {
                scanned.messages.push(message(receipt, row, EVENT, naming)?);
            }
        }
        scanned.summary.stopped_at = Load {
            events: rows.len(),
            bytes,
        }
        .reaches(1, limit)
        .then_some(highest)
        .or(scanned.summary.stopped_at);
        scanned.messages.sort_by_key(Message::position);
        Ok(scanned)
    }
}

impl ParkedKeys {
    /// A row for each key, and then one with the epoch.
    pub(super) fn read(mut rows: Vec<Record>) -> Result<Self, Error> {
        let epoch = last(&mut rows)?.parse(0)?;
        Ok(Self {
            keys: rows
                .iter()
                .map(|row| (row.text(0).into(), row.text(1).into()))
                .collect(),
            epoch,
        })
    }
}

impl Snapshot {
    pub fn is_running(&self, xid: u32) -> bool {
        xid.wrapping_sub(self.first_unborn) < 1 << 31 || self.running.contains(&xid)
    }
}

/// Reads `xmin:xmax:xid,xid`.
impl FromStr for Snapshot {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        #[allow(
            clippy::cast_possible_truncation,
            reason = "the upper half counts wraparounds"
        )]
        let short = |xid: &str| xid.parse::<u64>().map(|xid| xid as u32);
        let mut xids = text
            .split([':', ','])
            .skip(1)
            .filter(|xid| !xid.is_empty())
            .map(short);
        Ok(Self {
            first_unborn: xids.next().unwrap_or(Ok(0))?,
            running: xids.collect::<Result<_, _>>()?,
        })
    }
}

/// From column `first` on, the row has the event's columns.
pub(crate) fn message(
    receipt: Receipt,
    row: &Record,
    first: usize,
    naming: &Arc<Naming>,
) -> Result<Message, Error> {
    let [
        id,
        aggregate,
        key,
        event_type,
        version,
        payload,
        time,
        headers,
    ] = std::array::from_fn(|index| first + index);
    let id = row.parse(id)?;
    let headers = match row.bytes(headers) {
        b"{}" => BTreeMap::new(),
        // The empty name is a fault, so an event whose headers cannot be read is parked.
        json => {
            serde_json::from_slice(json).unwrap_or_else(|_| BTreeMap::from([Default::default()]))
        }
    };
    Ok(Message(Arc::new(Parts {
        receipt: Receipt {
            id: Some(id),
            ..receipt
        },
        id,
        aggregate: row.text(aggregate).into(),
        key: row.text(key).into(),
        event_type: row.text(event_type).into(),
        version: row.parse(version)?,
        time: row.time(time),
        headers,
        payload: Bytes::copy_from_slice(row.bytes(payload)),
        naming: Arc::clone(naming),
        is_garbled: false,
    })))
}
