//! One suite for every destination.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use axum::http::HeaderMap;
use cloudevents::{AttributesReader, AttributesWriter, Event};
use outbox_runtime::Envelope;
use percent_encoding::{CONTROLS, percent_decode_str, percent_encode};

use crate::brokers::kafka::Kafka;
use crate::brokers::nats::{NEW_CLUSTER, Nats, OLD_CLUSTER};
use crate::brokers::rabbitmq::RabbitMq;
use crate::brokers::sqs::Sqs;
use crate::brokers::webhook::Webhook;
use crate::brokers::{Broker, Cluster, Delivery, LIMIT, first_numbers};
use crate::rig::{Rig, until};

const ID: &str = "0193e6a2-7b1c-7000-8000-000000000001";
const KEY: &str = "é \"%41\r\nce-id: 1";
const PAYLOAD: &str = "{\"b\": 1.50,\r\n \"a\":\"\\u0000é\", \"n\":18446744073709551615}";
const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

macro_rules! suite {
    ($test:ident: $($name:ident = $broker:ty),* $(,)?) => {
        mod $test {
            use super::*;
            $(
                #[tokio::test(flavor = "multi_thread")]
                #[ignore = "needs PostgreSQL and a broker: run `cargo xtask test`"]
                async fn $name() {
                    $test(<$broker>::start().await).await;
                }
            )*
        }
    };
}

suite! {
    conforms: webhook = Webhook, kafka = Kafka, rabbitmq = RabbitMq, rabbitmq_quorum = RabbitMq<true>,
    nats = Nats, nats_old_cluster = Nats<OLD_CLUSTER>, nats_new_cluster = Nats<NEW_CLUSTER>, sqs = Sqs,
}

suite! {
    outlives_its_leader: kafka = Kafka<3>, nats_old_cluster = Nats<OLD_CLUSTER>, nats_new_cluster = Nats<NEW_CLUSTER>,
}

/// One test, since starting a broker takes longer than most of these.
async fn conforms(mut broker: impl Broker) {
    events_arrive_whole_and_in_order(Rig::postgres().await, &mut broker).await;
    an_oversized_event_holds_only_its_key(Rig::postgres().await, &mut broker).await;
    outages_park_nothing_and_heal(Rig::postgres().await, &mut broker).await;
}

async fn outlives_its_leader(mut broker: impl Cluster) {
    let rig = Rig::postgres().await;
    broker.create("order").await;
    let _relay = rig.relay(&broker.url(), &[]);
    rig.enqueue("order", dealt(0..60)).await;
    rig.until_rows("outbox", 0).await;

    let (is_killed, mut written) = (Cell::new(false), 60);
    let write = async {
        // The last ones are written after the kill, and the others around it.
        let mut is_last = false;
        while !is_last {
            is_last = is_killed.get();
            rig.enqueue("order", dealt(written..written + 900)).await;
            written += 900;
            until("fewer wait", async || {
                is_killed.get() || rig.count("outbox").await < 2000
            })
            .await;
        }
    };
    let kill = async {
        until("events are in flight", async || {
            rig.count("outbox").await > 0
        })
        .await;
        broker.kill_leader("order").await;
        is_killed.set(true);
    };
    tokio::join!(write, kill);
    rig.until_rows("outbox", 0).await;
    assert_eq!(
        first_numbers(&broker.take("order").await),
        expected(0..written)
    );
}

async fn enqueue_awkward_event(rig: &Rig, aggregate: &str) {
    rig.sql(format!(
        "INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers) VALUES \
         ('{ID}', '{aggregate}', '{KEY}', 'Noted é', 3, '{PAYLOAD}', '1970-01-01 01:00:01.5+01:00', \
         '{{\"Tenant\": \"é 7\", \"traceparent\": \"{TRACE}\"}}')"
    ))
    .await;
}

