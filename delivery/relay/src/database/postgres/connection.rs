//! Running a script on PostgreSQL.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::__private::wrap;
use outbox_runtime::{DatabaseError, Dialect};
use sqlx::postgres::PgPool;

use super::link::Link;
use crate::database::connections::{Connections, Health, opened};
use crate::database::schema::TableName;
use crate::database::script::{Job, Runner, fill, identifier};
use crate::database::sql;
use crate::database::tenants::Tenant;
use crate::database::watch::{Watch, times};
use crate::error::Error;
use crate::postgres_client::{Connector, Settings};
use crate::record::Record;

/// The SQLSTATE of a write on a standby.
const READ_ONLY: &str = "25006";
/// The SQLSTATEs of a missing table or privilege, of a lock that is not free and of a wrong value. They leave the
/// connection well.
const ABOUT_A_TABLE: [&str; 3] = ["42", "55P03", "22"];
/// The SQLSTATE of a missing privilege, and of a query that row-level security would filter.
pub(super) const REFUSED: &str = "42501";

pub(crate) struct Postgres {
    pub(super) server: Arc<Server>,
    pub(super) table: TableName,
    tenant: Option<Tenant>,
    /// Whether row-level security applies to this role, so that each script must look at the policies.
    has_policies: AtomicBool,
    /// Whether the last scan saw a parked event that holds back its key.
    pub(super) has_parked_keys: AtomicBool,
}

/// What the outboxes of one database share.
pub(super) struct Server {
    pub connector: Connector,
    pool: Option<PgPool>,
    connections: Connections<Link>,
}

impl Postgres {
    pub fn new(pool: PgPool) -> Self {
        Self::on(Settings::of_pool(&pool.connect_options()), Some(pool))
    }

    pub async fn connect(url: &str) -> Result<Self, Error> {
        let variable =
            |name: &str| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let database = Self::on(Settings::parse(url, variable)?, None);
        database.server.connections.keep(database.open().await?);
        Ok(database)
    }

    fn on(settings: Settings, pool: Option<PgPool>) -> Self {
        Self {
            server: Arc::new(Server {
                connector: Connector::new(settings),
                pool,
                connections: Connections::new(),
            }),
            table: TableName::default(),
            tenant: None,
            has_policies: AtomicBool::default(),
            has_parked_keys: AtomicBool::default(),
        }
    }

    pub(super) fn tenant(&self, schema: &str) -> Self {
        Self {
            server: Arc::clone(&self.server),
            table: TableName::default(),
            tenant: Some(self.server.connections.tenant(schema)),
            has_policies: AtomicBool::default(),
            has_parked_keys: AtomicBool::default(),
        }
    }

    /// What a transaction must begin with, to work on a tenant's schema.
    pub(super) fn entry(&self) -> Option<String> {
        let schema = identifier(&self.tenant.as_ref()?.name, '"');
        Some(fill!(sql::postgres::ENTER_SCHEMA, schema))
    }

    pub(super) async fn open(&self) -> Result<Link, Error> {
        let Server {
            connector, pool, ..
        } = &*self.server;
        let Some(pool) = pool else {
            return Box::pin(connector.connect(&[])).await.map(Link::Own);
        };
        let acquired = opened(async { pool.acquire().await.map_err(wrap) }).await;
        Ok(Link::Pooled(
            acquired
                .map_err(|cause| connector.unreachable(cause))?
                .detach(),
        ))
    }

    /// Runs a script with the session's own settings.
    pub(super) async fn send(&self, script: String) -> Result<Vec<Record>, Error> {
        let script = match self.entry() {
            Some(entry) => entry + sql::postgres::BE_IMPATIENT + &script,
            None => script,
        };
        let run = |mut connection: Link| async {
            let rows = connection.run(script).await;
            let failure = rows.as_ref().err().map(Error::database_error);
            let health = match failure.map(|error| error.and_then(DatabaseError::code)) {
                None => Health::Sound(connection),
                Some(Some(code)) if ABOUT_A_TABLE.iter().any(|class| code.starts_with(class)) => {
                    Health::Sound(connection)
                }
                Some(code) => {
                    if code == Some(READ_ONLY) {
                        self.server.connector.prefer_next_host();
                    }
                    Health::Lost
                }
            };
            (rows, health)
        };
        self.server
            .connections
            .lend(self.tenant.as_ref(), Box::pin(self.open()), run)
            .await
    }

