//! Running a script on MySQL.

use futures_util::TryStreamExt;
use outbox_runtime::__private::wrap;
use outbox_runtime::Dialect;
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlDatabaseError, MySqlPool, MySqlRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Row};

use super::url;
use crate::database::idle::Idle;
use crate::database::record::{Cells, Record};
use crate::database::script::{Job, Runner, hex, sql};
use crate::error::Error;

/// A connection that it takes from a pool never goes back, so the pool's users meet neither its settings nor a
/// transaction that a failed script has left open.
pub(crate) struct MySql {
    options: MySqlConnectOptions,
    pool: Option<MySqlPool>,
    idle: Idle<MySqlConnection>,
}

/// A script that the server has refused.
pub(super) struct Refusal {
    /// The server's number for the error, which says more than the SQLSTATE.
    pub number: Option<u16>,
    pub error: Error,
}

impl MySql {
    pub fn new(pool: MySqlPool) -> Self {
        Self {
            options: (*pool.connect_options()).clone(),
            pool: Some(pool),
            idle: Idle::default(),
        }
    }

    pub async fn connect(url: &str) -> Result<Self, Error> {
        let database = Self {
            options: url::parse(url)?,
            pool: None,
            idle: Idle::default(),
        };
        database.idle.keep(database.open().await?);
        Ok(database)
    }

    pub(super) async fn open(&self) -> Result<MySqlConnection, Error> {
        let open = Box::pin(async {
            let mut connection = match &self.pool {
                Some(pool) => pool.acquire().await?.detach(),
                None => self.options.connect().await?,
            };
            fetch(&mut connection, sql!("session").to_owned())
                .await
                .map(|_| connection)
        });
        let cause = match tokio::time::timeout(Job::Read.timeout(), open).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => wrap(error).to_string(),
            Err(_) => "no answer".to_owned(),
        };
        let database = match self.options.get_socket() {
            Some(socket) => format!("MySQL at {}", socket.display()),
            None => format!(
                "MySQL at {}:{}",
                self.options.get_host(),
                self.options.get_port()
            ),
        };
        Err(Error::Connect { database, cause })
    }

    /// As [`Runner::run`], for a caller that expects some errors.
    pub(super) async fn attempt(
        &self,
        job: Job,
        script: &str,
    ) -> Result<Result<Vec<Record>, Refusal>, Error> {
        let begin = match job {
            Job::Read | Job::Walk | Job::Survey => sql!("begin_reading"),
            Job::Write | Job::Bulk => sql!("begin_writing"),
        };
        // An empty statement is an error.
        let script = [
            &sql!("limits", seconds = job.timeout().as_secs()),
            begin,
            script.trim_end().trim_end_matches(';'),
            sql!("commit"),
        ]
        .concat();
        job.in_time(async {
            let mut connection = match self.idle.take() {
                Some(connection) => connection,
                None => self.open().await?,
            };
            let attempt = self.idle.attempt();
            let rows = fetch(&mut connection, script).await;
            if rows.is_ok() {
                attempt.succeeded(connection);
            }
            Ok(rows.map_err(Refusal::from))
        })
        .await
    }
}

impl Runner for MySql {
    const DIALECT: Dialect = Dialect::MySql;
    const HAS_STORE: bool = false;

    /// It compares as bytes, even with a column whose collation ignores trailing spaces.
    fn text(value: &str) -> String {
        format!("CAST(x'{}' AS binary)", hex(value))
    }

    fn time(column: &str) -> String {
        sql!("time", column)
    }

    async fn run(&self, job: Job, script: &str) -> Result<Vec<Record>, Error> {
        self.attempt(job, script)
            .await?
            .map_err(|refusal| refusal.error)
    }
}

impl From<sqlx::Error> for Refusal {
    fn from(error: sqlx::Error) -> Self {
        let number = error
            .as_database_error()
            .and_then(|error| error.try_downcast_ref())
            .map(MySqlDatabaseError::number);
        Self {
            number,
            error: Error::driver(wrap(error)),
        }
    }
}

impl Cells for MySqlRow {
    fn cell(&self, column: usize) -> Option<&[u8]> {
        self.try_get_unchecked::<Option<&[u8]>, _>(column).ok()?
    }
}

async fn fetch(connection: &mut MySqlConnection, script: String) -> sqlx::Result<Vec<Record>> {
    let rows = sqlx::raw_sql(AssertSqlSafe(script)).fetch(connection);
    rows.map_ok(|row| Record(Box::new(row))).try_collect().await
}
