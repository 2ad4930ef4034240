//! The queue. It is the table `outbox_queue`, which a trigger fills as each writer commits.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use outbox_runtime::__private::EVENT_COLUMNS;

use super::connection::{Postgres, is_about_encoding};
use crate::database::queue::{
    Deletion, ParkedKeys, Queue, ScanRequest, ScanSummary, Scanned, Snapshot, Watermark,
};
use crate::database::script::{Job, Runner, fill, list};
use crate::database::sql;
use crate::error::Error;
use crate::message::{Message, Naming, Receipt};
use crate::record::last;

/// A lower position shows that the sequence was reset.
const FIRST_POSITION: i64 = 1 << 32;

#[async_trait]
impl Queue for Postgres {
    async fn watermark(&self) -> Result<Watermark, Error> {
        Watermark::read(&last(
            &mut Job::Read
                .in_time(self.send(sql::postgres::WATERMARK.to_owned()))
                .await?,
        )?)
    }

    async fn scan(&self, request: &ScanRequest, naming: &Arc<Naming>) -> Result<Scanned, Error> {
        // One event whose text cannot be converted fails the whole page. So the page shrinks until that event is its
        // first, and the event is then read as it is stored, to be parked.
        let mut request = Cow::Borrowed(request);
        loop {
            match self.scan_after("", &request, naming).await {
                Err(error) if is_about_encoding(&error) && request.limit.events > 1 => {
                    let limit = &mut request.to_mut().limit;
                    limit.events = limit.events.div_ceil(8);
                }
                Err(error) if is_about_encoding(&error) => break,
                scanned => return scanned,
            }
        }
        let mut scanned = self
            .scan_after(sql::postgres::UNCONVERTED, &request, naming)
            .await?;
        for Message(event) in &mut scanned.messages {
            let event = Arc::make_mut(event);
            // An earlier event may have committed meanwhile.
            let texts = [&event.event_type, &*event.key].into_iter().chain(
                event
                    .headers
                    .iter()
                    .flat_map(|(name, value)| [&**name, value]),
            );
            event.is_garbled = !(event.payload.is_ascii() && texts.into_iter().all(str::is_ascii));
        }
        Ok(scanned)
    }

    async fn set_aside(&self, positions: &[i64]) -> Result<bool, Error> {
        let positions = list(positions);
        let script = fill!(sql::postgres::SET_ASIDE, positions)
            + &fill!(sql::postgres::DEQUEUE_PARKED, positions);
        Ok(self.one(Job::Write, &script).await?.flag(0))
    }

    async fn parked_keys(&self, limit: usize) -> Result<ParkedKeys, Error> {
        ParkedKeys::read(
            self.run(Job::Read, &fill!(sql::postgres::PARKED_KEYS, limit))
                .await?,
        )
    }

    async fn delete(&self, deletion: &Deletion) -> Result<Snapshot, Error> {
        let (receipts, mut script) = (deletion.receipts.iter(), String::new());
        if receipts.clone().any(|receipt| receipt.xid.is_some()) {
            script += sql::postgres::SNAPSHOT;
        }
        if !deletion.published.is_empty() {
            let versions = deletion.versions::<Self>();
            script += &fill!(sql::postgres::NOTE_PUBLISHED, versions = list(versions));
        }
        if let Some(retention) = deletion.retention {
            let seconds = format!("{:.3}", retention.as_secs_f64());
            script += &fill!(
                sql::postgres::RETAIN,
                positions_and_seqs = deletion.positions_and_seqs(),
                seconds,
                EVENT_COLUMNS
            );
        }
        let has_seq = among("seq", receipts.clone().map(|receipt| receipt.seq).collect());
        let has_position = among(
            "position",
            receipts.clone().map(|receipt| receipt.position).collect(),
        );
        if let Some(witnesses) = witnesses(&deletion.receipts) {
            script += &fill!(
                sql::postgres::DELETE_WITNESSED,
                witnesses,
                has_seq,
                has_position
            );
            if self
                .one(Job::Write, &std::mem::take(&mut script))
                .await?
                .flag(0)
            {
                return Ok(Snapshot::default());
            }
        }
        script += &fill!(
            sql::postgres::DELETE,
            has_seq,
            has_position,
            ids = list(receipts.filter_map(|receipt| receipt.id))
        );
        self.run(Job::Write, &script)
            .await?
            .first()
            .map_or(Ok(Snapshot::default()), |row| row.parse(0))
    }

    async fn park(&self, rejected: &[(Message, String)], blocks_key: bool) -> Result<(), Error> {
        let each = |value: fn(&(Message, String)) -> String| list(rejected.iter().map(value));
        let positions = each(|(message, _)| message.position().to_string());
        let park = fill!(
            sql::postgres::PARK,
            positions,
            seqs = each(|(message, _)| message.0.receipt.seq.to_string()),
            ids = each(|(message, _)| message.id().to_string()),
            reasons = each(|(_, reason)| format!("\"{}\"", hex::encode(reason))),
            blocks_key
        );
        let script = [
            sql::postgres::LOCK_PARKED,
            &park,
            &fill!(sql::postgres::DEQUEUE_PARKED, positions),
        ]
        .concat();
        self.run(Job::Write, &script).await.map(drop)
    }

    async fn gone(&self, seqs: &[i64]) -> Result<HashSet<i64>, Error> {
        let gone = fill!(
            sql::postgres::GONE,
            seqs = list(seqs.iter().map(|seq| format!("({seq})")))
        );
        self.run(Job::Read, &gone)
            .await?
            .iter()
            .map(|row| row.parse(0))
            .collect()
    }

