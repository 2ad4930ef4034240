//! Writing outside a transaction, and what the blocking drivers bring with them.

use diesel::Connection;
use diesel_async::AsyncConnection;
use diesel_async::sync_connection_wrapper::SyncConnectionWrapper;
use outbox_driver_tests::{Database, Kind, block_on, inbox};
use outbox_runtime::{
    DatabaseError, Dialect, EnqueueError, EventId, Executor, OutboxEvent, migrate_blocking,
    migrate_in,
};
use outbox_testbed::{cargo, run};

use crate::conformance::{Outbox, new_id, order};

/// Not trybuild, which would build every driver a second time.
#[test]
fn a_pool_or_a_bare_connection_does_not_compile() {
    let mut build = cargo();
    build.current_dir(env!("CARGO_MANIFEST_DIR"));
    build.args([
        "rustc",
        "--example=misuse",
        "--message-format=short",
        "--",
        "--cfg=misuse",
    ]);
    let errors = String::from_utf8(build.output().unwrap().stderr).unwrap();
    let mistakes: Vec<_> = (1..)
        .zip(include_str!("../misuse.rs").lines())
        .filter_map(|(number, line)| Some((number, line.split_once("; // ")?.1)))
        .collect();
    assert!(!mistakes.is_empty());
    for (number, message) in mistakes {
        let place = format!("misuse.rs:{number}:");
        let mut lines = errors.lines();
        assert!(
            lines.any(|line| line.starts_with(&place)
                && line.contains("error[E0277]")
                && line.contains(message)),
            "line {number} lacks the error `{message}`:\n{errors}"
        );
    }
}

#[test]
fn diesel_is_refused_outside_a_transaction() {
    let database = Database::create(Kind::Sqlite);
    let connection = &mut diesel::SqliteConnection::establish(&database.url).unwrap();
    migrate_blocking(&mut *connection).unwrap();
    let enqueued = order("a").enqueue_blocking(&mut *connection);
    let claimed = inbox().claim_blocking(connection, new_id());
    assert_refused(&database, enqueued, claimed);
}

#[test]
fn diesel_async_is_refused_outside_a_transaction() {
    let database = Database::create(Kind::Sqlite);
    let (enqueued, claimed) = block_on(async {
        let connecting =
            SyncConnectionWrapper::<diesel::SqliteConnection>::establish(&database.url);
        let connection = &mut connecting.await.unwrap();
        migrate_in(&mut *connection).await.unwrap();
        let enqueued = order("a").enqueue_in(&mut *connection).await;
        (enqueued, inbox().claim_in(connection, new_id()).await)
    });
    assert_refused(&database, enqueued, claimed);
}

#[test]
fn rusqlite_is_refused_once_sqlite_has_rolled_back() {
    let database = Database::create(Kind::Sqlite);
    let mut connection = open(&database);
    migrate_blocking(&connection).unwrap();
    let tx = connection.transaction().unwrap();
    tx.execute_batch("INSERT OR ROLLBACK INTO outbox_migrations (version) VALUES (1)")
        .unwrap_err();
    assert_refused(
        &database,
        order("a").enqueue_blocking(&tx),
        inbox().claim_blocking(&tx, new_id()),
    );
}

fn assert_refused(
    database: &Database,
    enqueued: Result<EventId, EnqueueError>,
    claimed: Result<bool, DatabaseError>,
) {
    assert!(
        matches!(enqueued, Err(EnqueueError::NoTransaction)),
        "{enqueued:?}"
    );
    assert!(
        claimed
            .unwrap_err()
            .to_string()
            .contains("no open transaction")
    );
    block_on(async {
        assert_eq!(
            Outbox::open(Kind::Sqlite, &database.url)
                .await
                .new_events()
                .await,
            []
        );
    });
    let claims =
        open(database).query_row("SELECT count(*) FROM outbox_inbox", [], |row| row.get(0));
    assert_eq!(claims, Ok(0));
}

fn open(database: &Database) -> rusqlite::Connection {
    rusqlite::Connection::open(database.url.trim_start_matches("sqlite://")).unwrap()
}

#[test]
fn a_blocking_call_takes_an_executor_only_if_it_never_waits() {
    struct Mine {
        waits: bool,
    }
    impl Executor for Mine {
        fn dialect(&self) -> Dialect {
            Dialect::Postgres
        }
        fn in_transaction(&self) -> bool {
            true
        }
        async fn execute(&mut self, _: &'static str, _: &[String]) -> Result<u64, DatabaseError> {
            if self.waits {
                std::future::pending().await
            } else {
                Ok(1)
            }
        }
        async fn query(
            &mut self,
            _: &'static str,
            _: &[String],
        ) -> Result<Vec<Vec<String>>, DatabaseError> {
            unreachable!()
        }
        async fn script(&mut self, _: &'static str) -> Result<(), DatabaseError> {
            unreachable!()
        }
    }
    assert!(
        inbox()
            .claim_blocking(Mine { waits: false }, new_id())
            .unwrap()
    );
    let error = inbox()
        .claim_blocking(Mine { waits: true }, new_id())
        .unwrap_err();
    assert!(
        error.to_string().contains("this driver is asynchronous"),
        "{error}"
    );
}

#[test]
fn the_blocking_drivers_bring_no_async_runtime() {
    let tree = run(cargo().args([
        "tree",
        "--package=outbox-runtime",
        "--features=diesel2,rusqlite",
        "--edges=normal",
        "--prefix=none",
    ]));
    let has = |name| tree.lines().any(|line| line.starts_with(name));
    assert!(has("diesel ") && has("rusqlite "), "{tree}");
    assert!(
        !["tokio", "async-", "futures", "sqlx"].into_iter().any(has),
        "{tree}"
    );
}
