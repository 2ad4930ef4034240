//! PostgreSQL's connections and statements.

mod connector;
mod link;
mod login;
mod passfile;
#[cfg(feature = "cdc")]
pub(crate) mod replication;
mod settings;
mod tls;
mod url;
mod wire;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use outbox_runtime::Dialect;
use sqlx::postgres::PgPool;

pub(crate) use connector::Connector;
use link::Link;
use settings::Settings;

use super::{Backend, Job, Outbox, Record, hex, is_held_back, list};
use crate::Error;
use crate::queue::{Receipt, Request};

const SIZE: &str = "octet_length(o.payload::text) + octet_length(o.headers::text)";

impl From<PgPool> for Outbox {
    fn from(pool: PgPool) -> Self {
        let connector = Connector::new(Settings::of_pool(&pool.connect_options()));
        Self(Arc::new(Postgres { connector, pool: Some(pool), idle: Mutex::default() }))
    }
}

pub(super) async fn connect(url: &str) -> Result<Outbox, Error> {
    let variable = |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    let backend =
        Postgres { connector: Connector::new(Settings::parse(url, variable)?), pool: None, idle: Mutex::default() };
    let first = backend.open().await?;
    backend.idle().push(first);
    Ok(Outbox(Arc::new(backend)))
}

/// It keeps its own connections: a pool pings each one that comes back, and would wait for ever on one that has
/// gone silent. Here a script that times out drops its connection.
struct Postgres {
    connector: Connector,
    pool: Option<PgPool>,
    idle: Mutex<Vec<Link>>,
}

impl Postgres {
    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<Link>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn open(&self) -> Result<Link, Error> {
        let Some(pool) = &self.pool else { return Box::pin(self.connector.connect(&[])).await.map(Link::Own) };
        let cause = match tokio::time::timeout(Job::Read.timeout(), pool.acquire()).await {
            Ok(Ok(connection)) => return Ok(Link::Pooled(connection.detach())),
            Ok(Err(error)) => link::describe(&error),
            Err(_) => "no answer".to_owned(),
        };
        Err(self.connector.unreachable(cause))
    }
}

