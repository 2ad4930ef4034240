//! Settings from files, retention and replay, and `verify`.

use std::fs;

use outbox_runtime::Envelope;
use outbox_testbed::run;

use crate::brokers::nats::Nats;
use crate::brokers::webhook::Webhook;
use crate::brokers::{Broker, first_numbers};
use crate::commands::assert_refuses;
use crate::rig::{Rig, on_each_database, outbox};

const SCHEMAS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../tests/fixtures/1/schemas"
);

#[tokio::test(flavor = "multi_thread")]
async fn a_flag_wins_over_the_environment_and_that_over_the_file() {
    let (rig, mut webhook) = (Rig::sqlite().await, Webhook::start().await);
    webhook.create("order").await;
    let file = |name: &str, text: &str| {
        fs::write(rig.files.path().join(name), text).unwrap();
        rig.files.path().join(name).display().to_string()
    };
    file("database", &format!("{}\r\n", rig.url));
    file("token", "Bearer hunter2\n");
    let text = format!(
        "\u{feff}database_url_file = 'database'\r\nto = '{}'\r\nsource = 'file'\r\nbatch_size = 5\r\n\
         [options]\r\nconcurrency = 2\r\n[option_files]\r\nheader.authorization = 'token'\r\n",
        webhook.url()
    );
    let config = file("outbox.toml", &text);
    let relay = || {
        let mut command = outbox("");
        command
            .env_remove("DATABASE_URL")
            .args(["relay", "--until-empty", "--config", &config]);
        command
    };
    for (variable, flag) in [
        (None, None),
        (Some("variable"), None),
        (Some("variable"), Some("--source=flag")),
    ] {
        rig.enqueue("order", [("k", 1)]).await;
        run(relay()
            .envs(variable.map(|value| ("OUTBOX_SOURCE", value)))
            .args(flag));
    }
    let deliveries = webhook.take("order").await;
    assert!(
        deliveries
            .iter()
            .map(|delivery| delivery.headers["ce-source"].as_slice())
            .eq([&b"file"[..], b"variable", b"flag"])
    );
    assert_eq!(deliveries[0].headers["authorization"], b"Bearer hunter2");

    // Another destination does not get the file's credentials.
    rig.enqueue("order", [("k", 1)]).await;
    run(relay().env(
        "OUTBOX_TO_FILE",
        file("to", &format!("{}&other", webhook.url())),
    ));
    assert!(
        !webhook.take("order").await[3]
            .headers
            .contains_key("authorization")
    );
    assert!(!run(relay().arg("--help")).contains("hunter2"));

    for (text, message) in [
        (
            "pol_interval = '1s'",
            "unknown key `pol_interval`: did you mean `poll_interval`?",
        ),
        ("\nto = 'amqp://me:hunter2@", "is not TOML at line 2"),
        ("to = ['a']", "give it a string"),
        ("to = 'stdout'\nto_file = 'to'", "has both"),
        ("to_file = 'missing'", "cannot read the secret in"),
    ] {
        assert_refuses(
            &rig.url,
            &["--config", &file("wrong.toml", text), "status"],
            message,
        );
    }
    assert!(rig.say(&["completions", "bash"]).contains("--until-empty"));
}

on_each_database!(
    retained_events_are_replayed_under_their_ids_and_pruned,
    verify_reads_the_outbox_and_the_store
);

async fn retained_events_are_replayed_under_their_ids_and_pruned(rig: Rig) {
    let relay =
        |flags: &[&str]| rig.say(&[&["relay", "--to", "stdout", "--until-empty"], flags].concat());
    let replay = |flags: &[&str]| rig.say(&[&["replay", "--to", "stdout"], flags].concat());
    rig.enqueue("order", [("k", 0)]).await;
    relay(&[]);
    assert_eq!(
        rig.outbox(&["replay", "--to", "stdout", "--all"])
            .status
            .code(),
        Some(1)
    );

    rig.enqueue("order", (1..=1200).map(|number| ("it''s", number)))
        .await;
    rig.sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, occurred_at, headers) \
         VALUES ('user', 'k', 'Old', 1, '1', '2001-01-01T00:00:00Z', '{\"a\":\"b\"}')",
    )
    .await;
    let delivered = relay(&["--retain", "1h"]);
    let (old, recent): (Vec<_>, Vec<_>) = delivered
        .lines()
        .partition(|line| Envelope::from_json(line.as_bytes()).unwrap().key() == "k");
    for filter in [
        &["--key", "it's"][..],
        &["--since", "1h"],
        &["--aggregate", "order", "--type", "Noted"],
    ] {
        assert!(
            replay(filter).lines().eq(recent.iter().copied()),
            "{filter:?}"
        );
    }
    assert!(
        replay(&[
            "--until",
            "2001-01-01T01:00:01+01:00",
            "--since",
            "2001-01-01T00:00:00Z"
        ])
        .lines()
        .eq(old)
    );
    assert_eq!(
        replay(&["--all", "--dry-run"]),
        "Would replay 1201 events.\n"
    );

    rig.sql("UPDATE outbox_retained SET expires_at = '2001-01-01T00:00:00Z' WHERE type = 'Noted'")
        .await;
    let _relay = rig.relay("stdout", &[]);
    rig.until_rows("outbox_retained", 1).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs NATS: run `cargo xtask test`"]