    async fn has_queued(&self) -> Result<bool, Error> {
        self.any(Job::Survey, sql::postgres::HAS_QUEUED).await
    }

    async fn queue_unstamped(&self) -> Result<bool, Error> {
        let found = self.any(Job::Survey, sql::postgres::HAS_UNSTAMPED).await?;
        if found {
            self.run(
                Job::Bulk,
                &[sql::postgres::LOCK_PARKED, sql::postgres::STAMP].concat(),
            )
            .await?;
        }
        Ok(found)
    }
}

impl Postgres {
    async fn scan_after(
        &self,
        setting: &str,
        request: &ScanRequest,
        naming: &Arc<Naming>,
    ) -> Result<Scanned, Error> {
        let (rows, statement) = loop {
            let is_plain =
                request.skipped.is_empty() && !self.has_parked_keys.load(Ordering::Relaxed);
            let scan = fill!(sql::postgres::SCAN, page = page(request, is_plain));
            let mut rows = self
                .run_strictly(request.job(), &[setting, &scan].concat())
                .await?;
            let place = rows.iter().skip(2).position(|row| row.is_null(0));
            let place = place.ok_or_else(|| Error::database("a scan gave no row"))?;
            let statement = rows.remove(2 + place);
            let has_parked_keys = statement.flag(3);
            self.has_parked_keys
                .store(has_parked_keys, Ordering::Relaxed);
            // A plain page does not tell which events wait behind a parked one.
            if !(is_plain && has_parked_keys) {
                break (rows, statement);
            }
        };
        let summary = ScanSummary {
            watermark: Watermark {
                last: rows[0].parse(0)?,
                epoch: statement.parse(1)?,
            },
            open_writers: rows[1]
                .text(0)
                .split(',')
                .filter_map(|xid| xid.parse().ok())
                .collect(),
            snapshot: statement.parse(6)?,
            stopped_at: statement.parse_optional(4)?,
            ..ScanSummary::default()
        };
        if summary.watermark.last < FIRST_POSITION {
            tracing::warn!(
                "the outbox's sequences were reset, as by an upgrade; moving them past the stored events"
            );
            self.run(Job::Survey, sql::postgres::REPAIR_SEQUENCES)
                .await?;
        }
        Scanned::read(summary, &rows[2..], request.limit, naming)
    }
}

/// The statement that reads the events.
fn page(request: &ScanRequest, is_plain: bool) -> String {
    let names = request.skipped_names(|name| format!("decode('{}', 'hex')", hex::encode(name)));
    let is_not_skipped = if names.is_empty() {
        "true".to_owned()
    } else {
        let is_skipped = fill!(sql::postgres::IS_SKIPPED, names);
        fill!(sql::postgres::IS_NOT_SKIPPED, is_skipped)
    };
    let (after, bytes) = (request.after, request.limit.bytes);
    let page_queue = fill!(
        sql::postgres::PAGE_QUEUE,
        after,
        partitions = request.partitions.cast_signed(),
        held = list(&request.held),
        is_not_skipped,
        events = request.limit.events,
    );
    let (page, edge) = if is_plain {
        (sql::postgres::PAGE_PLAIN, "NULL")
    } else {
        (sql::postgres::PAGE_ANY, "(SELECT edge FROM span)")
    };
    fill!(
        page,
        page_summary = fill!(sql::postgres::PAGE_SUMMARY, edge),
        page_queue,
        window = request.window(),
        after,
        bytes,
        EVENT_COLUMNS,
    )
}

/// The events with each scan's highest position and highest `seq`, if scans have read all of them. A server that has those
/// had given out all lower numbers before any failover, so it has given none of them to another event.
fn witnesses(receipts: &[Receipt]) -> Option<String> {
    let mut highest = BTreeMap::new();
    for receipt in receipts {
        let this = (receipt.position, receipt.seq, receipt.id?);
        let [by_position, by_seq] = highest.entry(receipt.scan?).or_insert([this; 2]);
        *by_position = std::cmp::max_by_key(*by_position, this, |(position, ..)| *position);
        *by_seq = std::cmp::max_by_key(*by_seq, this, |(_, seq, _)| *seq);
    }
    let rows = highest
        .into_values()
        .flatten()
        .map(|(position, seq, id)| format!("({position}, {seq}, '{id}'::uuid)"));
    Some(list(rows)).filter(|rows| !rows.is_empty())
}

/// The condition that an indexed column is one of these numbers. Close ones become a range less its gaps, which takes
/// one descent of the index and not one for each.
fn among(column: &str, mut numbers: Vec<i64>) -> String {
    numbers.sort_unstable();
    match *numbers {
        [first, .., last] if last.abs_diff(first) < 2 * numbers.len() as u64 => {
            let gaps = list(
                numbers
                    .windows(2)
                    .flat_map(|pair| (pair[0]..pair[1]).skip(1)),
            );
            // As subqueries, the bounds are hidden from the planner: see `page_queue`.
            format!(
                "{column} BETWEEN (SELECT {first}) AND (SELECT {last}) AND {column} <> ALL ('{{{gaps}}}')"
            )
        }
        _ => format!("{column} = ANY ('{{{}}}')", list(numbers)),
    }
}

#[cfg(test)]
mod tests {
    use super::among;

    #[test]
    fn a_range_leaves_out_exactly_the_numbers_that_were_not_given() {
        assert_eq!(
            among("n", vec![9, 4, 5, 5, 8]),
            "n BETWEEN (SELECT 4) AND (SELECT 9) AND n <> ALL ('{6,7}')"
        );
        assert_eq!(among("n", vec![900, 4]), "n = ANY ('{4,900}')");
    }
}
