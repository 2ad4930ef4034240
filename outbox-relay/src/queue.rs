//! What the relay does to the queue: read a page, delete what is delivered, and park what is rejected.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use outbox_runtime::{Dialect, EventId};

use crate::cursor::{Sighting, Snapshot};
use crate::database::{Job, Record, is_held_back, list};
use crate::message::{Naming, Parts};
use crate::{Error, Message, OnRejection, Outbox};

/// On PostgreSQL, a lower position shows that the sequence was reset.
const FIRST_POSITION: i64 = 1 << 32;

/// Makes the rest of a script wait for other changes to what is parked.
pub(crate) const LOCK_PARKED: &str = "UPDATE outbox_epoch SET epoch = epoch;";

/// Finds an event's rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Receipt {
    pub position: i64,
    pub seq: i64,
    pub partition: u8,
    /// `None` for a stamp whose event is gone.
    pub id: Option<EventId>,
    /// The transaction that wrote it, if it came from the WAL.
    pub xid: Option<u32>,
}

/// Which rows a scan reads.
pub(crate) struct Request {
    pub after: i64,
    /// A bit for each partition.
    pub partitions: u64,
    /// Positions that are in memory already.
    pub held: Vec<i64>,
    pub limit: usize,
    /// A page ends with the event that takes it to this size.
    pub bytes: usize,
}

pub(crate) struct Page {
    pub seen: Sighting,
    pub messages: Vec<Message>,
    /// Events behind a parked one are still in the queue.
    pub left_some: bool,
    /// The aggregates and keys that a parked event holds back, if they were asked for and are few.
    pub parked_keys: Option<Vec<(String, String)>>,
}

impl Outbox {
    /// Whether the last position and the epoch are still these. It is the only query of an idle poll.
    pub(crate) async fn is_still(&self, rest: (i64, i64)) -> Result<bool, Error> {
        let row = self.one(Job::Read, self.0.glance()).await?;
        Ok((row.parse(0)?, row.parse(1)?) == rest)
    }

    /// Reads the next events in commit order. It also clears away what it passes that cannot be delivered, and does
    /// so before it returns: the next scan then sees either that, or the epoch of a retry that came in between.
    ///
    /// The script gives the last position; the stampers; a row without a position that holds the epoch and the
    /// snapshot; and the events, each with the page's size so far.
    pub(crate) async fn read_page(&self, request: Request, naming: Arc<Naming>) -> Result<Page, Error> {
        let mut rows = self.run(Job::Read, self.0.scan(&request)).await?.into_iter();
        let (Some(last), Some(stampers)) = (rows.next(), rows.next()) else {
            return Err(Error::database("a scan gave no row"));
        };
        let stampers = stampers.text(0).split(',').filter_map(|xid| xid.parse().ok()).collect();
        let mut seen = Sighting { last: last.parse(0)?, stampers, ..Sighting::default() };
        if self.dialect() == Dialect::Postgres && seen.last < FIRST_POSITION {
            tracing::warn!("the outbox's sequences were reset, as by an upgrade; moving them past the stored events");
            self.run(Job::Survey, "SELECT outbox_repair_sequences()").await?;
        }

        let (mut messages, mut orphans, mut held_back) = (Vec::with_capacity(rows.len()), Vec::new(), Vec::new());
        let (mut count, mut bytes, mut highest) = (0, 0, 0);
        for row in rows {
            if row.is_null(0) {
                (seen.epoch, seen.snapshot) = (row.parse(1)?, row.parse(5)?);
                continue;
            }
            let receipt =
                Receipt { position: row.parse(0)?, seq: row.parse(1)?, partition: row.parse(2)?, id: None, xid: None };
            (count, highest) = (count + 1, receipt.position.max(highest));
            bytes = row.parse::<usize>(12)?.max(bytes);
            if row.is_null(4) {
                orphans.push(receipt);
            } else if row.flag(3) {
                held_back.push(receipt.position);
            } else {
                messages.push(message(receipt, &row, 4, &naming)?);
            }
        }
        seen.stopped_at = (count >= request.limit || bytes >= request.bytes).then_some(highest);
        messages.sort_by_key(Message::position);

        if !orphans.is_empty() {
            self.run(Job::Write, self.0.delete(&orphans)).await?;
        }
        let left_some = !held_back.is_empty() && !self.set_aside(&list(held_back)).await?;
        Ok(Page { seen, messages, left_some, parked_keys: None })
    }

