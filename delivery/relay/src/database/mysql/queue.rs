//! The queue is `outbox` less what is parked. Nothing can be stamped at commit, so `seq` is the position: a writer takes
//! it under a lock on its key.
//!
//! A row of `outbox` is locked only by its primary key, and only once it has been read. So no writer waits.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use outbox_runtime::__private::EVENT_COLUMNS;
use sha2::{Digest, Sha256};

use super::connection::MySql;
use super::schema::{NO_SUCH_TABLE, check_flushing};
use crate::database::queue::{
    Deletion, ParkedKeys, Queue, ScanRequest, ScanSummary, Scanned, Snapshot, TableSummary,
    Watermark, Witness,
};
use crate::database::script::{Job, Runner, fill, list, quoted};
use crate::database::sql;
use crate::error::Error;
use crate::message::{Message, Naming, Scope};
use crate::record::Record;

/// The most rows that a statement names. With far more, MySQL gives up on the index and scans the table.
const MOST_ROWS: usize = 2000;
/// A reason has up to 20 kB in hex, so this many stay below a `max_allowed_packet` of 1 MiB.
const MOST_REASONS: usize = 40;

#[async_trait]
impl Queue for MySql {
    fn has_unlisted_writers(&self) -> bool {
        true
    }

    async fn watermark(&self) -> Result<Watermark, Error> {
        Watermark::read(&self.one(Job::Read, sql::mysql::WATERMARK).await?)
    }

    async fn scan(&self, request: &ScanRequest, naming: &Arc<Naming>) -> Result<Scanned, Error> {
        let is_wanted = fill!(
            sql::mysql::IS_WANTED,
            partitions = request.partitions,
            // No event has 0, and a list must not be empty.
            held = list(request.held.iter().chain(&[0])),
            is_not_skipped = is_not_skipped(&request.skipped),
        );
        let witnesses = request.below.witnesses.iter();
        let scan = fill!(
            sql::mysql::SCAN,
            is_witness = any_of(
                witnesses
                    .map(|Witness { seq, mark }| format!("seq = {seq} AND crc32(id) = {mark}"))
            ),
            is_reused = any_of(
                request
                    .oldest_held
                    .iter()
                    .map(|(seq, id)| format!("seq = {seq} AND lower(id) <> '{id}'"))
            ),
            middle = request.below.middle,
            is_unread = is_unread(request, &is_wanted),
            is_wanted,
            is_held_back = sql::mysql::IS_HELD_BACK,
            events = request.limit.events,
            bytes = request.limit.bytes,
            columns = Self::event_columns(),
        );
        let rows = self.run(request.job(), &scan).await?;
        let (table, events) = rows
            .split_first()
            .ok_or_else(|| Error::database("a scan gave no row"))?;
        if table.flag(5) {
            return Err(Error::database(
                "its outbox was emptied, and the numbers have started again",
            ));
        }
        check_flushing(table.flag(7))?;
        let mut read = events
            .iter()
            .map(|row| row.parse(0))
            .collect::<Result<Vec<i64>, _>>()?;
        read.sort_unstable();
        let ends = witness(table, 2).zip(witness(table, 3));
        let summary = ScanSummary {
            watermark: Watermark {
                last: ends.map_or(0, |(_, last)| last.seq),
                epoch: table.parse(0)?,
            },
            table: TableSummary {
                has_witness: table.flag(1),
                ends: ends.map(Into::into),
                middle: witness(table, 4),
                read,
            },
            ..ScanSummary::default()
        };
        let scanned = Scanned::read(summary, events, request.limit, naming)?;
        // Without a binlog, InnoDB shows a commit before it has written it.
        if !table.flag(6) && !scanned.messages.is_empty() {
            self.run(
                Job::Write,
                &fill!(sql::mysql::FLUSH_LOG, id = uuid::Uuid::now_v7()),
            )
            .await?;
        }
        // Here a row without its event is one that was not wanted.
        Ok(Scanned {
            orphans: Vec::new(),
            ..scanned
        })
    }

    async fn prune_key_locks(&self) -> Result<bool, Error> {
        match self
            .attempt(
                Job::Write,
                &fill!(sql::mysql::PRUNE_KEY_LOCKS, limit = MOST_ROWS),
            )
            .await
        {
            Ok(rows) => Ok(rows.iter().any(|row| row.flag(0))),
            Err(refusal) if refusal.number == NO_SUCH_TABLE => Ok(false),
            Err(refusal) => Err(refusal.error),
        }
    }

