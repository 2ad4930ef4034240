//! Running a script on MySQL.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::TryStreamExt;
use outbox_runtime::__private::wrap;
use outbox_runtime::Dialect;
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlDatabaseError, MySqlPool, MySqlRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Row};

use super::authority::Authority;
use super::url;
use crate::database::connections::{Connections, Health, opened};
use crate::database::schema::TableName;
use crate::database::script::{Job, Runner, fill, identifier};
use crate::database::sql;
use crate::database::tenants::Tenant;
use crate::database::watch::{Watch, times};
use crate::error::Error;
use crate::record::{Cells, Record};

/// The errors for a missing database, table or privilege, and for a lock that is not free.
const ABOUT_A_TABLE: [u16; 5] = [1044, 1049, 1142, 1146, 1205];

pub(crate) struct MySql {
    server: Arc<Server>,
    pub(super) table: TableName,
    tenant: Option<Tenant>,
}

/// What the outboxes of one server share.
///
/// A connection that it takes from a pool never goes back, so the pool's users meet neither its settings nor a
/// transaction that a failed script has left open.
struct Server {
    options: MySqlConnectOptions,
    authority: Option<Authority>,
    pool: Option<MySqlPool>,
    connections: Connections<MySqlConnection>,
}

/// Why a script has failed.
pub(super) struct Refusal {
    /// The server's number for the error, which says more than the SQLSTATE.
    pub number: Option<u16>,
    pub error: Error,
}

impl MySql {
    pub fn new(pool: MySqlPool) -> Self {
        Self::on((*pool.connect_options()).clone(), None, Some(pool))
    }

    pub async fn connect(url: &str) -> Result<Self, Error> {
        let (options, authority) = url::parse(url)?;
        let database = Self::on(options, authority, None);
        database.server.connections.keep(database.open().await?);
        Ok(database)
    }

    fn on(
        options: MySqlConnectOptions,
        authority: Option<Authority>,
        pool: Option<MySqlPool>,
    ) -> Self {
        Self {
            server: Arc::new(Server {
                options,
                authority,
                pool,
                connections: Connections::new(),
            }),
            table: TableName::default(),
            tenant: None,
        }
    }

    pub(super) fn tenant(&self, schema: &str) -> Self {
        Self {
            server: Arc::clone(&self.server),
            table: TableName::default(),
            tenant: Some(self.server.connections.tenant(schema)),
        }
    }

    /// A connection of the caller's own.
    pub(super) async fn open_in_schema(&self) -> Result<MySqlConnection, Error> {
        let mut connection = self.open().await?;
        let entered = fetch(&mut connection, self.entry() + "DO 0").await;
        entered
            .map(|_| connection)
            .map_err(|error| Error::driver(wrap(error)))
    }

    /// The last script on a connection may have been another tenant's.
    fn entry(&self) -> String {
        let tenant = self.tenant.as_ref().map(|tenant| tenant.name.as_str());
        let schema = tenant.or(self.server.options.get_database());
        schema.map_or_else(String::new, |schema| {
            format!("USE {};", identifier(schema, '`'))
        })
    }

    async fn open(&self) -> Result<MySqlConnection, Error> {
        let Server {
            options,
            authority,
            pool,
            ..
        } = &*self.server;
        let open = Box::pin(async {
            let mut connection = match (pool, authority) {
                (Some(pool), _) => pool.acquire().await?.detach(),
                (None, Some(authority)) => authority.connect(options).await?,
                (None, None) => options.connect().await?,
            };
            fetch(&mut connection, sql::mysql::SESSION.to_owned())
                .await
                .map(|_| connection)
        });
        let cause = match opened(async { open.await.map_err(wrap) }).await {
            Ok(connection) => return Ok(connection),
            Err(cause) => cause,
        };
        let database = match options.get_socket() {
            Some(socket) => format!("MySQL at {}", socket.display()),
            None => format!("MySQL at {}:{}", options.get_host(), options.get_port()),
        };
        Err(Error::Connect { database, cause })
    }

    /// As [`Runner::run`], for a caller that expects some errors.
    pub(super) async fn attempt(&self, job: Job, script: &str) -> Result<Vec<Record>, Refusal> {
        let begin = match job {
            Job::Read | Job::Walk | Job::Survey => sql::mysql::BEGIN_READING,
            Job::Write | Job::Bulk => sql::mysql::BEGIN_WRITING,
        };
        let seconds = job.timeout().as_secs();
        // Other tenants wait for the connection.
        let patience = if self.tenant.is_some() { 1 } else { seconds };
        let script = [
            &self.entry(),
            &fill!(sql::mysql::LIMITS, seconds, patience),
            begin,
            // An empty statement is an error.
            self.table.spell(script).trim_end().trim_end_matches(';'),
            sql::mysql::COMMIT,
        ]
        .concat();
        let mut number = None;
        let run = self.server.connections.lend(
            self.tenant.as_ref(),
            self.open(),
            |mut connection| async {
                let rows = fetch(&mut connection, script).await;
                number = rows.as_ref().err().and_then(error_number);
                let health = match number {
                    _ if rows.is_ok() => Health::Sound(connection),
                    Some(number) if ABOUT_A_TABLE.contains(&number) => Health::Spoilt,
                    _ => Health::Lost,
                };
                (rows.map_err(|error| Error::driver(wrap(error))), health)
            },
        );
        job.in_time(run)
            .await
            .map_err(|error| Refusal { number, error })
    }
}

impl Runner for MySql {
    const DIALECT: Dialect = Dialect::MySql;
    const HAS_STORE: bool = false;

    /// It compares as bytes, even with a column whose collation ignores trailing spaces.
    fn text(value: &str) -> String {
        format!("CAST(x'{}' AS binary)", hex::encode(value))
    }

    fn time(column: &str) -> String {
        fill!(sql::mysql::TIME, column)
    }

    async fn run(&self, job: Job, script: &str) -> Result<Vec<Record>, Error> {
        self.attempt(job, script)
            .await
            .map_err(|refusal| refusal.error)
    }
}

impl Cells for MySqlRow {
    fn cell(&self, column: usize) -> Option<&[u8]> {
        self.try_get_unchecked::<Option<&[u8]>, _>(column).ok()?
    }
}

fn error_number(error: &sqlx::Error) -> Option<u16> {
    let error = error.as_database_error()?.try_downcast_ref();
    error.map(MySqlDatabaseError::number)
}

async fn fetch(connection: &mut MySqlConnection, script: String) -> sqlx::Result<Vec<Record>> {
    let rows = sqlx::raw_sql(AssertSqlSafe(script)).fetch(connection);
    rows.map_ok(|row| Record(Box::new(row))).try_collect().await
}

#[async_trait]
impl Watch for MySql {
    fn question(&self) -> String {
        self.entry() + &self.table.spell(sql::mysql::UNTIL_WORK)
    }

    async fn ask(&self, questions: &str) -> Result<Vec<Option<Duration>>, Error> {
        // The questions have their own tables' names, and a failure must not count against this tenant.
        let blank = self.tenant(self.tenant.as_ref().map_or("", |tenant| &tenant.name));
        times(&blank.run(Job::Read, questions).await?)
    }
}
