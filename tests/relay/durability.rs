//! An event leaves only once a crash of the database cannot undo its commit.

use outbox_testbed::{MySql, Postgres, Server, Vendor};

use crate::rig::{Answer, Rig, one, until};

/// `write` commits an event, and leaves the server to write that commit later. The sink holds the event, so that no
/// delete of the relay's writes it.
async fn a_crash_spares_what_is_in_flight(rig: &Rig, server: &mut Server, write: &str) {
    rig.sink.answer(|_| Answer::Hold);
    let relay = rig
        .run(rig.relay().lease(std::time::Duration::from_secs(3600)))
        .await;
    rig.sql(write).await;
    until("it is in flight", async || rig.sink.in_flight() == 1).await;
    server.kill();
    relay.task.abort();
    server.start();
    assert_eq!(rig.count("outbox").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_commit_that_postgres_has_not_flushed() {
    let mut cluster = Postgres::start(&["wal_writer_delay=10s", "synchronous_commit=on"]);
    let rig = Rig::postgres(&cluster).await;
    rig.sql("CHECKPOINT").await;
    let write = format!("SET synchronous_commit = off; {}", one("k", 1));
    a_crash_spares_what_is_in_flight(&rig, &mut cluster.server, &write).await;
}

/// MariaDB shows a commit a moment before it writes it. That moment cannot be held open, so this checks that the relay
/// commits something of its own in between, which `InnoDB` writes after all earlier commits.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MariaDB: run `cargo xtask test`"]
async fn a_commit_that_mariadb_has_not_written() {
    let mut mariadb = MySql::start(Vendor::MariaDb, &[]);
    let rig = Rig::on(mariadb.create_database()).await;
    rig.sql(
        "CREATE TABLE commits (events int); \
         CREATE TRIGGER note AFTER INSERT ON outbox_relays FOR EACH ROW INSERT INTO commits SELECT count(*) FROM outbox",
    )
    .await;
    a_crash_spares_what_is_in_flight(&rig, &mut mariadb.server, &one("k", 1)).await;
    assert!(rig.count("commits WHERE events = 1").await > 0);

    rig.sql("SET GLOBAL innodb_flush_log_at_trx_commit = 0")
        .await;
    let relay = rig.relay_on(outbox_relay::Outbox::connect(&rig.url).await.unwrap());
    let error = relay.until_empty().run().await.unwrap_err();
    assert!(
        error.to_string().contains("innodb_flush_log_at_trx_commit"),
        "{error}"
    );
}