impl Backend for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn run(&self, job: Job, sql: String) -> BoxFuture<'_, Result<Vec<Record>, Error>> {
        // The statistics of a queue are always wrong, so the planner gets no choice.
        let plan = match job {
            Job::Read | Job::Write | Job::Walk => {
                "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; \
                 SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;"
            }
            Job::Survey | Job::Bulk => "SET LOCAL enable_nestloop = off;",
        };
        let script = if sql == self.glance() {
            sql
        } else {
            format!(
                "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {}; SET LOCAL jit = off; \
                 SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; \
                 {plan} {sql}",
                job.timeout().as_millis()
            )
        };
        Box::pin(async move {
            let idle = self.idle().pop();
            let mut connection = match idle {
                Some(connection) => connection,
                None => self.open().await?,
            };
            let mut suspect = Suspect(Some(self));
            let rows = connection.run(script).await?;
            suspect.0 = None;
            self.idle().push(connection);
            Ok(rows)
        })
    }

    fn migrate(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async { self.open().await?.migrate().await })
    }

    #[cfg(feature = "cdc")]
    fn connector(&self) -> Option<&Connector> {
        Some(&self.connector)
    }

    fn has_synchronous_standby(&self) -> &'static str {
        "current_setting('synchronous_standby_names') <> ''"
    }

    fn text(&self, value: &str) -> String {
        format!("convert_from(decode('{}', 'hex'), 'UTF8')", hex(value))
    }

    fn now(&self) -> &'static str {
        "statement_timestamp()"
    }

    fn after(&self, time: Duration) -> String {
        format!("statement_timestamp() + interval '{} milliseconds'", time.as_millis())
    }

    fn compare_time(&self, column: &str, operator: &str, time: &str) -> String {
        format!("{column} {operator} '{time}'")
    }

    fn age(&self, column: &str) -> String {
        format!("extract(epoch FROM clock_timestamp() - {column})")
    }

    fn time(&self, column: &str) -> String {
        column.to_owned()
    }

    fn installed(&self) -> &'static str {
        "SELECT 1 WHERE to_regclass('outbox_migrations') IS NOT NULL"
    }

    fn missing_grants(&self) -> Option<&'static str> {
        Some(include_str!("../missing_grants.sql"))
    }

    fn lock_leases(&self) -> &'static str {
        // A lease that a crash loses does no harm, and one that waits for a standby would run out.
        "SET LOCAL synchronous_commit = off; \
         SELECT WHERE pg_advisory_xact_lock('outbox_relays'::regclass::oid::bigint) IS NULL;"
    }

    fn try_lock_parked(&self) -> (&'static str, &'static str) {
        (
            "SELECT set_config('outbox.locked', count(*)::text, true) FROM (SELECT FROM outbox_epoch FOR UPDATE SKIP LOCKED) AS e;",
            "current_setting('outbox.locked') = '1'",
        )
    }

    fn glance(&self) -> &'static str {
        "SELECT last_value, (SELECT epoch FROM outbox_epoch) FROM outbox_position"
    }

    fn scan(&self, request: &Request) -> String {
        let Request { after, partitions, held, limit, bytes } = request;
        format!(
            include_str!("../scan.sql"),
            after = after,
            partitions = partitions.cast_signed(),
            held = list(held),
            limit = limit,
            bytes = bytes,
            held_back = is_held_back("o", "q.position"),
        )
    }

    fn deliverable(&self) -> &'static str {
        "SELECT 1 FROM outbox_queue LIMIT 1"
    }

    fn delete(&self, receipts: &[Receipt]) -> String {
        // After a failover, a number may belong to another event. The ids make sure that only ours go.
        let seqs = among("seq", receipts.iter().map(|receipt| receipt.seq).collect());
        let ids = list(receipts.iter().filter_map(|receipt| receipt.id));
        let positions = among("position", receipts.iter().map(|receipt| receipt.position).collect());
        format!(
            "WITH gone AS (DELETE FROM outbox WHERE {seqs} AND id = ANY ('{{{ids}}}') RETURNING seq) \
             DELETE FROM outbox_queue q WHERE {positions} \
             AND (seq IN (SELECT seq FROM gone) OR NOT EXISTS (SELECT FROM outbox o WHERE o.seq = q.seq OFFSET 0));"
        )
    }

    fn queue(&self) -> &'static str {
        "outbox_queue"
    }

    fn dequeue(&self, positions: &str) -> String {
        format!(
            "DELETE FROM outbox_queue q WHERE position IN ({positions}) \
             AND EXISTS (SELECT FROM outbox_parked p WHERE p.seq = q.seq OFFSET 0);"
        )
    }

    fn requeue(&self, condition: &str) -> String {
        format!(
            "WITH freed AS (DELETE FROM outbox_parked w WHERE {condition} RETURNING position, seq) \
             INSERT INTO outbox_queue (position, seq, partition, size) \
             SELECT position, seq, outbox_partition(aggregatetype, aggregateid), {SIZE} \
             FROM freed JOIN outbox o USING (seq) ON CONFLICT DO NOTHING;"
        )
    }

    fn unstamped(&self) -> Option<(String, String)> {
        let rows = "FROM outbox o WHERE NOT EXISTS (SELECT FROM outbox_queue q WHERE q.seq = o.seq) \
                    AND NOT EXISTS (SELECT FROM outbox_parked p WHERE p.seq = o.seq)";
        let stamp = format!(
            "SELECT outbox_repair_sequences(); INSERT INTO outbox_queue (position, seq, partition, size) \
             SELECT nextval('outbox_position'), * FROM \
             (SELECT seq, outbox_partition(aggregatetype, aggregateid), {SIZE} {rows} ORDER BY seq) AS unstamped;"
        );
        // With LIMIT, the planner would bet on finding one early.
        Some((format!("SELECT 1 {rows} HAVING count(*) > 0"), stamp))
    }
}

/// The condition that an indexed column is one of these numbers. Close ones become a range less its gaps, which takes
/// one descent of the index and not one for each.
fn among(column: &str, mut numbers: Vec<i64>) -> String {
    numbers.sort_unstable();
    match *numbers {
        [first, .., last] if last.abs_diff(first) < 2 * numbers.len() as u64 => {
            let gaps = list(numbers.windows(2).flat_map(|pair| (pair[0]..pair[1]).skip(1)));
            // As subqueries, the bounds are hidden from the planner: see scan.sql.
            format!("{column} BETWEEN (SELECT {first}) AND (SELECT {last}) AND {column} <> ALL ('{{{gaps}}}')")
        }
        _ => format!("{column} = ANY ('{{{}}}')", list(numbers)),
    }
}

/// When one connection fails or goes silent, the idle ones have most likely done so too.
struct Suspect<'a>(Option<&'a Postgres>);

impl Drop for Suspect<'_> {
    fn drop(&mut self) {
        if let Some(backend) = self.0 {
            backend.idle().clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::among;

    #[test]
    fn a_range_leaves_out_exactly_the_numbers_that_were_not_given() {
        assert_eq!(among("n", vec![9, 4, 5, 5, 8]), "n BETWEEN (SELECT 4) AND (SELECT 9) AND n <> ALL ('{6,7}')");
        assert_eq!(among("n", vec![900, 4]), "n = ANY ('{4,900}')");
    }
}
