//! Large events, stuck events and other things that operators meet.

use std::fs;

use outbox_relay::{Failure, Message, Outbox, Relay, Sink};

use crate::brokers::Broker;
use crate::brokers::webhook::Webhook;
use crate::commands::assert_refuses;
use crate::rig::{Rig, outbox, until};

const SCHEMAS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../tests/fixtures/1/schemas"
);

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_finds_and_discards_a_stuck_event() {
    let (rig, mut webhook) = (Rig::sqlite().await, Webhook::start().await);
    webhook.create("order").await;
    webhook.answer(500);
    rig.enqueue("order", [("a\u{1b}[2J", 1), ("a\u{1b}[2J", 2)])
        .await;
    let relay = rig.relay(&webhook.url(), &[]);
    let id = rig.status()["next"][0]["id"].as_str().unwrap().to_owned();
    relay.until_logged(&id).await;
    assert!(
        rig.say(&["status"])
            .contains(&format!("  {id}  Noted, order a\\u{{1b}}[2J, for "))
    );
    assert_eq!(
        rig.say(&["dead", "discard", &id, "--dry-run"]),
        format!("Would discard 1 event.\n  {id}  pending\n")
    );

    rig.say(&["dead", "discard", &id, "--reason", "it breaks the receiver"]);
    relay.until_logged("discarded").await;
    webhook.answer(200);
    rig.until_rows("outbox", 0).await;
    assert!(
        webhook
            .take("order")
            .await
            .iter()
            .map(|delivery| &delivery.body)
            .eq([b"2"])
    );
    assert_eq!(
        rig.count("outbox_discarded WHERE payload = '1' AND reason = 'it breaks the receiver'")
            .await,
        1
    );
    assert_refuses(
        &rig.url,
        &["dead", "discard", &id],
        "no parked event has the id",
    );
}

struct Accepting;

impl Sink for Accepting {
    async fn publish(&self, _: &Message) -> Result<(), Failure> {
        Ok(())
    }
}