    async fn set_aside(&self, positions: &[i64]) -> Result<bool, Error> {
        for positions in positions.chunks(MOST_ROWS) {
            let script = fill!(
                sql::mysql::SET_ASIDE,
                positions = list(positions),
                is_held_back = sql::mysql::IS_HELD_BACK
            );
            if !self.one(Job::Write, &script).await?.flag(0) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn parked_keys(&self, limit: usize) -> Result<ParkedKeys, Error> {
        ParkedKeys::read(
            self.run(Job::Read, &fill!(sql::mysql::PARKED_KEYS, limit))
                .await?,
        )
    }

    /// It may take several transactions. They go in order, so a key never loses a later event before an earlier one.
    async fn delete(&self, deletion: &Deletion) -> Result<Snapshot, Error> {
        let versions: Vec<_> = deletion.versions::<Self>().collect();
        for versions in versions.chunks(MOST_ROWS) {
            self.run(
                Job::Write,
                &fill!(sql::mysql::NOTE_PUBLISHED, versions = list(versions)),
            )
            .await?;
        }
        let mut receipts = deletion.receipts.clone();
        receipts.sort_by_key(|receipt| receipt.seq);
        for receipts in receipts.chunks(MOST_ROWS) {
            let selected = fill!(
                sql::mysql::IS_AMONG,
                seqs = list(receipts.iter().map(|receipt| receipt.seq)),
                ids = quoted(receipts.iter().filter_map(|receipt| receipt.id)),
            );
            let retain = deletion.retention.map_or_else(String::new, |retention| {
                fill!(
                    sql::mysql::RETAIN,
                    selected,
                    microseconds = retention.as_micros(),
                    EVENT_COLUMNS
                )
            });
            self.run(Job::Write, &(retain + &fill!(sql::mysql::DELETE, selected)))
                .await?;
        }
        Ok(Snapshot::default())
    }

    async fn park(&self, rejected: &[(Message, String)], blocks_key: bool) -> Result<(), Error> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (message, reason) in rejected {
            by_reason.entry(reason).or_default().push(message);
        }
        let statements: Vec<_> = by_reason
            .iter()
            .flat_map(|(reason, messages)| {
                messages.chunks(MOST_ROWS).map(|messages| {
                    fill!(
                        sql::mysql::PARK,
                        seqs = list(messages.iter().map(|message| message.0.receipt.seq)),
                        ids = quoted(messages.iter().map(|message| message.id())),
                        reason = Self::text(reason),
                        blocks_key
                    )
                })
            })
            .collect();
        for statements in statements.chunks(MOST_REASONS) {
            let script = sql::mysql::LOCK_PARKED.to_owned() + &statements.concat();
            self.run(Job::Write, &script).await?;
        }
        Ok(())
    }

    async fn gone(&self, seqs: &[i64]) -> Result<HashSet<i64>, Error> {
        let mut gone: HashSet<_> = seqs.iter().copied().collect();
        for seqs in seqs.chunks(MOST_ROWS) {
            for row in self
                .run(Job::Read, &fill!(sql::mysql::PRESENT, seqs = list(seqs)))
                .await?
            {
                gone.remove(&row.parse::<i64>(0)?);
            }
        }
        Ok(gone)
    }

    async fn has_queued(&self) -> Result<bool, Error> {
        self.any(Job::Survey, sql::mysql::HAS_QUEUED).await
    }
}

fn is_unread(ScanRequest { after, below, .. }: &ScanRequest, is_wanted: &str) -> String {
    if below.gaps.is_empty() {
        return format!("seq > {after}");
    }
    let gaps = below.gaps.iter();
    fill!(
        sql::mysql::IS_UNREAD,
        after,
        is_in_gap =
            any_of(gaps.map(|gap| format!("seq BETWEEN {} AND {}", gap.start(), gap.end()))),
        is_wanted,
    )
}

/// All of them, since a merged gap would give their rows again and again.
fn is_not_skipped(skipped: &[Scope]) -> String {
    if skipped.is_empty() {
        return "true".to_owned();
    }
    let hash = |scope: &Scope| hex::encode(&Sha256::digest(scope.name())[..16]);
    fill!(
        sql::mysql::IS_NOT_SKIPPED,
        hashes = quoted(skipped.iter().map(hash))
    )
}

fn any_of(conditions: impl Iterator<Item = String>) -> String {
    conditions
        .reduce(|any, one| any + " OR " + &one)
        .unwrap_or_else(|| "false".to_owned())
}

fn witness(row: &Record, column: usize) -> Option<Witness> {
    let text = row.text(column);
    let (seq, mark) = text.split_once(' ')?;
    Some(Witness {
        seq: seq.parse().ok()?,
        mark: mark.parse().ok()?,
    })
}
