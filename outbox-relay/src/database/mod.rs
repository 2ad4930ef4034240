//! The relay's way to a database.
//!
//! Each operation is one script, sent at once and run as one transaction. So a frozen relay holds no lock, and
//! nothing outlives the transaction behind PgBouncer. A script takes no parameters: numbers are formatted, and text
//! goes through [`Backend::text`].

#[cfg(feature = "sqlx09-postgres")]
pub(crate) mod postgres;
mod record;
#[cfg(feature = "sqlx09-sqlite")]
mod sqlite;
mod walk;

use std::fmt::{self, Display, Write};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use outbox_runtime::Dialect;

pub(crate) use record::{Cells, Record};
pub(crate) use walk::Walk;

use crate::Error;
use crate::queue::{Receipt, Request};

/// A database with an outbox in it. Clones share their connections.
///
/// Make one with [`connect`](Self::connect), or from a sqlx pool with `From`. On PostgreSQL it takes up to seven
/// connections out of that pool for good, and the pool opens others in their place.
#[derive(Clone)]
pub struct Outbox(pub(crate) Arc<dyn Backend>);

impl Outbox {
    /// Connects to `postgres://…` or `sqlite:…`. A SQLite file must exist, unless the URL ends in `?mode=rwc`.
    ///
    /// A PostgreSQL URL and the `PG*` variables mean what they do to libpq. A setting that is not supported is an error.
    #[allow(clippy::unused_async, reason = "it awaits nothing in a build without a database")]
    pub async fn connect(url: &str) -> Result<Self, Error> {
        match url.split(':').next() {
            #[cfg(feature = "sqlx09-postgres")]
            Some("postgres" | "postgresql") => postgres::connect(url).await,
            #[cfg(feature = "sqlx09-sqlite")]
            Some("sqlite") => sqlite::connect(url).await,
            _ => Err(Error::setting(
                "the database URL",
                "names no database of this build: write `postgres://user:password@host/name` or `sqlite://path`",
            )),
        }
    }

    /// The kind of database.
    pub fn dialect(&self) -> Dialect {
        self.0.dialect()
    }

    /// Installs or upgrades the tables, as [`outbox_runtime::migrate`] does. Tables newer than this build are an error.
    pub async fn migrate(&self) -> Result<(), Error> {
        self.0.migrate().await?;
        self.check_version().await
    }

    pub(crate) async fn check_version(&self) -> Result<(), Error> {
        let mut found = 0;
        if !self.run(Job::Read, self.0.installed()).await?.is_empty() {
            found = self.one(Job::Read, "SELECT coalesce(max(version), 0) FROM outbox_migrations").await?.parse(0)?;
        }
        self.accept_version(found)
    }

    pub(crate) fn accept_version(&self, found: u32) -> Result<(), Error> {
        let known = self.dialect().migrations().last().map_or(0, outbox_runtime::Migration::version);
        match found.cmp(&known) {
            std::cmp::Ordering::Less => Err(Error::NotMigrated { found, needed: known }),
            std::cmp::Ordering::Equal => Ok(()),
            std::cmp::Ordering::Greater => Err(Error::Newer { found, known }),
        }
    }

    /// Fails with the statements that grant what a relay lacks.
    pub(crate) async fn check_privileges(&self) -> Result<(), Error> {
        let Some(sql) = self.0.missing_grants() else { return Ok(()) };
        let grants: Vec<_> = self.run(Job::Read, sql).await?.iter().map(|row| row.text(0).into_owned()).collect();
        if grants.is_empty() { Ok(()) } else { Err(Error::Privilege { fix: grants.join(" ") }) }
    }

    /// Gives the rows of all the script's statements.
    pub(crate) async fn run(&self, job: Job, sql: impl Into<String>) -> Result<Vec<Record>, Error> {
        let limit = job.timeout();
        let late = |_| Error::database(format_args!("no answer within {} seconds", limit.as_secs()));
        tokio::time::timeout(limit, self.0.run(job, sql.into())).await.map_err(late)?
    }

