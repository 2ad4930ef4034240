//! Installing and upgrading the tables, beside older and newer releases.

use outbox_relay::Outbox;
use outbox_runtime::__private::{RequireError, require_migration, upgrade};
use outbox_runtime::{Connection, Dialect, MigrateError, Migration, OutboxEvent, migrate};
use sqlx::migrate::{MigrationType, Migrator};
use sqlx::{Acquire, ConnectOptions, SqlSafeStr};

use crate::databases::{count, dialect, on_all, postgres, sql, sqlite};
use crate::events::noted;

/// The tables as the first release has left them.
macro_rules! install_released {
    ($pool:expr) => {
        for migration in &dialect($pool).migrations()[..2] {
            sql!($pool, "BEGIN; {} COMMIT;", migration.sql()).unwrap();
        }
    };
}

/// The first release's `migrate` does nothing, and its relay runs, if the highest version in `outbox_migrations` is 2.
macro_rules! assert_up_to_date {
    ($pool:expr) => {
        let all: Vec<_> = dialect($pool)
            .migrations()
            .iter()
            .map(|one| i32::try_from(one.version()).unwrap())
            .collect();
        let mut histories = Vec::new();
        for table in ["outbox_migrations", "outbox_additive_migrations"] {
            let sql = sqlx::AssertSqlSafe(format!("SELECT version FROM {table} ORDER BY 1"));
            histories.push(
                sqlx::query_scalar::<_, i32>(sql)
                    .fetch_all($pool)
                    .await
                    .unwrap(),
            );
        }
        assert_eq!(histories, [&[1, 2], &all[2..]]);
    };
}

fn their_migrations(count: i64) -> Migrator {
    let migration = |n| {
        let sql =
            sqlx::AssertSqlSafe(format!("CREATE TABLE theirs_{n} (id integer)")).into_sql_str();
        sqlx::migrate::Migration::new(n, "theirs".into(), MigrationType::Simple, sql, false)
    };
    Migrator::with_migrations((1..=count).map(migration).collect())
}

/// Asserts that `migrate` succeeds, and leaves the additive migrations for later.
async fn assert_postpones(connection: &mut impl Connection) {
    migrate(&mut *connection).await.unwrap();
    let left = upgrade(connection.driver()).await.unwrap();
    assert_eq!(left.first().map(Migration::version), Some(3));
    let error = require_migration(connection.driver(), 3).await.unwrap_err();
    assert!(
        matches!(error, RequireError::Missing { version: 3 })
            && error.to_string().contains("`outbox migrate`")
    );
}

#[test]
fn every_file_is_a_migration_and_they_are_in_order() {
    for (dialect, folder) in [
        (Dialect::Postgres, "postgres"),
        (Dialect::Sqlite, "sqlite"),
        (Dialect::MySql, "mysql"),
    ] {
        let files = std::fs::read_dir(format!("../outbox-runtime/migrations/{folder}")).unwrap();
        assert_eq!(files.count(), dialect.migrations().len());
        for (migration, version) in dialect.migrations().iter().zip(1..) {
            assert!(
                migration.version() == version
                    && migration.file_name().starts_with(&format!("{version:04}_"))
            );
        }
    }
}

