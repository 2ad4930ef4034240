//! Several events of one key in flight, on the brokers that keep their order.

use std::cell::Cell;
use std::ops::Range;

use async_nats::jetstream::stream::{Config, DiscardPolicy};
use outbox_testbed::Proxy;

use crate::brokers::kafka::Kafka;
use crate::brokers::nats::{NEW_CLUSTER, NEW_SINGLE, Nats, stream};
use crate::brokers::{Broker, Cluster, LIMIT, first_numbers};
use crate::rig::{Rig, until};

/// Many of these batches are in flight at once, and each fits the topic's limit.
const SMALL_BATCHES: &str = "&batch.size=8000";

/// Events of one key. The number `large` has so much white space after it.
fn events(numbers: Range<u32>, large: u32, padding: usize) -> impl Iterator<Item = (char, String)> {
    numbers.map(move |number| {
        let padding = " ".repeat(if number == large { padding } else { 0 });
        ('k', format!("{number}{padding}"))
    })
}

async fn assert_has(broker: &mut impl Broker, aggregate: &str, numbers: Range<u32>) {
    let mut first = first_numbers(&broker.take(aggregate).await);
    assert_eq!(
        first.remove("k").unwrap_or_default(),
        numbers.collect::<Vec<_>>()
    );
}

fn round_trips(proxies: &[Proxy]) -> u32 {
    proxies.iter().map(Proxy::round_trips).sum()
}

async fn deliver(broker: &mut impl Broker, aggregate: &str, options: &str) {
    let rig = Rig::postgres().await;
    rig.enqueue(aggregate, events(0..1200, 0, 0)).await;
    let url = broker.url() + options;
    rig.relay(&url, &["--until-empty"]).succeeds().await;
    assert_has(broker, aggregate, 0..1200).await;
}

/// The refused event is a producer's first, its second, or far into a run.
async fn nothing_lands_after_a_refused_event(broker: &mut impl Broker, options: &str) {
    for refused in [0, 1, 150] {
        let (rig, aggregate) = (Rig::postgres().await, &format!("refused{refused}"));
        let url = broker.url() + options;
        broker.create(aggregate).await;
        rig.enqueue(aggregate, events(0..400, refused, 2 * LIMIT))
            .await;
        rig.relay(&url, &["--until-empty"]).succeeds().await;
        assert_has(broker, aggregate, 0..refused).await;
        assert_eq!(rig.count("outbox").await, i64::from(400 - refused));

        broker.raise_limit(aggregate).await;
        rig.say(&["dead", "retry", "--all"]);
        rig.relay(&url, &["--until-empty"]).succeeds().await;
        assert_has(broker, aggregate, 0..400).await;
    }
}

/// The key always has a backlog, so each fault meets a run.
async fn lost_connections_and_leaders_keep_the_order(broker: &mut impl Cluster, options: &str) {
    let rig = Rig::postgres().await;
    broker.create("lost").await;
    let url = format!("{}{options}&events_per_key=200", broker.url());
    let _relay = rig.relay(&url, &[]);
    let (written, is_done) = (Cell::new(0), Cell::new(false));
    let write = async {
        while !is_done.get() {
            let next = written.get() + 400;
            rig.enqueue("lost", events(written.get()..next, 0, 0)).await;
            written.set(next);
            until("fewer wait", async || rig.count("outbox").await < 1000).await;
        }
    };
    let disturb = async {
        let flows = async || {
            let goal = written.get() + 1200;
            until("events flow", async || written.get() > goal).await;
        };
        flows().await;
        broker.go_silent();
        flows().await;
        broker.kill_leader("lost").await;
        is_done.set(true);
    };
    tokio::join!(write, disturb);
    rig.until_rows("outbox", 0).await;
    assert_has(broker, "lost", 0..written.get()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Kafka: run `cargo xtask test`"]
async fn kafka_keeps_the_order_of_a_run() {
    let mut kafka = Kafka::<3>::start().await;
    for (aggregate, options, has_runs) in [
        ("runs", SMALL_BATCHES, true),
        ("single", "&events_per_key=1", false),
        ("unsafe", "&enable.idempotence=false", false),
    ] {
        kafka.create(aggregate).await;
        let before = round_trips(&kafka.proxies);
        deliver(&mut kafka, aggregate, options).await;
        assert_eq!(
            round_trips(&kafka.proxies) - before < 1200,
            has_runs,
            "{options}"
        );
    }
    nothing_lands_after_a_refused_event(&mut kafka, SMALL_BATCHES).await;
    lost_connections_and_leaders_keep_the_order(&mut kafka, SMALL_BATCHES).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and NATS: run `cargo xtask test`"]
async fn a_replicated_stream_keeps_the_order_of_a_run() {
    let mut nats = Nats::<NEW_CLUSTER>::start().await;
    nothing_lands_after_a_refused_event(&mut nats, "").await;
    a_small_event_does_not_pass_one_that_has_no_room(&mut nats).await;
    lost_connections_and_leaders_keep_the_order(&mut nats, "").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and NATS: run `cargo xtask test`"]
async fn only_a_stream_that_allows_batches_gets_them() {
    let mut nats = Nats::<NEW_SINGLE>::start().await;
    for (aggregate, is_atomic) in [("atomic", true), ("plain", false)] {
        nats.configure_with(stream(aggregate, LIMIT), is_atomic)
            .await;
        deliver(&mut nats, aggregate, "").await;
        let stored = nats.take(aggregate).await;
        let batched = stored
            .iter()
            .filter(|one| one.headers.contains_key("Nats-Batch-Id"));
        assert_eq!(
            (stored.len(), batched.count()),
            (1200, if is_atomic { 1200 } else { 0 })
        );
    }
    a_small_event_does_not_pass_one_that_has_no_room(&mut nats).await;
}

async fn a_small_event_does_not_pass_one_that_has_no_room<const SERVER: u8>(
    nats: &mut Nats<SERVER>,
) {
    let with_room_for = |max_bytes| Config {
        max_bytes,
        discard: DiscardPolicy::New,
        ..stream("full", LIMIT)
    };
    nats.configure(with_room_for(15_000)).await;
    let rig = Rig::postgres().await;
    rig.enqueue("full", events(0..20, 10, 14_000)).await;
    let mut relay = rig.relay(&nats.url(), &["--until-empty"]);
    until("it is refused, or has dropped events", async || {
        relay.log().contains("maximum bytes exceeded") || rig.count("outbox").await < 10
    })
    .await;
    assert_has(nats, "full", 0..10).await;

    nats.configure(with_room_for(1 << 20)).await;
    relay.succeeds().await;
    assert_has(nats, "full", 0..20).await;
}