    /// As [`Runner::run`], but text that cannot be given as UTF-8 is an error.
    pub(super) async fn run_strictly(&self, job: Job, script: &str) -> Result<Vec<Record>, Error> {
        let outcome = self.attempt(job, script).await;
        if outcome
            .as_ref()
            .is_err_and(|error| error.code() == Some(REFUSED))
            && self.check_policies().await?
        {
            return self.attempt(job, script).await;
        }
        outcome
    }

    /// Fails if row-level security may hide a row from this role. Says whether it applies at all.
    pub(super) async fn check_policies(&self) -> Result<bool, Error> {
        let tables = Job::Read.in_time(self.send(row_security())).await?;
        self.has_policies
            .store(!tables.is_empty(), Ordering::Relaxed);
        let fixes: Vec<_> = tables
            .iter()
            .filter_map(|table| table.optional(1))
            .collect();
        if fixes.is_empty() {
            return Ok(!tables.is_empty());
        }
        let problem = format!(
            "may hide events from this role; as the owner, run: {}",
            fixes.join(" ")
        );
        Err(Error::setting("row-level security", problem))
    }

    async fn attempt(&self, job: Job, script: &str) -> Result<Vec<Record>, Error> {
        let mut whole = fill!(sql::postgres::BEGIN, timeout = job.timeout().as_millis());
        if self.has_policies.load(Ordering::Relaxed) {
            whole += &fill!(sql::postgres::TRUST_POLICIES, tables = row_security());
        }
        whole += match job {
            Job::Read | Job::Write | Job::Walk => sql::postgres::PLAN_BY_INDEX,
            Job::Survey | Job::Bulk => sql::postgres::PLAN_BY_TABLE,
        };
        job.in_time(self.send(whole + &self.table.spell(script)))
            .await
    }
}

/// Whether stored text is not valid in UTF-8, or has no equivalent there.
pub(super) fn is_about_encoding(error: &Error) -> bool {
    matches!(error.code(), Some("22021" | "22P05"))
}

fn row_security() -> String {
    fill!(
        sql::postgres::ROW_SECURITY,
        applies = sql::postgres::POLICY_APPLIES
    )
}

impl Runner for Postgres {
    const DIALECT: Dialect = Dialect::Postgres;

    fn text(value: &str) -> String {
        // `convert_from` gives the collation "C", which a comparison would take over from the column: it could use no
        // index, and would disagree with `ORDER BY`. A `cstring` has no collation.
        format!(
            "textin(textout(convert_from(decode('{}', 'hex'), 'UTF8')))",
            hex::encode(value)
        )
    }

    fn time(column: &str) -> String {
        column.to_owned()
    }

    async fn run(&self, job: Job, script: &str) -> Result<Vec<Record>, Error> {
        match self.run_strictly(job, script).await {
            // An operator must be able to see an event that cannot be sent.
            Err(error) if is_about_encoding(&error) => {
                self.run_strictly(job, &[sql::postgres::UNCONVERTED, script].concat())
                    .await
            }
            outcome => outcome,
        }
    }
}

#[async_trait]
impl Watch for Postgres {
    fn question(&self) -> String {
        self.entry().unwrap_or_default() + &self.table.spell(sql::postgres::UNTIL_WORK)
    }

    async fn ask(&self, questions: &str) -> Result<Vec<Option<Duration>>, Error> {
        // The questions have their own tables' names, and a failure must not count against this tenant.
        let blank = self.tenant(self.tenant.as_ref().map_or("public", |tenant| &tenant.name));
        times(&blank.attempt(Job::Read, questions).await?)
    }
}