on_all! {
    async fn our_migrations_run_between_theirs(pool) {
        their_migrations(1).run(&pool).await.unwrap();
        migrate(&pool).await.unwrap();
        their_migrations(2).run(&pool).await.unwrap();
        assert_eq!((count!(&pool, "theirs_2"), count!(&pool, "outbox")), (0, 0));
    }

    async fn their_migrations_run_between_ours(pool) {
        migrate(&pool).await.unwrap();
        their_migrations(1).run(&pool).await.unwrap();
        migrate(&mut pool.acquire().await.unwrap()).await.unwrap();
        assert_eq!((count!(&pool, "theirs_1"), count!(&pool, "outbox")), (0, 0));
    }

    async fn many_processes_can_migrate_at_once(pool) {
        let tasks: Vec<_> = (0..6).map(|_| pool.clone()).map(|pool| tokio::spawn(async move { migrate(&pool).await })).collect();
        for task in tasks {
            task.await.unwrap().unwrap();
        }
        assert_up_to_date!(&pool);
    }

    async fn printed_migrations_count_as_applied_and_newer_tables_are_left_alone(pool) {
        for migration in dialect(&pool).migrations() {
            sql!(&pool, "BEGIN; {} COMMIT;", migration.sql()).unwrap();
        }
        assert_up_to_date!(&pool);
        migrate(&pool).await.unwrap();
        sql!(&pool, "INSERT INTO outbox_migrations (version) VALUES (999)").unwrap();
        migrate(&pool).await.unwrap();
        assert_eq!(count!(&pool, "outbox"), 0);
    }

    async fn someone_elses_outbox_table_is_not_touched(pool) {
        sql!(&pool, "CREATE TABLE outbox (mine text); INSERT INTO outbox VALUES ('x')").unwrap();
        assert!(matches!(migrate(&pool).await, Err(MigrateError::ForeignTable)));
        assert_eq!(count!(&pool, "outbox WHERE mine = 'x'"), 1);
    }

    async fn released_tables_get_the_additive_migrations(pool) {
        install_released!(&pool);
        let mut tx = pool.begin().await.unwrap();
        assert!(matches!(require_migration(tx.driver(), 3).await, Err(RequireError::Missing { version: 3 })));
        noted("k", "").enqueue(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
        let mut connection = pool.acquire().await.unwrap();
        assert!(upgrade(connection.driver()).await.unwrap().is_empty());
        require_migration(connection.driver(), 3).await.unwrap();
        assert_up_to_date!(&pool);
        assert_eq!(count!(&pool, "outbox"), 1);
    }

    async fn many_processes_can_upgrade_at_once(pool) {
        install_released!(&pool);
        let tasks = [(); 6].map(|()| pool.clone()).map(|pool| tokio::spawn(async move { migrate(&pool).await }));
        for task in tasks {
            task.await.unwrap().unwrap();
        }
        assert_up_to_date!(&pool);
    }

    async fn a_later_releases_additive_migration_stops_nothing(pool) {
        migrate(&pool).await.unwrap();
        sql!(&pool, "CREATE TABLE outbox_later (id integer); INSERT INTO outbox_additive_migrations (version) VALUES (99)").unwrap();
        migrate(&pool).await.unwrap();
        Outbox::from(pool.clone()).migrate().await.unwrap();
        let mut tx = pool.begin().await.unwrap();
        require_migration(tx.driver(), 99).await.unwrap();
        assert!(matches!(require_migration(tx.driver(), 98).await, Err(RequireError::Missing { version: 98 })));
        noted("k", "").enqueue(&mut tx).await.unwrap();
    }
}

#[tokio::test]
async fn a_read_only_sqlite_file_is_left_for_later() {
    let (pool, _files) = sqlite().await;
    install_released!(&pool);
    assert_postpones(
        &mut (*pool.connect_options())
            .clone()
            .read_only(true)
            .connect()
            .await
            .unwrap(),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn only_the_owner_adds_tables_and_nobody_else_fails() {
    let (pool, ()) = postgres().await;
    let mut connection = pool.acquire().await.unwrap().detach();
    sql!(
        &pool,
        "CREATE ROLE keeper; CREATE ROLE guest; CREATE ROLE builder; GRANT CREATE ON SCHEMA public TO keeper, builder"
    )
    .unwrap();
    sql!(&mut connection, "SET ROLE guest").unwrap();
    assert!(matches!(
        migrate(&mut connection).await,
        Err(MigrateError::Database(_))
    ));
    sql!(&mut connection, "SET ROLE keeper").unwrap();
    for migration in &Dialect::Postgres.migrations()[..2] {
        sql!(&mut connection, "{}", migration.sql()).unwrap();
    }
    for state in [
        "SET ROLE guest",
        "SET ROLE builder",
        "SET ROLE keeper; SET default_transaction_read_only = on",
        "RESET ROLE; REVOKE CREATE ON SCHEMA public FROM keeper; SET ROLE keeper",
    ] {
        sql!(&mut connection, "RESET default_transaction_read_only").unwrap();
        sql!(&mut connection, "{state}").unwrap();
        assert_postpones(&mut connection).await;
        let mut tx = connection.begin().await.unwrap();
        assert_postpones(&mut tx).await;
        tx.commit().await.unwrap();
    }

    // A role that is not the owner does not even wait for a migration that is running.
    let mut running = pool.begin().await.unwrap();
    sql!(
        &mut *running,
        "SELECT pg_advisory_xact_lock(122550254464888)"
    )
    .unwrap();
    let mut tx = connection.begin().await.unwrap();
    sql!(
        &mut *tx,
        "SET LOCAL ROLE builder; SET LOCAL lock_timeout = '1s'"
    )
    .unwrap();
    assert_postpones(&mut tx).await;
    tx.rollback().await.unwrap();
    running.rollback().await.unwrap();

    // The relay migrates on a connection of its own, without a driver.
    let url = pool.connect_options().to_url_lossy();
    for role in ["guest", "builder", "keeper"] {
        Outbox::connect(&format!("{url}&options=-c%20role%3D{role}"))
            .await
            .unwrap()
            .migrate()
            .await
            .unwrap();
    }
    assert_postpones(&mut connection).await;

    // A superuser's run must not lock the owner out of the next migration.
    Outbox::connect(url.as_str())
        .await
        .unwrap()
        .migrate()
        .await
        .unwrap();
    assert_up_to_date!(&pool);
    sql!(
        &mut connection,
        "INSERT INTO outbox_additive_migrations (version) VALUES (99); SET ROLE guest"
    )
    .unwrap();
    require_migration(connection.driver(), 3).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn each_schema_has_its_own_additive_history() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let mut connection = pool.acquire().await.unwrap().detach();
    let [first, second, third, ..] = Dialect::Postgres.migrations() else {
        panic!("a migration is missing")
    };
    sql!(
        &mut connection,
        "CREATE SCHEMA app; CREATE SCHEMA old; SET search_path = old; {} {}",
        first.sql(),
        second.sql()
    )
    .unwrap();
    sql!(&mut connection, "SET search_path = app, old, public").unwrap();
    assert!(matches!(
        require_migration(connection.driver(), 3).await,
        Err(RequireError::Missing { .. })
    ));
    sql!(&mut connection, "{}", third.sql()).unwrap();
    require_migration(connection.driver(), 3).await.unwrap();
    assert_eq!(
        (
            count!(&pool, "old.outbox_additive_migrations"),
            count!(&pool, "pg_tables WHERE schemaname = 'app'")
        ),
        (1, 0)
    );
}