fn assert_is_the_awkward_event(envelope: &Envelope, by_the_sdk: &Event) {
    assert_eq!(
        (envelope.id().to_string().as_str(), envelope.key()),
        (ID, KEY)
    );
    assert_eq!((envelope.event_type(), envelope.version()), ("Noted é", 3));
    assert_eq!(envelope.time(), UNIX_EPOCH + Duration::from_millis(1500));
    assert_eq!(
        ["tenant", "traceparent", "source"].map(|name| envelope.header(name)),
        ["é 7", TRACE, "outbox"].map(Some)
    );
    assert_eq!(
        (
            by_the_sdk.id(),
            by_the_sdk.source().as_str(),
            by_the_sdk.ty()
        ),
        (ID, "outbox", "Noted é")
    );
    assert_eq!(
        (
            by_the_sdk.datacontenttype(),
            by_the_sdk.time().unwrap().timestamp_millis()
        ),
        (Some("application/json"), 1500)
    );
    let extension = |name| by_the_sdk.extension(name).map(ToString::to_string);
    assert_eq!(
        ["partitionkey", "dataversion"].map(|name| extension(name).unwrap()),
        [KEY, "3"]
    );
    // SQS has room for the trace only among the packed headers.
    assert!(
        extension("traceparent")
            .or(extension("headers"))
            .unwrap()
            .contains(TRACE)
    );
}

/// The SDK reads binary mode only from HTTP, and leaves the percent-decoding to its caller.
fn by_the_sdk(delivery: &Delivery) -> Event {
    const UNSAFE: &percent_encoding::AsciiSet = &CONTROLS.add(b'%');
    let headers = delivery
        .headers
        .iter()
        .map(|(name, value)| match name.strip_prefix("ce_") {
            Some(name) => (
                format!("ce-{name}"),
                percent_encode(value, UNSAFE).to_string().into_bytes(),
            ),
            None => (name.clone(), value.clone()),
        });
    let headers: HeaderMap = headers
        .map(|(name, value)| (name.parse().unwrap(), value.try_into().unwrap()))
        .collect();
    let mut event = cloudevents::binding::http::to_event(&headers, delivery.body.clone()).unwrap();
    let decode = |text: &str| percent_decode_str(text).decode_utf8().unwrap().into_owned();
    event.set_type(decode(event.ty()));
    event.set_extension(
        "partitionkey",
        decode(&event.extension("partitionkey").unwrap().to_string()),
    );
    event
}

/// The numbers below `events`, dealt out to 30 keys.
pub fn dealt(events: std::ops::Range<u32>) -> impl Iterator<Item = (u32, u32)> {
    events.map(|number| (number % 30, number))
}

pub fn expected(events: std::ops::Range<u32>) -> BTreeMap<String, Vec<u32>> {
    let mut keys = BTreeMap::<_, Vec<_>>::new();
    dealt(events).for_each(|(key, number)| keys.entry(key.to_string()).or_default().push(number));
    keys
}

async fn events_arrive_whole_and_in_order(rig: Rig, broker: &mut impl Broker) {
    let (awkward, plain) = ("awkward", "plain");
    broker.create(awkward).await;
    broker.create(plain).await;
    // The second time is a replay, inside JetStream's window for duplicates.
    for events in [0..300, 300..600] {
        enqueue_awkward_event(&rig, awkward).await;
        rig.enqueue(plain, dealt(events)).await;
        rig.relay(&broker.url(), &["--until-empty"])
            .succeeds()
            .await;
        assert_eq!(rig.count("outbox").await, 0);
    }
    let deliveries = broker.take(awkward).await;
    assert_eq!(
        (deliveries.len(), deliveries[0].body.as_slice()),
        (2, PAYLOAD.as_bytes())
    );
    assert_is_the_awkward_event(&deliveries[0].envelope(), &by_the_sdk(&deliveries[0]));
    assert_eq!(first_numbers(&broker.take(plain).await), expected(0..600));
}

