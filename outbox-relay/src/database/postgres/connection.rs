//! Running a script on PostgreSQL.

use std::sync::{Mutex, MutexGuard, PoisonError};

use outbox_runtime::__private::wrap;
use outbox_runtime::DatabaseError;
use sqlx::postgres::PgPool;

use super::client::{Connector, Link, Settings};
use crate::database::record::Record;
use crate::database::script::{Job, Runner, hex, sql};
use crate::error::Error;

/// The SQLSTATE of a write on a standby.
const READ_ONLY: &str = "25006";

/// It keeps its own connections: a pool pings each one that comes back, and would wait for ever on one that has
/// gone silent. Here a script that times out drops its connection.
pub(crate) struct Postgres {
    pub(super) connector: Connector,
    pool: Option<PgPool>,
    idle: Mutex<Vec<Link>>,
}

impl Postgres {
    pub fn new(pool: PgPool) -> Self {
        let connector = Connector::new(Settings::of_pool(&pool.connect_options()));
        Self {
            connector,
            pool: Some(pool),
            idle: Mutex::default(),
        }
    }

    pub async fn connect(url: &str) -> Result<Self, Error> {
        let variable =
            |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let database = Self {
            connector: Connector::new(Settings::parse(url, variable)?),
            pool: None,
            idle: Mutex::default(),
        };
        let first = database.open().await?;
        database.idle().push(first);
        Ok(database)
    }

    pub(super) async fn open(&self) -> Result<Link, Error> {
        let Some(pool) = &self.pool else {
            return Box::pin(self.connector.connect(&[])).await.map(Link::Own);
        };
        let cause = match tokio::time::timeout(Job::Read.timeout(), pool.acquire()).await {
            Ok(Ok(connection)) => return Ok(Link::Pooled(connection.detach())),
            Ok(Err(error)) => wrap(error).to_string(),
            Err(_) => "no answer".to_owned(),
        };
        Err(self.connector.unreachable(cause))
    }

    /// Runs a script with the session's own settings.
    pub(super) async fn send(&self, script: String) -> Result<Vec<Record>, Error> {
        let idle = self.idle().pop();
        let mut connection = match idle {
            Some(connection) => connection,
            None => self.open().await?,
        };
        let mut guard = CloseIdleOnFailure(Some(self));
        let rows = connection.run(script).await.inspect_err(|error| {
            if error.database_error().and_then(DatabaseError::code) == Some(READ_ONLY) {
                self.connector.prefer_next_host();
            }
        })?;
        guard.0 = None;
        self.idle().push(connection);
        Ok(rows)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Link>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Runner for Postgres {
    async fn run(&self, job: Job, script: &str) -> Result<Vec<Record>, Error> {
        let plan = match job {
            Job::Read | Job::Write | Job::Walk => sql!("plan_by_index"),
            Job::Survey | Job::Bulk => sql!("plan_by_table"),
        };
        job.in_time(self.send(sql!("begin", timeout = job.timeout().as_millis()) + plan + script))
            .await
    }
}

/// An expression for any text without NUL.
pub(super) fn text(value: &str) -> String {
    format!("convert_from(decode('{}', 'hex'), 'UTF8')", hex(value))
}

/// When one connection fails or goes silent, the idle ones have most likely done so too.
struct CloseIdleOnFailure<'a>(Option<&'a Postgres>);

impl Drop for CloseIdleOnFailure<'_> {
    fn drop(&mut self) {
        if let Some(database) = self.0 {
            database.idle().clear();
        }
    }
}
