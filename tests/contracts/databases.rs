//! An empty database for each test.

use outbox_runtime::Dialect;
use outbox_testbed::{MySql, Postgres, Vendor};
use sqlx::mysql::{MySqlPool, MySqlPoolOptions};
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

pub async fn mysql(vendor: Vendor) -> MySqlPool {
    let url = MySql::shared(vendor).create_database();
    MySqlPoolOptions::new()
        .max_connections(20)
        .connect(&url)
        .await
        .unwrap()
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
    match DB::NAME {
        "SQLite" => Dialect::Sqlite,
        "MySQL" => Dialect::MySql,
        _ => Dialect::Postgres,
    }
}

/// Defines each test once for each of the databases in brackets. The pool is not migrated.
macro_rules! on {
    ($databases:tt $(async fn $name:ident($pool:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            crate::databases::on!(@each $databases $pool $body);
        }
    )*};
    (@each [$($database:ident)*] $pool:ident $body:block) => {
        $(crate::databases::on!(@one $database $pool $body);)*
    };
    (@one sqlite $pool:ident $body:block) => {
        #[tokio::test(flavor = "multi_thread")]
        async fn sqlite() {
            let ($pool, _files) = crate::databases::sqlite().await;
            $body
        }
    };
    (@one postgres $pool:ident $body:block) => {
        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs PostgreSQL: run `cargo xtask test`"]
        async fn postgres() {
            let ($pool, ()) = crate::databases::postgres().await;
            $body
        }
    };
    (@one mysql $pool:ident $body:block) => {
        async fn run($pool: sqlx::MySqlPool) $body

        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs MySQL: run `cargo xtask test`"]
        async fn mysql() {
            run(crate::databases::mysql(outbox_testbed::Vendor::MySql).await).await;
        }

        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs MariaDB: run `cargo xtask test`"]
        async fn mariadb() {
            run(crate::databases::mysql(outbox_testbed::Vendor::MariaDb).await).await;
        }
    };
}
pub(crate) use on;

/// On the databases that have the event store, and roll DDL back.
macro_rules! on_both {
    ($($tests:tt)*) => { crate::databases::on! { [sqlite postgres] $($tests)* } };
}
pub(crate) use on_both;

#[allow(unused_macros, reason = "the store's tests share this file")]
macro_rules! on_all {
    ($($tests:tt)*) => { crate::databases::on! { [sqlite postgres mysql] $($tests)* } };
}
#[allow(unused_imports, reason = "the store's tests share this file")]
pub(crate) use on_all;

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