#[tokio::test]
async fn stdout_prints_one_structured_event_a_line() {
    let rig = Rig::sqlite().await;
    enqueue_awkward_event(&rig, "order").await;
    rig.enqueue("order", dealt(0..3000)).await;
    let output = rig.say(&["relay", "--to", "stdout", "--until-empty"]);
    let (awkward, plain): (Vec<_>, Vec<_>) = output.lines().partition(|line| line.contains(ID));
    let envelope = Envelope::from_json(awkward[0].as_bytes()).unwrap();
    assert_eq!(envelope.payload(), PAYLOAD.replace("\r\n", "  ").as_bytes());
    assert_is_the_awkward_event(&envelope, &serde_json::from_str(awkward[0]).unwrap());
    let mut keys = BTreeMap::<_, Vec<u32>>::new();
    for envelope in plain
        .iter()
        .map(|line| Envelope::from_json(line.as_bytes()).unwrap())
    {
        keys.entry(envelope.key().to_owned())
            .or_default()
            .push(serde_json::from_slice(envelope.payload()).unwrap());
    }
    assert_eq!((keys, rig.count("outbox").await), (expected(0..3000), 0));
}

async fn an_oversized_event_holds_only_its_key(rig: Rig, broker: &mut impl Broker) {
    let aggregate = "sized";
    broker.create(aggregate).await;
    let large = format!("1{}", " ".repeat(2 * LIMIT));
    rig.enqueue(
        aggregate,
        [
            ("before", "1"),
            ("big", &large),
            ("after", "1"),
            ("big", "2"),
            ("big", "3"),
            ("after", "2"),
        ],
    )
    .await;
    rig.relay(&broker.url(), &["--until-empty"])
        .succeeds()
        .await;
    let status = rig.status();
    assert_eq!(
        [
            &status["pending"],
            &status["dead"],
            &status["parked"][0]["waiting"]
        ],
        [2, 1, 2],
        "{status}"
    );

    broker.raise_limit(aggregate).await;
    assert_eq!(
        rig.say(&["dead", "retry", "--all"]),
        "Queued 1 event again.\n"
    );
    rig.relay(&broker.url(), &["--until-empty"])
        .succeeds()
        .await;
    let numbers = first_numbers(&broker.take(aggregate).await);
    assert_eq!(
        [&numbers["before"][..], &numbers["big"], &numbers["after"]],
        [&[1][..], &[1, 2, 3], &[1, 2]]
    );
}

async fn outages_park_nothing_and_heal(rig: Rig, broker: &mut impl Broker) {
    let is_failing = async |aggregate| {
        rig.until_rows(
            &format!("outbox_relays WHERE trouble LIKE '{aggregate}: %'"),
            1,
        )
        .await;
    };
    let is_well = async || {
        rig.until_rows("outbox", 0).await;
        rig.until_rows("outbox_relays WHERE trouble IS NULL", 1)
            .await;
    };
    broker.create("order").await;
    let relay = rig.relay(&broker.url(), &[]);

    // Nothing takes this aggregate yet.
    rig.enqueue("missing", dealt(0..60)).await;
    rig.enqueue("order", dealt(0..60)).await;
    is_failing("missing").await;
    rig.until_rows("outbox WHERE aggregatetype = 'order'", 0)
        .await;
    assert_eq!(rig.count("outbox").await, 60);
    broker.create("missing").await;
    is_well().await;
    assert_eq!(
        first_numbers(&broker.take("missing").await),
        expected(0..60)
    );

    broker.go_silent();
    rig.enqueue("order", dealt(60..120)).await;
    until("it logs the silence", async || {
        relay.log().contains("outbox.event.order")
    })
    .await;
    is_well().await;

    for events in [120..600, 600..1080] {
        rig.enqueue("order", dealt(events.start..events.end - 60))
            .await;
        broker.stop();
        rig.enqueue("order", dealt(events.end - 60..events.end))
            .await;
        is_failing("order").await;
        broker.restart();
        is_well().await;
    }
    assert_eq!(
        first_numbers(&broker.take("order").await),
        expected(0..1080)
    );
    assert!(
        !relay.log().contains("parked")
            && !relay.log().contains("guest")
            && !relay.log().contains("hunter2")
    );
}
