//! Running a script on PostgreSQL.

use outbox_runtime::__private::wrap;
use outbox_runtime::{DatabaseError, Dialect};
use sqlx::postgres::PgPool;

use super::client::{Connector, Link, Settings};
use crate::database::idle::Idle;
use crate::database::record::Record;
use crate::database::script::{Job, Runner, hex, sql};
use crate::error::Error;

/// The SQLSTATE of a write on a standby.
const READ_ONLY: &str = "25006";

pub(crate) struct Postgres {
    pub(super) connector: Connector,
    pool: Option<PgPool>,
    idle: Idle<Link>,
}

impl Postgres {
    pub fn new(pool: PgPool) -> Self {
        let connector = Connector::new(Settings::of_pool(&pool.connect_options()));
        Self {
            connector,
            pool: Some(pool),
            idle: Idle::default(),
        }
    }

    pub async fn connect(url: &str) -> Result<Self, Error> {
        let variable =
            |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let database = Self {
            connector: Connector::new(Settings::parse(url, variable)?),
            pool: None,
            idle: Idle::default(),
        };
        let first = database.open().await?;
        database.idle.keep(first);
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
        let mut connection = match self.idle.take() {
            Some(connection) => connection,
            None => self.open().await?,
        };
        let attempt = self.idle.attempt();
        let rows = connection.run(script).await.inspect_err(|error| {
            if error.database_error().and_then(DatabaseError::code) == Some(READ_ONLY) {
                self.connector.prefer_next_host();
            }
        })?;
        attempt.succeeded(connection);
        Ok(rows)
    }
}

impl Runner for Postgres {
    const DIALECT: Dialect = Dialect::Postgres;

    fn text(value: &str) -> String {
        format!("convert_from(decode('{}', 'hex'), 'UTF8')", hex(value))
    }

    fn time(column: &str) -> String {
        column.to_owned()
    }

    async fn run(&self, job: Job, script: &str) -> Result<Vec<Record>, Error> {
        let plan = match job {
            Job::Read | Job::Write | Job::Walk => sql!("plan_by_index"),
            Job::Survey | Job::Bulk => sql!("plan_by_table"),
        };
        job.in_time(self.send(sql!("begin", timeout = job.timeout().as_millis()) + plan + script))
            .await
    }
}
