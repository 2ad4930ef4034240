//! `migrate`, `status` and `dead`, and the messages for mistakes.

use std::process::Stdio;

use outbox_testbed::{Postgres, free_port, run};

use crate::brokers::Broker;
use crate::brokers::webhook::Webhook;
use crate::rig::{Rig, on_each_database, outbox};

#[track_caller]
pub fn assert_refuses(database: &str, arguments: &[&str], message: &str) {
    let output = outbox(database).args(arguments).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(
        error.contains(message) && error.lines().count() == 1 && !error.contains("hunter2"),
        "{error}"
    );
    assert_eq!(output.status.code(), Some(2));
}

on_each_database!(an_operator_finds_retries_and_discards_rejected_events);

async fn an_operator_finds_retries_and_discards_rejected_events(rig: Rig) {
    let mut webhook = Webhook::start().await;
    webhook.create("order").await;
    webhook.answer(422);
    rig.enqueue(
        "order",
        [
            ("a\u{1b}[2J", r#""secret""#),
            ("a\u{1b}[2J", "2"),
            ("b", "1"),
        ],
    )
    .await;
    let mut relay = rig.relay(&webhook.url(), &["--until-empty", "--log-format", "json"]);
    relay.succeeds().await;
    assert!(
        relay
            .log()
            .lines()
            .all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
    );
    assert!(relay.log().contains("parked") && !relay.log().contains("secret"));

    let status = rig.say(&["status"]);
    for part in [
        "Pending: 1 event\n",
        "Dead:    2 events",
        "Noted v1: 3",
        "1 waiting behind it: HTTP 422",
        "No relay",
    ] {
        assert!(
            status.contains(part) && !status.contains(['\u{1b}', '\0']),
            "{status}"
        );
    }
    assert_eq!(
        ["1ms", "1h"].map(|age| rig.outbox(&["status", "--max-age", age]).status.code()),
        [Some(1), Some(0)]
    );

    let dead: serde_json::Value =
        serde_json::from_str(&rig.say(&["dead", "list", "--format", "json"])).unwrap();
    let id = dead[0]["id"].as_str().unwrap();
    assert!(
        rig.say(&["dead", "list", "--limit", "1"])
            .ends_with("and 1 more\n")
    );
    assert!(
        rig.say(&["dead", "show", id])
            .contains(r#"payload: "secret""#)
    );
    assert!(
        rig.say(&["dead", "show", id, "--format", "json"])
            .contains(r#""payload": "secret""#)
    );
    assert!(
        rig.say(&["dead", "discard", "--all", "--dry-run"])
            .starts_with("Would discard 2 events.")
    );
    assert!(
        rig.say(&["dead", "retry", "--all", "--dry-run"])
            .starts_with("Would retry 2 events.")
    );
    assert_eq!(rig.status()["dead"], 2);

    rig.say(&["dead", "discard", id, "--reason", "a test order"]);
    assert_refuses(
        &rig.url,
        &["dead", "retry", id],
        "no parked event has the id",
    );
    rig.say(&["dead", "retry", "--all"]);
    webhook.answer(200);
    rig.relay(
        &webhook.url(),
        &["--until-empty", "--option", "header.Authorization=Bearer x"],
    )
    .succeeds()
    .await;
    assert!(
        webhook
            .take("order")
            .await
            .iter()
            .map(|delivery| &delivery.headers["authorization"])
            .eq([b"Bearer x"; 2])
    );
    assert_eq!(
        (
            rig.count("outbox").await,
            rig.count("outbox_discarded WHERE reason = 'a test order'")
                .await
        ),
        (0, 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn only_six_statuses_are_rejections() {
    let mut webhook = Webhook::start().await;
    webhook.create("order").await;
    for status in [302, 400, 401, 404, 409, 413, 414, 415, 422, 429, 431, 500] {
        let rig = Rig::sqlite().await;
        webhook.answer(status);
        rig.enqueue("order", [("k", 1)]).await;
        let rejected = [400, 413, 414, 415, 422, 431].contains(&status);
        rig.relay(&webhook.url(), &[])
            .until_logged(if rejected { "parked" } else { "retrying" })
            .await;
        assert_eq!(
            (rig.count("outbox").await, rig.count("outbox_parked").await),
            (1, rejected.into())
        );
    }
}

#[tokio::test]
async fn a_closed_pipe_ends_the_relay_and_loses_nothing() {
    let rig = Rig::sqlite().await;
    rig.enqueue("order", [("k", 1)]).await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = outbox(&rig.url)
        .args(["relay", "--to", "stdout"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to standard output"));
    assert_eq!(
        (output.status.code(), rig.count("outbox").await),
        (Some(2), 1)
    );
}

#[tokio::test]
async fn each_mistake_gets_one_message_without_the_password() {
    let rig = Rig::sqlite().await;
    let nobody = format!("postgres://me:hunter2@127.0.0.1:{}/shop", free_port());
    assert_refuses(
        &nobody,
        &["status"],
        "cannot connect to PostgreSQL at 127.0.0.1",
    );
    assert_refuses(
        "postgres://me:hunter2/x@127.0.0.1/shop",
        &["status"],
        "percent-encode",
    );
    assert_refuses(
        "oracle://me:hunter2@127.0.0.1/shop",
        &["status"],
        "names no database",
    );
    assert_refuses(
        &format!("{}.missing", rig.url),
        &["status"],
        "cannot connect to the SQLite file",
    );
    assert_refuses(
        &format!("{}.new?mode=rwc", rig.url),
        &["relay", "--to", "stdout"],
        "run `outbox migrate`",
    );
    for (to, message) in [
        ("me:hunter2@127.0.0.1", "must be `stdout`, or start with"),
        ("amqp://me:hunter2/x@127.0.0.1", "percent-encode"),
        ("amqp://me:123?hunter2@127.0.0.1", "percent-encode"),
        ("nats://me:a@hunter2/b@127.0.0.1", "percent-encode"),
        ("nats://127.0.0.1:99999", "no valid `host:port`"),
        (
            "nats://me:hunter2@127.0.0.1?exchange=x",
            "nats://127.0.0.1 has no option `exchange`",
        ),
        (
            "kafka://127.0.0.1?sasl.pasword=hunter2",
            "wrong option `sasl.pasword`",
        ),
        (
            "kafka://127.0.0.1?acks=0&enable.idempotence=false",
            "cannot have `acks=0`",
        ),
        (
            "amqps://127.0.0.1?ca_file=missing.pem",
            "cannot read its `ca_file`",
        ),
    ] {
        assert_refuses(&rig.url, &["relay", "--to", to], message);
    }
    assert_refuses(
        &rig.url,
        &["relay", "--to", "stdout", "--topic", "a b"],
        "the topic must",
    );
    assert_refuses(
        &rig.url,
        &["relay", "--to", "stdout", "--batch-size", "0"],
        "the batch size must",
    );
    rig.sql("INSERT INTO outbox_migrations (version) VALUES (99)")
        .await;
    for command in [
        &["migrate"][..],
        &["status"],
        &["dead", "list"],
        &["relay", "--to", "stdout"],
    ] {
        assert_refuses(&rig.url, command, "at version 99");
    }
}

#[tokio::test]
async fn no_part_of_a_destination_is_dropped() {
    let rig = Rig::sqlite().await;
    for (to, message) in [
        (
            "nats://127.0.0.1:1,tls://127.0.0.1:2",
            "mixes `nats://` and `tls://`",
        ),
        (
            "nats://me:hunter2@127.0.0.1:1,nats://127.0.0.1:2",
            "different logins",
        ),
        (
            "amqp://127.0.0.1:1/a,amqp://127.0.0.1:2/b",
            "different paths",
        ),
        (
            "amqp://127.0.0.1:1?exchange=a,amqp://127.0.0.1:2",
            "a query between its URLs",
        ),
        ("http://127.0.0.1:1,127.0.0.1:2/hook", "a webhook takes one"),
        ("kafka://127.0.0.1:1/hunter2", "has a path"),
        ("nats://127.0.0.1:1/hunter2", "has a path"),
        ("nats://127.0.0.1:1#hunter2", "has a fragment"),
        ("amqp://127.0.0.1:1/a#hunter2", "has a fragment"),
        ("http://127.0.0.1:1/hook?a#hunter2", "has a fragment"),
        ("stdout://events.json", "takes no host or path"),
        ("stdout://?timeout_ms=5", "has no option `timeout_ms`"),
        (
            "amqp://127.0.0.1:1?auth_mechanism=plain&auth_mechanism=amqplain",
            "two values for `auth_mechanism`",
        ),
        (
            "amqp://127.0.0.1:1?auth_mechanism=hunter2",
            "for `auth_mechanism`",
        ),
        (
            "amqp://me:hunter2@127.0.0.1:1?auth_mechanism=anonymous",
            "has a login",
        ),
        (
            "amqps://127.0.0.1:1?auth_mechanism=external",
            "needs a `cert_file`",
        ),
        ("amqp://127.0.0.1:1?heartbeat=70000", "for `heartbeat`"),
        ("amqp://127.0.0.1:1?channel_max=-1", "for `channel_max`"),
        ("amqp://127.0.0.1:1?frame_max=100", "for `frame_max`"),
        (
            "amqp://127.0.0.1:1?connection_timeout=soon",
            "for `connection_timeout`",
        ),
        (
            "amqp://127.0.0.1:1?ca_file=a",
            "`ca_file` and does not use TLS: start it with `amqps://`",
        ),
        (
            "amqp://127.0.0.1:1?cacertfile=a",
            "`cacertfile` and does not use TLS",
        ),
        (
            "amqp://127.0.0.1:1?verify=verify_peer",
            "`verify` and does not use TLS",
        ),
        (
            "amqps://127.0.0.1:1?verify=verify_none",
            "only `verify_peer`",
        ),
        (
            "amqps://127.0.0.1:1?server_name_indication=disable",
            "for `server_name_indication`",
        ),
        (
            "amqps://127.0.0.1:1?cacertfile=a&ca_file=b",
            "both `cacertfile` and `ca_file`",
        ),
        ("amqps://127.0.0.1:1?depth=2", "has no option `depth`"),
        (
            "amqps://127.0.0.1:1?password=hunter2",
            "has no option `password`",
        ),
    ] {
        assert_refuses(&rig.url, &["relay", "--until-empty", "--to", to], message);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn printed_migrations_install_the_same_tables() {
    let (cluster, files) = (Postgres::shared(), tempfile::tempdir().unwrap());
    let (url, script) = (cluster.create_database(), files.path().join("outbox.sql"));
    assert_refuses(&url, &["status"], "run `outbox migrate`");
    std::fs::write(
        &script,
        run(outbox("")
            .env_remove("DATABASE_URL")
            .args(["migrate", "--print"])),
    )
    .unwrap();
    run(cluster
        .client("psql")
        .args([&url, "-v", "ON_ERROR_STOP=1", "-f"])
        .arg(&script));
    run(outbox(&url).arg("status"));
    run(cluster.client("createuser").arg("stranger"));
    let stranger = url.replace("postgres@", "stranger:hunter2@");
    assert_refuses(
        &stranger,
        &["relay", "--to", "stdout"],
        "GRANT SELECT, DELETE ON outbox TO stranger;",
    );
    assert_refuses(&stranger, &["status"], "permission denied");
}

#[tokio::test]
async fn migrate_says_what_it_has_left_for_the_owner() {
    let rig = Rig::sqlite().await.emptied().await;
    for migration in &outbox_runtime::Dialect::Sqlite.migrations()[..2] {
        rig.sql(migration.sql()).await;
    }
    let read_only = format!("{}?mode=ro", rig.url.split('?').next().unwrap());
    let output = outbox(&read_only).arg("migrate").output().unwrap();
    let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    assert!(
        output.status.success() && said.contains("0003_additive_migrations.sql is not applied"),
        "{said}"
    );
    assert!(said.contains("at version 2."), "{said}");
    assert!(rig.say(&["migrate"]).contains("at version 8."));
}