/// The recorder is the whole process's, and no other test here runs a relay as a library.
#[tokio::test]
async fn relays_in_one_process_have_their_own_metrics() {
    let recorder = crate::rig::recorder();
    let mut relays = Vec::new();
    for events in 1..=3 {
        let rig = Rig::sqlite().await;
        rig.enqueue("order", (0..events).map(|number| ("k", number)))
            .await;
        rig.sql("INSERT INTO outbox_projections VALUES ('totals', 1, 0, 1, 0, 'it broke', TRUE)")
            .await;
        let relay = Relay::new(Outbox::connect(&rig.url).await.unwrap(), Accepting);
        let relay = if events == 3 {
            relay.metrics_label("billing")
        } else {
            relay
        };
        relays.push((rig, tokio::spawn(relay.run())));
    }
    let shows = async |line: &str| {
        until(line, async || {
            recorder.render().lines().any(|shown| shown == line)
        })
        .await
    };
    shows("outbox_published_events_total 1").await;
    shows(r#"outbox_published_events_total{relay="2"} 2"#).await;
    shows(r#"outbox_published_events_total{relay="billing"} 3"#).await;
    shows(r#"outbox_projection_failing{projection="totals",version="1",relay="2"} 1"#).await;

    // One that takes the place of the first goes on counting.
    let (rig, first) = relays.remove(0);
    first.abort();
    first.await.unwrap_err();
    rig.sql("DELETE FROM outbox_relays; DELETE FROM outbox")
        .await;
    rig.enqueue("order", [("k", 1)]).await;
    Relay::new(Outbox::connect(&rig.url).await.unwrap(), Accepting)
        .until_empty()
        .run()
        .await
        .unwrap();
    shows("outbox_published_events_total 2").await;
    shows("outbox_partitions 0").await;
    shows(r#"outbox_partitions{relay="2"} 64"#).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn migrate_says_when_events_go_to_a_later_schema() {
    let rig = Rig::postgres().await;
    rig.sql("CREATE SCHEMA c").await;
    let migrate = async |path: &str| {
        rig.sql(format!(
            "ALTER DATABASE {} SET search_path = {path}",
            rig.url.rsplit('/').next().unwrap()
        ))
        .await;
        let output = rig.outbox(&["migrate"]);
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(
        migrate("c, public")
            .await
            .contains(r#"events go to the outbox in schema "public""#)
    );
    assert_eq!(
        [
            migrate("c").await,
            migrate("c, public").await,
            migrate("public, c").await
        ],
        [""; 3]
    );
    assert_eq!(rig.count("pg_tables WHERE tablename = 'outbox'").await, 2);
}

#[tokio::test]
async fn verify_passes_over_files_that_are_no_contracts() {
    let rig = Rig::sqlite().await;
    let write = |path: &str, text: &str| {
        let path = rig.files.path().join("schemas").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    write(
        "OrderPlaced/v1.json",
        &fs::read_to_string(format!("{SCHEMAS}/OrderPlaced/v1.json")).unwrap(),
    );
    write("Plain/v1.json", r#"{"type": "object"}"#);
    for path in [
        "notes.json",
        "OrderPlaced/example.json",
        "OrderPlaced/v1.old.json",
        ".hidden/v1.json",
    ] {
        write(path, "// not JSON");
    }
    let folder = rig.files.path().join("schemas").display().to_string();
    rig.say(&["verify", "--schemas", &folder]);
    write("OrderPlaced/v2.json", "// not JSON");
    assert_refuses(&rig.url, &["verify", "--schemas", &folder], "v2.json");
}

/// All but the first 1,500 events are large.
#[cfg(target_os = "linux")]
async fn pages_are_bounded_in_bytes(rig: Rig, json: &str, large: &str, events: usize) {
    /// Gives the peak in kB, but for the command's last milliseconds, and the process that has ended.
    fn measure(command: &mut std::process::Command) -> (u32, crate::rig::Process) {
        let (mut process, mut peak) = (crate::rig::Process::spawn(command), 0);
        while process.child.try_wait().unwrap().is_none() {
            let status = fs::read_to_string(format!("/proc/{}/status", process.child.id()))
                .unwrap_or_default();
            let seen = status.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?
                    .trim()
                    .strip_suffix(" kB")?
                    .parse()
                    .ok()
            });
            peak = seen.unwrap_or(peak);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        (peak, process)
    }

    rig.sql(format!(
        "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) \
         WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {events}) \
         SELECT 'order', CAST(n AS text), 'Noted', 1, CAST(CASE WHEN n > 1500 THEN '\"' || {large} || '\"' ELSE '1' END AS {json}) \
         FROM numbers; \
         INSERT INTO outbox_retained SELECT seq, id, aggregatetype, aggregateid, type, version, payload, occurred_at, \
         headers, occurred_at, NULL FROM outbox; \
         INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid, reason) \
         SELECT seq, seq, aggregatetype, aggregateid, 'too large' FROM outbox"
    ))
    .await;
    let peak = |arguments: &[&str]| {
        let (peak, process) = measure(outbox(&rig.url).args(arguments));
        assert!((1..96_000).contains(&peak), "{peak} kB for {arguments:?}");
        process
    };
    assert!(
        peak(&["verify", "--schemas", SCHEMAS])
            .output()
            .contains(&format!("{events} undelivered, {events} retained"))
    );
    assert!(
        peak(&["replay", "--all", "--to", "stdout"])
            .log()
            .contains(&format!("Replayed {events} events"))
    );
    assert_eq!(
        peak(&["dead", "list", "--limit", "2000"])
            .output()
            .lines()
            .count(),
        2 * events
    );
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn large_events_after_small_ones_on_sqlite() {
    pages_are_bounded_in_bytes(Rig::sqlite().await, "text", "hex(zeroblob(450000))", 1700).await;
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn large_events_after_small_ones_on_postgres() {
    pages_are_bounded_in_bytes(Rig::postgres().await, "json", "repeat('x', 900000)", 2000).await;
}
