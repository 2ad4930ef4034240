//! The queue. There is one writer, so `seq` is the position, and the queue is `outbox` less what is parked.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use outbox_runtime::__private::EVENT_COLUMNS;

use super::connection::Sqlite;
use crate::database::queue::{
    Deletion, ParkedKeys, Queue, ScanRequest, ScanSummary, Scanned, Snapshot, Watermark,
};
use crate::database::script::{Job, Runner, fill, list, quoted};
use crate::database::sql;
use crate::error::Error;
use crate::message::{Message, Naming};

#[async_trait]
impl Queue for Sqlite {
    async fn watermark(&self) -> Result<Watermark, Error> {
        Watermark::read(&self.one(Job::Read, sql::sqlite::WATERMARK).await?)
    }

    async fn scan(&self, request: &ScanRequest, naming: &Arc<Naming>) -> Result<Scanned, Error> {
        let names = request.skipped_names(Self::text);
        let edge = fill!(
            sql::sqlite::EDGE,
            after = request.after,
            window = request.window()
        );
        let scan = fill!(
            sql::sqlite::SCAN,
            edge,
            is_not_skipped = if names.is_empty() {
                "true".to_owned()
            } else {
                fill!(sql::sqlite::IS_NOT_SKIPPED, names)
            },
            after = request.after,
            // Every event is in partition 0.
            is_mine = request.partitions & 1,
            held = list(&request.held),
            events = request.limit.events,
            bytes = request.limit.bytes,
            watermark = sql::sqlite::WATERMARK,
            columns = Self::event_columns(),
        );
        let rows = self.run(request.job(), &scan).await?;
        let (watermark, events) = rows
            .split_first()
            .ok_or_else(|| Error::database("a scan gave no row"))?;
        let summary = ScanSummary {
            watermark: Watermark::read(watermark)?,
            stopped_at: watermark.parse_optional(2)?,
            ..ScanSummary::default()
        };
        Scanned::read(summary, events, request.limit, naming)
    }

    async fn set_aside(&self, positions: &[i64]) -> Result<bool, Error> {
        self.run(
            Job::Write,
            &fill!(sql::sqlite::SET_ASIDE, positions = list(positions)),
        )
        .await
        .map(|_| true)
    }

    async fn parked_keys(&self, limit: usize) -> Result<ParkedKeys, Error> {
        ParkedKeys::read(
            self.run(Job::Read, &fill!(sql::sqlite::PARKED_KEYS, limit))
                .await?,
        )
    }

    async fn delete(&self, deletion: &Deletion) -> Result<Snapshot, Error> {
        let (receipts, mut script) = (deletion.receipts.iter(), String::new());
        if !deletion.published.is_empty() {
            let versions = deletion.versions::<Self>();
            script += &fill!(sql::sqlite::NOTE_PUBLISHED, versions = list(versions));
        }
        if let Some(retention) = deletion.retention {
            let seconds = format!("{:.3}", retention.as_secs_f64());
            script += &fill!(
                sql::sqlite::RETAIN,
                positions_and_seqs = deletion.positions_and_seqs(),
                seconds,
                EVENT_COLUMNS
            );
        }
        // In a table that was made again, a number is another event's.
        let selected = fill!(
            sql::sqlite::IS_AMONG,
            seqs = list(receipts.clone().map(|receipt| receipt.seq)),
            ids = quoted(receipts.filter_map(|receipt| receipt.id)),
        );
        script += &fill!(sql::sqlite::DELETE, selected);
        self.run(Job::Write, &script)
            .await
            .map(|_| Snapshot::default())
    }

    async fn park(&self, rejected: &[(Message, String)], blocks_key: bool) -> Result<(), Error> {
        let row = |(message, reason): &(Message, String)| {
            let (seq, id) = (message.0.receipt.seq, message.id());
            format!("({seq}, '{id}', {})", Self::text(reason))
        };
        let script = fill!(
            sql::sqlite::PARK,
            events = list(rejected.iter().map(row)),
            blocks_key
        );
        self.run(Job::Write, &script).await.map(drop)
    }

    async fn gone(&self, seqs: &[i64]) -> Result<HashSet<i64>, Error> {
        let gone = fill!(
            sql::sqlite::GONE,
            seqs = list(seqs.iter().map(|seq| format!("({seq})")))
        );
        self.run(Job::Read, &gone)
            .await?
            .iter()
            .map(|row| row.parse(0))
            .collect()
    }

    async fn has_queued(&self) -> Result<bool, Error> {
        self.any(Job::Survey, sql::sqlite::HAS_QUEUED).await
    }
}
