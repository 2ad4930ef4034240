//! SQLite's connections and statements. It has one writer, so `seq` is the position, and there is no queue table.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use outbox_runtime::Dialect;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool, SqliteRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Row};

use super::{Backend, Cells, Job, Outbox, Record, hex, is_held_back, list};
use crate::Error;
use crate::queue::{Receipt, Request};

impl From<SqlitePool> for Outbox {
    fn from(pool: SqlitePool) -> Self {
        Self(Arc::new(Sqlite(pool)))
    }
}

pub(super) async fn connect(url: &str) -> Result<Outbox, Error> {
    let options: SqliteConnectOptions =
        url.parse().map_err(|error| Error::setting("the database URL", format!("cannot be parsed: {error}")))?;
    let database = format!("the SQLite file {}", options.get_filename().display());
    let pool = SqlitePool::connect_with(options.disable_statement_logging()).await;
    Ok(pool.map_err(|error| Error::Connect { database, cause: error.to_string() })?.into())
}

struct Sqlite(SqlitePool);

impl Backend for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn run(&self, job: Job, sql: String) -> BoxFuture<'_, Result<Vec<Record>, Error>> {
        let run = async move {
            let begin = if matches!(job, Job::Write | Job::Bulk) { "BEGIN IMMEDIATE" } else { "BEGIN" };
            let mut tx = self.0.begin_with(begin).await?;
            let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch(&mut *tx).map_ok(|row| Record(Box::new(row)));
            let rows = rows.try_collect().await?;
            tx.commit().await.map(|()| rows)
        };
        Box::pin(async { run.await.map_err(Error::database) })
    }

    fn migrate(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async { Ok(outbox_runtime::migrate(&self.0).await?) })
    }

    fn text(&self, value: &str) -> String {
        format!("CAST(x'{}' AS text)", hex(value))
    }

    fn now(&self) -> &'static str {
        "strftime('%Y-%m-%dT%H:%M:%fZ')"
    }

    fn after(&self, time: Duration) -> String {
        format!("strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+{:.3} seconds')", time.as_secs_f64())
    }

    fn compare_time(&self, column: &str, operator: &str, time: &str) -> String {
        format!("julianday({column}) {operator} julianday('{time}')")
    }

    fn age(&self, column: &str) -> String {
        format!("((julianday() - julianday({column})) * 86400)")
    }

    fn time(&self, column: &str) -> String {
        // `strftime` reads every form that the table allows, also February 31, but keeps only milliseconds.
        format!(
            "iif({column} GLOB strftime('%Y-%m-%dT%H:%M:%S', julianday(substr({column}, 1, 19))) || '.*[0-9]Z', {column}, \
             strftime('%Y-%m-%dT%H:%M:%fZ', julianday({column})))"
        )
    }

    fn installed(&self) -> &'static str {
        "SELECT 1 FROM sqlite_master WHERE name = 'outbox_migrations'"
    }

    fn missing_grants(&self) -> Option<&'static str> {
        None
    }

    fn lock_leases(&self) -> &'static str {
        ""
    }

    fn try_lock_parked(&self) -> (&'static str, &'static str) {
        ("SELECT 1;", "TRUE")
    }

    fn glance(&self) -> &'static str {
        "SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'outbox'), 0), epoch FROM outbox_epoch"
    }

    fn scan(&self, request: &Request) -> String {
        let Request { after, partitions, held, limit, bytes } = request;
        format!(
            "{glance}; SELECT NULL; SELECT NULL, epoch FROM outbox_epoch; \
             SELECT seq, seq, 0, {held_back}, id, aggregatetype, aggregateid, type, version, {time}, headers, payload, \
             before + size \
             FROM (SELECT seq, size, sum(size) OVER (ORDER BY seq) - size AS before FROM ( \
                 SELECT seq, length(CAST(payload AS blob)) + length(CAST(headers AS blob)) AS size FROM outbox \
                 WHERE seq > {after} AND {mine} AND seq NOT IN ({held}) AND seq NOT IN (SELECT seq FROM outbox_parked) \
                 ORDER BY seq LIMIT {limit})) \
             CROSS JOIN outbox o USING (seq) WHERE before < {bytes}",
            glance = self.glance(),
            held_back = is_held_back("o", "o.seq"),
            time = self.time("occurred_at"),
            mine = partitions & 1,
            held = list(held),
        )
    }

    fn deliverable(&self) -> &'static str {
        "SELECT 1 FROM outbox WHERE seq NOT IN (SELECT seq FROM outbox_parked) LIMIT 1"
    }

    fn delete(&self, receipts: &[Receipt]) -> String {
        format!("DELETE FROM outbox WHERE seq IN ({});", list(receipts.iter().map(|receipt| receipt.seq)))
    }

    fn queue(&self) -> &'static str {
        "(SELECT seq AS position, seq FROM outbox)"
    }

    fn dequeue(&self, _positions: &str) -> String {
        String::new()
    }

    fn requeue(&self, condition: &str) -> String {
        format!("DELETE FROM outbox_parked AS w WHERE {condition};")
    }

    fn unstamped(&self) -> Option<(String, String)> {
        None
    }
}

impl Cells for SqliteRow {
    fn cell(&self, column: usize) -> Option<&[u8]> {
        self.try_get_unchecked::<Option<&[u8]>, _>(column).ok()?
    }
}