    pub(crate) async fn one(&self, job: Job, sql: impl Into<String>) -> Result<Record, Error> {
        self.run(job, sql).await?.pop().ok_or_else(|| Error::database("a query gave no row"))
    }
}

impl fmt::Debug for Outbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Outbox").field(&self.dialect()).finish()
    }
}

/// What a script does, which decides its lock, its plan and its patience.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Job {
    /// Reads a few rows by their keys.
    Read,
    /// Changes a few rows by their keys.
    Write,
    /// Reads along an index, perhaps for a long way.
    Walk,
    /// Reads whole tables.
    Survey,
    /// Changes any number of rows.
    Bulk,
}

impl Job {
    fn timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::Read | Self::Write => 10,
            Self::Survey => 120,
            Self::Walk | Self::Bulk => 600,
        })
    }
}

/// What differs between the databases. The methods from `text` on give SQL.
pub(crate) trait Backend: Send + Sync {
    fn dialect(&self) -> Dialect;
    fn run(&self, job: Job, sql: String) -> BoxFuture<'_, Result<Vec<Record>, Error>>;
    fn migrate(&self) -> BoxFuture<'_, Result<(), Error>>;
    #[cfg(feature = "cdc")]
    fn connector(&self) -> Option<&postgres::Connector> {
        None
    }

    /// An expression for any text without NUL.
    fn text(&self, value: &str) -> String;
    /// An expression for the present, as it is stored.
    fn now(&self) -> &'static str;
    /// An expression for a time in the future, as it is stored.
    fn after(&self, time: Duration) -> String;
    /// An expression that compares a stored time with one in RFC 3339.
    fn compare_time(&self, column: &str, operator: &str, time: &str) -> String;
    /// An expression for the seconds since a stored time.
    fn age(&self, column: &str) -> String;
    /// An expression that [`Record::time`] reads.
    fn time(&self, column: &str) -> String;

    /// An expression for whether commits wait for another server.
    fn has_synchronous_standby(&self) -> &'static str {
        "FALSE"
    }

    /// Gives a row if the history table exists.
    fn installed(&self) -> &'static str;
    /// Gives a `GRANT` for each privilege that a relay lacks.
    fn missing_grants(&self) -> Option<&'static str>;
    /// Makes the rest of the script wait for other relays' changes to their leases.
    fn lock_leases(&self) -> &'static str;
    /// A statement that locks what is parked and gives 1, or gives 0 at once; and a condition for the first.
    fn try_lock_parked(&self) -> (&'static str, &'static str);

    /// Gives the last position taken, and the epoch.
    fn glance(&self) -> &'static str;
    /// Gives the rows that `queue::read_page` describes.
    fn scan(&self, request: &Request) -> String;
    /// Gives a row if any event is neither delivered nor set aside.
    fn deliverable(&self) -> &'static str;
    /// Removes delivered events. It takes stamps whose events are gone too.
    fn delete(&self, receipts: &[Receipt]) -> String;
    /// A table expression with the `position` and `seq` of each event in the queue.
    fn queue(&self) -> &'static str;
    /// Takes those of these positions that are parked out of the queue.
    fn dequeue(&self, positions: &str) -> String;
    /// Moves the parked rows `w` that meet a condition back into the queue.
    fn requeue(&self, condition: &str) -> String;
    /// Gives a row if an event has no position; and the statement that gives such events one.
    fn unstamped(&self) -> Option<(String, String)>;
}

/// The items with commas between them.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for item in items {
        let _ = write!(text, "{item},");
    }
    text.pop();
    text
}

fn hex(value: &str) -> String {
    value.bytes().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// The columns that a writer gives, and that a copy of an event keeps.
pub(crate) const EVENT_COLUMNS: &str = "id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers";

/// Whether a rejected event holds back the event of table `o` at `position`.
pub(crate) fn is_held_back(o: &str, position: &str) -> String {
    format!(
        "EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.aggregatetype = {o}.aggregatetype \
         AND b.aggregateid = {o}.aggregateid AND b.position < {position})"
    )
}
