//! CDC mode as an operator meets it.

use outbox_testbed::{Postgres, free_port};

use crate::commands::assert_refuses;
use crate::rig::{Process, Rig, get, outbox, until};
use crate::tls::Certificates;

const RELAY: &[&str] = &["relay", "--to", "stdout", "--mode", "cdc"];

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_server_that_cannot_do_it_is_named_with_the_fix() {
    assert_refuses(&Rig::sqlite().await.url, RELAY, "needs PostgreSQL");
    let cluster = Postgres::start(&["wal_level=replica"]);
    let rig = Rig::on(cluster.create_database(), tempfile::tempdir().unwrap()).await;
    assert_refuses(&rig.url, RELAY, "ALTER SYSTEM SET wal_level = logical;");
}

#[tokio::test]
#[ignore = "needs PostgreSQL and OpenSSL: run `cargo xtask test`"]
async fn it_streams_over_tls_with_scram_and_its_slot_ends_with_it() {
    let certificates = Certificates::new();
    let files = [
        ("ssl_cert_file", "server.pem"),
        ("ssl_key_file", "server.key"),
    ];
    let [certificate, key] =
        files.map(|(setting, file)| format!("{setting}={}", certificates.path(file)));
    let cluster = Postgres::start(&["ssl=on", &certificate, &key]);
    let rig = Rig::on(cluster.create_database(), tempfile::tempdir().unwrap()).await;
    let rules =
        "host all postgres 127.0.0.1/32 trust\nhostssl all relay 127.0.0.1/32 scram-sha-256\n";
    std::fs::write(cluster.server.folder().join("data/pg_hba.conf"), rules).unwrap();
    rig.sql("CREATE ROLE relay LOGIN SUPERUSER PASSWORD 'hunter2/%é'; SELECT pg_reload_conf()")
        .await;
    let url = rig
        .url
        .replace("postgres@127.0.0.1", "relay:hunter2%2F%25%C3%A9@localhost");
    let url = format!(
        "{url}?sslmode=verify-full&sslrootcert={}",
        certificates.path("ca.pem")
    );

    let address = format!("127.0.0.1:{}", free_port());
    let until_metric = async |line: &str| {
        until(line, async || {
            get(&address, "metrics")
                .await
                .is_ok_and(|(_, text)| text.lines().any(|found| found == line))
        })
        .await;
    };
    let mut relay = Process::spawn(outbox(&url).args(RELAY).args([
        "--metrics",
        &address,
        "--log-level",
        "debug",
    ]));
    until_metric("outbox_reads_wal 1").await;
    rig.enqueue("order", [("k", 1)]).await;
    rig.until_rows("outbox", 0).await;
    assert_eq!(
        rig.count("pg_stat_replication JOIN pg_stat_ssl USING (pid) WHERE ssl")
            .await,
        1
    );
    assert!(rig.status()["slot"]["active"] == true && !relay.log().contains("hunter2"));
    let slot = rig.status()["slot"]["name"].clone();
    assert_refuses(&rig.url, &["cdc", "remove"], "is in use");
    relay.signal("TERM");
    relay.succeeds().await;

    rig.until_rows("pg_replication_slots", 0).await;

    // An earlier release has left its slot.
    let leave = format!("SELECT pg_create_logical_replication_slot({slot}, 'pgoutput')::text")
        .replace('"', "'");
    rig.sql(leave.clone()).await;
    let relay = Process::spawn(outbox(&url).args(RELAY));
    relay.until_logged("reading the WAL").await;
    drop(relay);
    rig.until_rows("pg_replication_slots", 0).await;
    rig.sql(leave).await;
    assert!(rig.say(&["status"]).contains("nobody reads it"));
    rig.say(&["cdc", "remove"]);
    assert_eq!(
        rig.count("pg_replication_slots").await + rig.count("pg_publication").await,
        0
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_relay_that_cannot_stream_delivers_and_leaves_no_slot() {
    let cluster = Postgres::start(&["max_wal_senders=1"]);
    let rig = Rig::on(cluster.create_database(), tempfile::tempdir().unwrap()).await;
    // Another client takes the only sender.
    let mut other = cluster.client("psql");
    let other = Process::spawn(
        other
            .arg("replication=true")
            .stdin(std::process::Stdio::piped()),
    );
    rig.until_rows("pg_stat_replication", 1).await;

    let address = format!("127.0.0.1:{}", free_port());
    let relay = Process::spawn(outbox(&rig.url).args(RELAY).args(["--metrics", &address]));
    relay.until_logged("max_wal_senders").await;
    rig.enqueue("order", [("k", 1)]).await;
    rig.until_rows("outbox", 0).await;
    assert_eq!(rig.count("pg_replication_slots").await, 0);

    let readiness = async || get(&address, "readyz").await.unwrap();
    until("it says why it is not ready", async || {
        let (status, reason) = readiness().await;
        status == 503 && reason.contains("max_wal_senders")
    })
    .await;
    drop(other);
    relay.until_logged("reading the WAL").await;
    until("it is ready", async || readiness().await.0 == 200).await;
}
