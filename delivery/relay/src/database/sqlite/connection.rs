//! Running a script on SQLite.

use std::sync::Arc;

use futures_util::TryStreamExt;
use outbox_runtime::__private::wrap;
use outbox_runtime::Dialect;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool, SqliteRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Row};

use super::tenants::{File, Folder};
use crate::database::schema::TableName;
use crate::database::script::{Job, Runner, fill};
use crate::database::sql;
use crate::database::tenants::Tenant;
use crate::error::Error;
use crate::record::{Cells, Record};

pub(crate) struct Sqlite {
    pub(super) pool: SqlitePool,
    pub(super) table: TableName,
    pub(super) shared: Folder,
    /// Only a tenant has it.
    pub(super) file: Option<Arc<File>>,
}

impl Sqlite {
    pub fn new(pool: SqlitePool) -> Self {
        Self {
            pool,
            table: TableName::default(),
            shared: Folder::default(),
            file: None,
        }
    }

    pub async fn connect(url: &str) -> Result<Self, Error> {
        let options: SqliteConnectOptions = url.parse().map_err(|error| {
            Error::setting("the database URL", format!("cannot be parsed: {error}"))
        })?;
        let database = format!("the SQLite file {}", options.get_filename().display());
        let pool = SqlitePool::connect_with(options.disable_statement_logging()).await;
        pool.map(Self::new).map_err(|error| Error::Connect {
            database,
            cause: error.to_string(),
        })
    }

    pub(super) async fn run_now(&self, job: Job, script: &str) -> Result<Vec<Record>, Error> {
        let run = async {
            let begin = if matches!(job, Job::Write | Job::Bulk) {
                "BEGIN IMMEDIATE"
            } else {
                "BEGIN"
            };
            let mut tx = self.pool.begin_with(begin).await?;
            let rows =
                sqlx::raw_sql(AssertSqlSafe(self.table.spell(script).into_owned())).fetch(&mut *tx);
            let rows = rows
                .map_ok(|row| Record(Box::new(row)))
                .try_collect()
                .await?;
            tx.commit().await.map(|()| rows)
        };
        job.in_time(async { run.await.map_err(|error| Error::driver(wrap(error))) })
            .await
    }
}

impl Runner for Sqlite {
    const DIALECT: Dialect = Dialect::Sqlite;

    fn text(value: &str) -> String {
        format!("CAST(x'{}' AS text)", hex::encode(value))
    }

    fn time(column: &str) -> String {
        fill!(sql::sqlite::TIME, column)
    }

    async fn run(&self, job: Job, script: &str) -> Result<Vec<Record>, Error> {
        let placeless = self.file.as_ref().filter(|file| !file.claim_place());
        Tenant::in_turn(
            placeless.map(|file| &file.tenant),
            self.run_now(job, script),
        )
        .await
    }
}

impl Cells for SqliteRow {
    fn cell(&self, column: usize) -> Option<&[u8]> {
        self.try_get_unchecked::<Option<&[u8]>, _>(column).ok()?
    }
}
