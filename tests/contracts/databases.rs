//! An empty database for each test.

use outbox_runtime::Dialect;
use outbox_testbed::Postgres;
use sqlx::postgres::{PgPool, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool};
use sqlx::{Database, Pool};

pub async fn postgres() -> (PgPool, ()) {
    (
        PgPoolOptions::new()
            .max_connections(20)
            .connect(&Postgres::shared().create_database())
            .await
            .unwrap(),
        (),
    )
}

pub async fn sqlite() -> (SqlitePool, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let options = SqliteConnectOptions::new()
        .filename(folder.path().join("test.db"))
        .create_if_missing(true);
    let options = options
        .journal_mode(SqliteJournalMode::Wal)
        .busy_timeout(std::time::Duration::from_secs(60));
    (SqlitePool::connect_with(options).await.unwrap(), folder)
}

#[allow(dead_code, reason = "the store's tests share this file")]
pub fn dialect<DB: Database>(_: &Pool<DB>) -> Dialect {
    if DB::NAME == "SQLite" {
        Dialect::Sqlite
    } else {
        Dialect::Postgres
    }
}

/// Defines each test once for each database. The pool is not migrated.
macro_rules! on_both {
    ($(async fn $name:ident($pool:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            #[tokio::test(flavor = "multi_thread")]
            async fn sqlite() {
                let ($pool, _files) = crate::databases::sqlite().await;
                $body
            }

            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL: run `cargo xtask test`"]
            async fn postgres() {
                let ($pool, ()) = crate::databases::postgres().await;
                $body
            }
        }
    )*};
}
pub(crate) use on_both;

macro_rules! sql {
    ($executor:expr, $($sql:tt)*) => {
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!($($sql)*))).execute($executor).await
    };
}
pub(crate) use sql;

macro_rules! count {
    ($executor:expr, $from:literal) => {
        sqlx::query_scalar::<_, i64>(concat!("SELECT count(*) FROM ", $from))
            .fetch_one($executor)
            .await
            .unwrap()
    };
}
pub(crate) use count;