    /// Left in the queue, the events behind a parked one would be read again after every rewind. Returns false
    /// if it would have had to wait, as for an operator's long retry.
    async fn set_aside(&self, positions: &str) -> Result<bool, Error> {
        let (lock, is_locked) = self.0.try_lock_parked();
        let sql = format!(
            "{lock} INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid) \
             SELECT o.seq, q.position, o.aggregatetype, o.aggregateid \
             FROM (SELECT position, seq FROM {queue} AS q WHERE position IN ({positions}) LIMIT {all}) AS q \
             CROSS JOIN outbox o WHERE {is_locked} AND o.seq = q.seq AND {held_back} ON CONFLICT DO NOTHING; {dequeue}",
            queue = self.0.queue(),
            all = i32::MAX,
            held_back = is_held_back("o", "q.position"),
            dequeue = self.0.dequeue(positions),
        );
        Ok(self.one(Job::Write, sql).await?.flag(0))
    }

    /// `None` if there are many, or if events have gone back into the queue since `epoch`.
    pub(crate) async fn parked_keys(&self, epoch: i64) -> Result<Option<Vec<(String, String)>>, Error> {
        const LIMIT: usize = 5000;
        let keys = format!("SELECT aggregatetype, aggregateid FROM outbox_parked WHERE blocks_key LIMIT {LIMIT}");
        let mut rows = self.run(Job::Read, format!("{keys}; SELECT epoch FROM outbox_epoch")).await?;
        let is_current = rows.pop().map(|row| row.parse(0)).transpose()? == Some(epoch);
        Ok((is_current && rows.len() < LIMIT)
            .then(|| rows.iter().map(|row| (row.text(0).into(), row.text(1).into())).collect()))
    }

    /// Runs `records` in the same transaction, before the rows go. For events from the WAL, gives
    /// a snapshot from before the delete.
    pub(crate) async fn delete(&self, receipts: &[Receipt], records: &str) -> Result<Snapshot, Error> {
        let snapshot =
            if receipts.iter().any(|receipt| receipt.xid.is_some()) { "SELECT pg_current_snapshot();" } else { "" };
        let rows = self.run(Job::Write, [snapshot, records, &self.0.delete(receipts)].concat()).await?;
        rows.first().map_or(Ok(Snapshot::default()), |row| row.parse(0))
    }

    /// Those of these values of `seq` that no event has.
    pub(crate) async fn gone(&self, seqs: &[i64]) -> Result<HashSet<i64>, Error> {
        if seqs.is_empty() {
            return Ok(HashSet::new());
        }
        let sql = format!(
            "SELECT d.column1 FROM (VALUES {}) AS d WHERE (SELECT 1 FROM outbox o WHERE o.seq = d.column1) IS NULL",
            list(seqs.iter().map(|seq| format!("({seq})")))
        );
        self.run(Job::Read, sql).await?.iter().map(|row| row.parse(0)).collect()
    }

    pub(crate) async fn park(&self, rejected: &[(Message, String)], policy: OnRejection) -> Result<(), Error> {
        let inserts = rejected.iter().map(|(message, reason)| {
            format!(
                "INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid, blocks_key, reason) \
                 SELECT seq, {}, aggregatetype, aggregateid, {}, {} FROM outbox \
                 WHERE seq = {} AND replace(lower(CAST(id AS text)), '-', '') = '{}' ON CONFLICT DO NOTHING;",
                message.position(),
                policy == OnRejection::HoldKey,
                self.0.text(reason),
                message.0.receipt.seq,
                uuid::Uuid::from(message.id()).simple(),
            )
        });
        let dequeue = self.0.dequeue(&list(rejected.iter().map(|(message, _)| message.position())));
        self.run(Job::Write, [LOCK_PARKED, &inserts.collect::<Vec<_>>().concat(), &dequeue].concat()).await.map(drop)
    }
}

/// From column `first` on, the row has the id, aggregate, key, type, version, time, headers and payload.
pub(crate) fn message(receipt: Receipt, row: &Record, first: usize, naming: &Arc<Naming>) -> Result<Message, Error> {
    let id = row.parse(first)?;
    let headers = match row.bytes(first + 6) {
        b"{}" => BTreeMap::new(),
        // The empty name is a fault, so an event whose headers cannot be read is parked.
        json => serde_json::from_slice(json).unwrap_or_else(|_| BTreeMap::from([Default::default()])),
    };
    Ok(Message(Arc::new(Parts {
        receipt: Receipt { id: Some(id), ..receipt },
        id,
        aggregate: row.text(first + 1).into(),
        key: row.text(first + 2).into(),
        event_type: row.text(first + 3).into(),
        version: row.parse(first + 4)?,
        time: row.time(first + 5),
        headers,
        payload: Bytes::copy_from_slice(row.bytes(first + 7)),
        naming: Arc::clone(naming),
    })))
}
