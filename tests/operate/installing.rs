//! `outbox migrate`, in databases that are not new and empty.

use outbox_testbed::{Postgres, run};

use crate::commands::assert_refuses;
use crate::rig::{Rig, on_each_database};

on_each_database!(
    every_table_has_a_primary_key,
    tables_without_their_rows_are_completed,
    names_that_are_taken_are_left_alone
);

async fn assert_delivers(rig: &Rig, table: &str) {
    rig.sql(format!("INSERT INTO {table} (aggregatetype, aggregateid, type, version, payload) VALUES ('a', 'k', 'T', 1, '1')")).await;
    let mut relay = rig.relay("stdout", &["--until-empty"]);
    relay.succeeds().await;
    assert_eq!(relay.events().len(), 1);
}

/// A query for the `name` of each table, and a condition that it has no primary key.
fn tables(rig: &Rig) -> (String, &'static str) {
    if rig.url.starts_with("sqlite") {
        let all =
            "(SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE 'outbox%') AS t";
        return (
            all.to_owned(),
            "NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE pk)",
        );
    }
    let (schema, text) = if rig.is_mysql() {
        ("database()", "char")
    } else {
        ("'public'", "text")
    };
    let all = format!(
        "(SELECT CAST(table_name AS {text}) AS name, table_schema AS place FROM information_schema.tables \
         WHERE table_schema = {schema} AND table_type = 'BASE TABLE') AS t"
    );
    let keyless = "NOT EXISTS (SELECT 1 FROM information_schema.table_constraints c \
                   WHERE c.table_schema = t.place AND c.table_name = t.name AND constraint_type = 'PRIMARY KEY')";
    (all, keyless)
}

async fn every_table_has_a_primary_key(rig: Rig) {
    let (all, keyless) = tables(&rig);
    assert!(rig.count(&all).await > 12);
    assert_eq!(rig.count(&format!("{all} WHERE {keyless}")).await, 0);
}

async fn tables_without_their_rows_are_completed(mut rig: Rig) {
    for table in ["outbox", "outbox_main"] {
        let names = sqlx::AssertSqlSafe(format!("SELECT name FROM {}", tables(&rig).0));
        for name in sqlx::query_scalar::<_, String>(names)
            .fetch_all(&rig.pool)
            .await
            .unwrap()
        {
            rig.sql(format!("DELETE FROM {name}")).await;
        }
        assert_refuses(&rig.url, &["status"], "run `outbox migrate`");
        rig.say(&["migrate"]);
        assert_delivers(&rig, table).await;
        if table == "outbox" {
            rig = rig.emptied().await;
            rig.sql("CREATE TABLE outbox (mine integer)").await;
            rig.say(&["migrate", "--beside"]);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_dump_of_the_schema_is_migrated() {
    let (cluster, original) = (Postgres::shared(), Rig::postgres().await);
    let (dump, url) = (
        original.files.path().join("dump.sql"),
        cluster.create_database(),
    );
    std::fs::write(
        &dump,
        run(cluster
            .client("pg_dump")
            .args(["--schema-only", &original.url])),
    )
    .unwrap();
    run(cluster
        .client("psql")
        .args(["--set=ON_ERROR_STOP=1", &url, "--file"])
        .arg(dump));
    assert_delivers(&Rig::on(url, tempfile::tempdir().unwrap()).await, "outbox").await;
}

async fn names_that_are_taken_are_left_alone(rig: Rig) {
    let rig = rig.emptied().await;
    rig.sql("CREATE TABLE outbox_inbox (mine integer)").await;
    assert_refuses(&rig.url, &["migrate"], "`outbox_inbox` exists");
    assert_refuses(&rig.url, &["migrate", "--beside"], "`outbox_inbox` exists");

    rig.sql("DROP TABLE outbox_inbox; CREATE TABLE outbox_events (mine integer PRIMARY KEY); INSERT INTO outbox_events VALUES (1)").await;
    if rig.url.starts_with("postgres") {
        rig.sql("CREATE SEQUENCE outbox_seq").await;
    }
    rig.say(&["migrate"]);
    assert_delivers(&rig, "outbox").await;
    assert!(rig.say(&["status"]).starts_with("Pending: 0"));
    rig.say(&[
        "verify",
        "--schemas",
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../schemas"),
    ]);
    assert_eq!(rig.count("outbox_events WHERE mine = 1").await, 1);
    if rig.url.starts_with("postgres") {
        assert_eq!(rig.count("outbox_seq WHERE NOT is_called").await, 1);
    }
}

#[tokio::test]
async fn a_utf_16_file_is_refused() {
    let rig = Rig::sqlite().await.emptied().await;
    rig.sql("PRAGMA encoding = 'UTF-16'; CREATE TABLE mine (n integer)")
        .await;
    assert_refuses(&rig.url, &["migrate"], "UTF-16");
    assert_refuses(&rig.url, &["migrate", "--beside"], "UTF-16");
}
