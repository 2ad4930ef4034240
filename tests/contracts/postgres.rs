//! What the commit-order stamp must survive on PostgreSQL.

use outbox_runtime::testing::{Watch, enqueued};
use outbox_runtime::{Dialect, MigrateError, OutboxEvent, migrate};
use sqlx::{Acquire, PgPool};

use crate::databases::{count, postgres, sql};
use crate::events::{Noted, noted};

const PLAIN: &str = r#"(aggregatetype, aggregateid, type, version, payload) VALUES ('a', 'k', 'Noted', 1, '{"key":"k","text":"plain"}')"#;

async fn commit(pool: &PgPool, text: &str) {
    let mut tx = pool.begin().await.unwrap();
    noted("k", text).enqueue(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn insert_on_the_table_is_the_only_privilege_needed() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let mut connection = pool.acquire().await.unwrap().detach();
    sql!(
        &mut connection,
        "CREATE ROLE writer; GRANT INSERT ON outbox TO writer; SET ROLE writer"
    )
    .unwrap();
    migrate(&mut connection).await.unwrap();
    let mut tx = connection.begin().await.unwrap();
    noted("k", "").enqueue(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
    sql!(&mut connection, "INSERT INTO outbox {PLAIN}").unwrap();
    assert_eq!(count!(&pool, "outbox JOIN outbox_queue USING (seq)"), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn the_stamp_uses_nothing_from_the_search_path_of_a_writer() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let mut connection = pool.acquire().await.unwrap().detach();
    let mut namesakes = "CREATE SCHEMA own; CREATE TEMP TABLE outbox_queue ();".to_owned();
    for name in ["text", "int2", "int8", "regclass"] {
        namesakes.extend(["CREATE TYPE own.", name, " AS ();"]);
    }
    for function in [
        "nextval(regclass) RETURNS bigint",
        "octet_length(text) RETURNS int",
        "less(bigint, bigint) RETURNS boolean",
        "plus(int, int) RETURNS int",
        "mask(smallint, smallint) RETURNS smallint",
        "same(bigint, bigint) RETURNS boolean",
        "ltrim(text, text) RETURNS text",
        "outbox_partition(text, text) RETURNS smallint",
    ] {
        namesakes.extend([
            "CREATE FUNCTION own.",
            function,
            " LANGUAGE plpgsql AS 'BEGIN RAISE ''called''; END';",
        ]);
    }
    for (operator, function, of) in [
        ("<", "less", "bigint"),
        ("+", "plus", "int"),
        ("&", "mask", "smallint"),
        ("=", "same", "bigint"),
    ] {
        namesakes += &*format!(
            "CREATE OPERATOR own.{operator} (FUNCTION = own.{function}, LEFTARG = {of}, RIGHTARG = {of});"
        );
    }
    sql!(&mut connection, "{namesakes}").unwrap();
    for before in ["SELECT", "ALTER SEQUENCE outbox_seq RESTART"] {
        sql!(&pool, "{before}").unwrap();
        let mut tx = connection.begin().await.unwrap();
        noted("k", "").enqueue(&mut tx).await.unwrap();
        sql!(&mut *tx, "INSERT INTO outbox {PLAIN}").unwrap();
        sql!(&mut *tx, "SET LOCAL search_path = own, pg_catalog").unwrap();
        tx.commit().await.unwrap();
    }
    assert_eq!(count!(&pool, "outbox JOIN outbox_queue USING (seq)"), 4);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_row_past_a_limit_never_commits_with_or_without_the_stamp() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let insert = "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, occurred_at, headers) \
                  VALUES ('a', 'k', 'T', 1, '2', '2020-01-01', '{}')";
    for role in ["origin", "replica"] {
        let role = format!("SET LOCAL session_replication_role = {role}");
        for (from, to, check) in [
            ("'a'", "'a b'", "outbox_aggregatetype_is"),
            ("'a'", "'a..b'", "outbox_aggregatetype_is"),
            ("'k'", "''", "outbox_aggregateid_has"),
            ("'T'", "repeat('T', 201)", "outbox_type_has"),
            (" 1,", " 0,", "outbox_version_is"),
            ("'2020-01-01'", "'infinity'", "outbox_occurred_at_is"),
            ("'{}'", r#"'{"a":1}'"#, "outbox_headers_is"),
        ] {
            let error = sql!(&pool, "{role}; {}", insert.replace(from, to)).unwrap_err();
            assert!(error.to_string().contains(check), "{error}");
        }
        sql!(&pool, "{role}; {insert}").unwrap();
    }
    assert_eq!(count!(&pool, "outbox"), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn writers_before_and_after_the_change_of_triggers_keep_their_order() {
    let (pool, ()) = postgres().await;
    for migration in &Dialect::Postgres.migrations()[..6] {
        sql!(&pool, "{}", migration.sql()).unwrap();
    }
    let until_waiting = async |waiting| {
        while count!(
            &pool,
            "pg_locks JOIN pg_database d ON d.oid = database \
                     WHERE NOT granted AND datname = current_database()"
        ) < waiting
        {}
    };
    let mut open = pool.begin().await.unwrap();
    noted("k", "before").enqueue(&mut open).await.unwrap();
    tokio::join!(
        async { migrate(&pool).await.unwrap() },
        async {
            until_waiting(1).await;
            sql!(&pool, "INSERT INTO outbox {PLAIN}").unwrap();
        },
        async {
            until_waiting(2).await;
            open.commit().await.unwrap();
        }
    );
    assert_eq!(
        enqueued::<Noted>(&pool).await.unwrap(),
        ["before", "plain"].map(|text| noted("k", text))
    );
    assert_eq!(
        count!(
            &pool,
            "outbox JOIN outbox_queue USING (seq) WHERE partition = outbox_partition(aggregatetype, aggregateid)"
        ),
        2
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn outboxes_in_two_schemas_keep_apart() {
    let (pool, ()) = postgres().await;
    let mut connection = pool.acquire().await.unwrap();
    for schema in ["plain", "\"Odd 'na.me\""] {
        sql!(
            &mut *connection,
            "CREATE SCHEMA {schema}; SET search_path = {schema}"
        )
        .unwrap();
        migrate(&mut connection).await.unwrap();
    }
    sql!(
        &mut *connection,
        "INSERT INTO plain.outbox {PLAIN}; INSERT INTO plain.outbox {PLAIN}; INSERT INTO outbox {PLAIN}"
    )
    .unwrap();
    assert_eq!(
        (
            count!(&mut *connection, "plain.outbox_queue"),
            count!(&mut *connection, "outbox_queue")
        ),
        (2, 1)
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_foreign_outbox_in_a_later_schema_is_left_alone() {
    let (pool, ()) = postgres().await;
    let mut connection = pool.acquire().await.unwrap();
    sql!(
        &mut *connection,
        "CREATE TABLE outbox (theirs text); CREATE SCHEMA events"
    )
    .unwrap();
    assert!(matches!(
        migrate(&mut connection).await,
        Err(MigrateError::ForeignTable)
    ));
    sql!(&mut *connection, "SET search_path = events, public").unwrap();
    migrate(&mut connection).await.unwrap();
    sql!(&mut *connection, "INSERT INTO outbox {PLAIN}").unwrap();
    assert_eq!(
        (
            count!(&pool, "events.outbox_queue"),
            count!(&pool, "public.outbox")
        ),
        (1, 0)
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn an_upgrade_stays_beside_its_history_and_keeps_the_search_path() {
    let (pool, ()) = postgres().await;
    sql!(
        &pool,
        "{}; CREATE SCHEMA app",
        Dialect::Postgres.migrations()[0].sql()
    )
    .unwrap();
    let mut tx = pool.begin().await.unwrap();
    sql!(&mut *tx, "SET LOCAL search_path = app, public").unwrap();
    migrate(&mut tx).await.unwrap();
    assert_eq!(count!(&mut *tx, "pg_tables WHERE schemaname = 'app'"), 0);
    assert_eq!(
        count!(
            &mut *tx,
            "pg_tables WHERE tablename = 'outbox_events' AND current_schema() = 'app'"
        ),
        1
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_key_has_one_partition_however_it_is_inserted() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let mut tx = pool.begin().await.unwrap();
    for key in (0..100).map(|number| format!("Zoë ☃ {number}")) {
        let rows = [(); 2].map(|()| noted(&key, "").to_row().unwrap());
        noted(&key, "").enqueue(&mut tx).await.unwrap();
        outbox_runtime::enqueue_all(&mut tx, &rows).await.unwrap();
    }
    tx.commit().await.unwrap();
    let agreeing = count!(
        &pool,
        "outbox JOIN outbox_queue USING (seq) WHERE partition = outbox_partition(aggregatetype, aggregateid)"
    );
    assert_eq!(agreeing, 300);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn insert_then_delete_commits() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    sql!(
        &pool,
        "BEGIN; INSERT INTO outbox {PLAIN}; DELETE FROM outbox; COMMIT"
    )
    .unwrap();
    assert_eq!(count!(&pool, "outbox"), 0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn reset_sequences_are_repaired_without_making_anyone_wait() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    commit(&pool, "1").await;
    sql!(&pool, "ALTER SEQUENCE outbox_position RESTART").unwrap();
    commit(&pool, "2").await;
    sql!(
        &pool,
        "ALTER SEQUENCE outbox_position RESTART; ALTER SEQUENCE outbox_seq RESTART"
    )
    .unwrap();
    let mut repairing = pool.begin().await.unwrap();
    let watch = Watch::start(&mut repairing).await.unwrap();
    noted("k", "4").enqueue(&mut repairing).await.unwrap();
    assert_eq!(
        watch.enqueued::<Noted>(&mut repairing).await.unwrap(),
        [noted("k", "4")]
    );
    assert_eq!(
        count!(
            &mut *repairing,
            "pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
        ),
        0
    );
    commit(&pool, "3").await;
    repairing.commit().await.unwrap();
    assert_eq!(
        enqueued::<Noted>(&pool).await.unwrap(),
        ["1", "2", "3", "4"].map(|text| noted("k", text))
    );
    assert_eq!(count!(&pool, "outbox_seq WHERE last_value > 4294967296"), 1);

    // As a logical subscriber applies it.
    sql!(&pool, "SET LOCAL session_replication_role = replica; INSERT INTO outbox (seq, aggregatetype, aggregateid, type, version, payload) OVERRIDING SYSTEM VALUE VALUES (9, 'a', 'k', 'T', 1, '1')").unwrap();
    assert_eq!(count!(&pool, "outbox WHERE seq IN (1, 2, 9)"), 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_watch_hides_concurrent_transactions() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let mut tx = pool.begin().await.unwrap();
    let watch = Watch::start(&mut tx).await.unwrap();
    commit(&pool, "theirs").await;
    let mut savepoint = tx.begin().await.unwrap();
    noted("k", "mine").enqueue(&mut savepoint).await.unwrap();
    savepoint.commit().await.unwrap();
    assert_eq!(
        watch.enqueued::<Noted>(&mut tx).await.unwrap(),
        [noted("k", "mine")]
    );
    tx.commit().await.unwrap();
    commit(&pool, "later").await;
    assert_eq!(
        watch.enqueued::<Noted>(&pool).await.unwrap(),
        [noted("k", "mine")]
    );
}
