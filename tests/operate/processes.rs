//! Relays as processes: signals, poolers, silent networks and health checks.

use outbox_testbed::{PgBouncer, Postgres, Proxy, free_port};

use crate::brokers::webhook::Webhook;
use crate::brokers::{Broker, first_numbers};
use crate::rig::{Process, Rig, get, outbox, until};

fn through(rig: &Rig, port: u16, arguments: &[&str]) -> Process {
    let url = rig
        .url
        .replace(&Postgres::shared().port.to_string(), &port.to_string());
    Process::spawn(
        outbox(&url)
            .args(["relay", "--to", "stdout"])
            .args(arguments),
    )
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn sigterm_waits_for_slow_confirms_and_hands_over() {
    let (rig, mut webhook) = (Rig::postgres().await, Webhook::start().await);
    webhook.create("order").await;
    webhook.holding.send_replace(true);
    let mut first = rig.relay(&webhook.url(), &["--lease", "1h"]);
    rig.enqueue("order", (0..100).map(|number| (number % 10, number)))
        .await;
    until("each key has one in flight", async || {
        webhook.take("order").await.len() == 10
    })
    .await;
    first.signal("TERM");
    first.until_logged("partitions=0").await;
    webhook.holding.send_replace(false);
    first.succeeds().await;
    assert_eq!(rig.count("outbox").await, 90);
    rig.relay(&webhook.url(), &["--until-empty"])
        .succeeds()
        .await;
    let deliveries = webhook.take("order").await;
    assert!(
        deliveries.len() == 100
            && first_numbers(&deliveries)
                .values()
                .all(|numbers| numbers.is_sorted() && numbers.len() == 10)
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: run `cargo xtask test`"]
async fn behind_pgbouncer_a_frozen_or_killed_relay_is_taken_over() {
    let (rig, pooler) = (Rig::postgres().await, PgBouncer::start(Postgres::shared()));
    let relays = [(); 2].map(|()| through(&rig, pooler.port, &["--lease", "2s", "--mode", "poll"]));
    for signal in ["STOP", "KILL"] {
        rig.until_rows("outbox_relays WHERE bit_count(partitions::bit(64)) = 32", 2)
            .await;
        relays[0].signal(signal);
        rig.enqueue("order", (0..200).map(|key| (key, 1))).await;
        rig.until_rows("outbox", 0).await;
        relays[0].signal("CONT");
    }
    assert_eq!(
        relays
            .each_ref()
            .map(|relay| relay.output().lines().count()),
        [0, 400]
    );
    assert!(!relays[1].log().contains("cannot"), "{}", relays[1].log());
    drop(relays);
    rig.until_rows(
        "pg_locks JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database()",
        0,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_database_that_goes_silent_is_given_up_and_reached_again() {
    let (rig, proxy) = (Rig::postgres().await, Proxy::start(Postgres::shared().port));
    let relay = through(&rig, proxy.port, &[]);
    rig.enqueue("order", [("k", 1)]).await;
    rig.until_rows("outbox", 0).await;
    proxy.silence();
    rig.enqueue("order", [("k", 2)]).await;
    relay.until_logged("no answer within").await;
    rig.until_rows("outbox", 0).await;
    assert_eq!(relay.output().lines().count(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn metrics_and_liveness_go_on_while_the_broker_is_down() {
    let (rig, mut webhook) = (Rig::sqlite().await, Webhook::start().await);
    let address = format!("127.0.0.1:{}", free_port());
    let get = async |path| get(&address, path).await.unwrap();
    let metric = async |name: &str| {
        let (_, text) = get("metrics").await;
        text.lines()
            .find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok())
            .unwrap_or(-1.0)
    };
    let relay = rig.relay(&webhook.url(), &["--metrics", &address]);
    relay.until_logged("serving metrics").await;
    for pending in [1.0, 2.0] {
        rig.enqueue("order", [("k", 1)]).await;
        until("the depth shows", async || {
            metric("outbox_pending_events").await >= pending
        })
        .await;
    }
    let age = metric("outbox_oldest_age_seconds").await;
    until("the age grows", async || {
        metric("outbox_oldest_age_seconds").await > age
    })
    .await;
    assert!(
        get("metrics")
            .await
            .1
            .starts_with("# HELP outbox_pending_events")
    );
    until("it says why it is not ready", async || {
        get("readyz").await == (503, "order: HTTP 404 Not Found\n".to_owned())
    })
    .await;
    assert_eq!(get("healthz").await.0, 200);
    webhook.create("order").await;
    until("it is ready", async || {
        get("readyz").await.0 == 200 && metric("outbox_published_events_total").await >= 2.0
    })
    .await;
    until("the age is 0", async || {
        metric("outbox_oldest_age_seconds").await <= 0.0
    })
    .await;
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn memory_does_not_grow_with_the_backlog() {
    let (rig, webhook) = (Rig::postgres().await, Webhook::start().await);
    webhook.answer(503);
    rig.sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) \
         SELECT 'order', n::text, 'Noted', 1, to_json(repeat('x', 900000)) FROM generate_series(1, 400) AS n",
    )
    .await;
    rig.sql(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, headers) \
         VALUES ('last', 'k', 'Noted', 1, '1', '{\"no name\": \"\"}')",
    )
    .await;
    let relay = rig.relay(&webhook.url(), &[]);
    relay.until_logged("parked").await;
    let status = std::fs::read_to_string(format!("/proc/{}/status", relay.child.id())).unwrap();
    let peak = status.lines().find_map(|line| {
        line.strip_prefix("VmHWM:")?
            .trim()
            .strip_suffix(" kB")?
            .parse::<u32>()
            .ok()
    });
    assert!(
        peak.unwrap() < 180_000,
        "{peak:?} kB for a backlog of 360 MB"
    );
}