async fn a_replay_gets_through_jetstreams_window_for_duplicates() {
    let (rig, mut nats) = (Rig::sqlite().await, <Nats>::start().await);
    nats.create("order").await;
    rig.enqueue("order", [("k", 1), ("k", 2)]).await;
    rig.say(&[
        "relay",
        "--to",
        &nats.url(),
        "--until-empty",
        "--retain",
        "1h",
    ]);
    for _ in 0..2 {
        rig.say(&["replay", "--to", &nats.url(), "--all"]);
    }
    let deliveries = nats.take("order").await;
    assert_eq!(
        (deliveries.len(), &first_numbers(&deliveries)["k"]),
        (6, &vec![1, 2])
    );
    assert_refuses(
        &rig.url,
        &["replay", "--to", &nats.url(), "--all", "--topic", "nowhere"],
        "no stream takes the subject",
    );
}

async fn verify_reads_the_outbox_and_the_store(rig: Rig) {
    let order = r#"{"order_id":"0193e6a2-7b1c-7000-8000-000000000001","total":7}"#;
    let enqueue = async |version: u32, payload: &str| {
        let columns = "aggregatetype, aggregateid, type, version, payload";
        rig.sql(format!("INSERT INTO outbox ({columns}) VALUES ('order', 'k', 'OrderPlaced', {version}, '{payload}')"))
            .await;
    };
    let verify = || {
        let output = rig.outbox(&["verify", "--schemas", SCHEMAS]);
        (
            output.status.code().unwrap(),
            String::from_utf8(output.stdout).unwrap(),
        )
    };
    enqueue(1, &order.replace("0193e6a2", "order")).await;
    assert!(matches!(verify(), (1, text) if text.contains("/order_id")));
    enqueue(3, "{}").await;
    assert!(matches!(verify(), (1, text) if text.contains("newer than this build")));
    rig.say(&["relay", "--to", "stdout", "--until-empty"]);
    enqueue(1, order).await;
    assert!(
        matches!(verify(), (0, text) if text.contains("v1: 1 undelivered") && text.contains("last published at 2") && text.contains("the broker may"))
    );

    // It has no store.
    if rig.is_mysql() {
        return;
    }
    let rows = (1..=40).map(|version| {
        let payload = if version == 37 { order.replace("7}", r#""secret"}"#) } else { order.to_owned() };
        format!("('order', 'k', {version}, '{:032x}', 'OrderPlaced', 1, '{payload}', '2001-01-01', '2001-01-01', '{{}}', 1, 0)", 1)
    });
    let columns = "aggregatetype, aggregateid, stream_version, id, type, version, payload, occurred_at, recorded_at, headers, size, shard";
    rig.sql(format!(
        "INSERT INTO outbox_events ({columns}) VALUES {}",
        rows.collect::<Vec<_>>().join(",")
    ))
    .await;
    let (code, text) = verify();
    assert!(
        code == 1
            && text.contains("40 in the store")
            && text.contains("cannot read 1 event")
            && text.contains("/total"),
        "{text}"
    );
    assert!(!text.contains("secret"));
    assert_refuses(
        &rig.url,
        &[
            "verify",
            "--schemas",
            &rig.files.path().display().to_string(),
        ],
        "it has no schemas",
    );

    rig.sql("INSERT INTO outbox_projections VALUES ('totals', 2, 0, 1, 0, 'it broke', TRUE)")
        .await;
    assert!(
        rig.say(&["status"])
            .contains("totals v2: 40 events behind\n    stuck: it broke")
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn verify_reads_each_stream_once_where_text_sorts_by_language() {
    let rig = Rig::postgres().await;
    let name = format!("{}_en", rig.url.rsplit('/').next().unwrap());
    rig.sql(format!(
        "CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'"
    ))
    .await;
    let rig = Rig::on(format!("{}_en", rig.url), rig.files).await;
    // By their bytes the capitals come first, and in English last.
    rig.sql(
        "INSERT INTO outbox_events (aggregatetype, aggregateid, stream_version, id, type, version, payload, occurred_at, \
                                    recorded_at, headers, size, shard) \
         SELECT 'order', key, n, gen_random_uuid(), 'OrderPlaced', 1, '{}', now(), now(), '{}', 1, 0 \
         FROM generate_series(1, 20) AS n, (VALUES ('a'), ('Z')) AS keys (key) WHERE key = 'a' OR n <= 3",
    )
    .await;
    let said = String::from_utf8(rig.outbox(&["verify", "--schemas", SCHEMAS]).stdout).unwrap();
    assert!(said.contains("23 in the store"), "{said}");
}
