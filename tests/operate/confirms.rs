//! An event leaves the outbox only once its destination really has it.

use std::fs::{self, File};

use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{Config, RetentionPolicy};
use futures_util::future::join_all;
use outbox_testbed::{Fault, NatsVersion, Proxy, free_port, run};

use crate::brokers::kafka::Kafka;
use crate::brokers::nats::{NEW_SINGLE, Nats, connect, stream};
use crate::brokers::rabbitmq::RabbitMq;
use crate::brokers::webhook::Webhook;
use crate::brokers::{Broker, LIMIT, first_numbers};
use crate::rig::{Rig, eventually, outbox, until};

/// One request is spoilt while others are in flight. Each case has an aggregate, a database and a relay of its own.
#[derive(Debug)]
struct Case {
    /// The first payload. No request of another case holds one of this case's numbers.
    first: u32,
    fault: Fault,
    is_new_connection: bool,
    /// How many events each key has at once, and which of the first key's is spoilt.
    run: (u32, u32),
}

fn cases(runs: &[(u32, u32)]) -> Vec<Case> {
    let mut cases = Vec::new();
    for fault in [Fault::Refuse, Fault::Delay, Fault::Drop] {
        for (is_new_connection, run) in [true, false]
            .into_iter()
            .flat_map(|is| runs.iter().map(move |run| (is, *run)))
        {
            let first = 1_700_000_000 + 1000 * u32::try_from(cases.len()).unwrap();
            cases.push(Case {
                first,
                fault,
                is_new_connection,
                run,
            });
        }
    }
    cases
}

impl Case {
    fn aggregate(&self) -> String {
        format!("case{}", self.first / 1000 % 1000)
    }

    async fn run(&self, url: &str, proxy: &Proxy) {
        let (rig, (length, spoilt)) = (Rig::sqlite().await, self.run);
        let enqueue = async |key: char, from: u32| {
            let numbers = self.first + from..self.first + from + length;
            rig.enqueue(&self.aggregate(), numbers.map(|number| (key, number)))
                .await;
        };
        // Kafka takes any first batch of a producer only where the partition is not empty.
        let mut relay = rig.relay(url, &[]);
        enqueue('w', 0).await;
        rig.until_rows("outbox", 0).await;
        if self.is_new_connection {
            relay.signal("TERM");
            relay.succeeds().await;
            relay = rig.relay(url, &[]);
        }
        let text = (self.first + 100 + spoilt).to_string();
        proxy.spoil(&text, self.fault);
        enqueue('a', 100).await;
        until("the request is spoilt", async || proxy.has_spoilt(&text)).await;
        enqueue('b', 200).await;
        enqueue('a', 100 + length).await;
        rig.until_rows("outbox", 0).await;
        drop(relay);
    }
}

async fn nothing_is_lost(broker: &mut impl Broker, proxy: &Proxy, cases: &[Case]) {
    let url = broker.url();
    join_all(cases.iter().map(|case| case.run(&url, proxy))).await;
    for case in cases {
        let keys = first_numbers(&broker.take(&case.aggregate()).await);
        let numbers =
            |from, length| (case.first + from..case.first + from + length).collect::<Vec<_>>();
        assert_eq!(
            keys.get("a"),
            Some(&numbers(100, 2 * case.run.0)),
            "{case:?}"
        );
        assert_eq!(keys.get("b"), Some(&numbers(200, case.run.0)), "{case:?}");
    }
}

async fn on_each_aggregate<B: Broker>(runs: &[(u32, u32)], proxy: fn(&B) -> &Proxy) {
    let (mut broker, cases) = (B::start().await, cases(runs));
    for case in &cases {
        broker.create(&case.aggregate()).await;
    }
    let proxy = proxy(&broker).clone();
    nothing_is_lost(&mut broker, &proxy, &cases).await;
}

/// A single event, a run's first event, and one in its middle.
const RUNS: [(u32, u32); 3] = [(1, 0), (8, 0), (8, 3)];

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka: run `cargo xtask test`"]
async fn kafka_loses_no_spoilt_request() {
    let (mut kafka, cases) = (Kafka::<1>::start().await, cases(&RUNS));
    for case in &cases {
        kafka.create_with(&case.aggregate(), 1).await;
    }
    let proxy = kafka.proxies[0].clone();
    nothing_is_lost(&mut kafka, &proxy, &cases).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs NATS: run `cargo xtask test`"]
async fn nats_loses_no_spoilt_request() {
    on_each_aggregate::<Nats<NEW_SINGLE>>(&RUNS, |nats| &nats.proxies[0]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ: run `cargo xtask test`"]
async fn rabbitmq_loses_no_spoilt_request() {
    on_each_aggregate::<RabbitMq>(&RUNS[..1], |rabbitmq| &rabbitmq.proxy).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_webhook_loses_no_spoilt_request() {
    on_each_aggregate::<Webhook>(&RUNS[..1], |webhook| &webhook.proxy).await;
}

/// The stream is on `hub`, and the relay connects to `url`.
async fn events_wait_for_a_consumer(hub: u16, url: &str) {
    let (rig, context) = (Rig::sqlite().await, connect(hub).await.unwrap());
    let subjects = vec!["outbox.event.*".to_owned()];
    let config = Config {
        retention: RetentionPolicy::Interest,
        subjects,
        ..stream("order", LIMIT)
    };
    let mut stream = context.create_stream(config).await.unwrap();
    let consumer = |name: &str| pull::Config {
        durable_name: Some(name.to_owned()),
        filter_subject: format!("outbox.event.{name}"),
        ..pull::Config::default()
    };
    stream.create_consumer(consumer("other")).await.unwrap();
    rig.enqueue("order", (0..10).map(|number| (number % 2, number)))
        .await;
    let relay = rig.relay(url, &[]);
    until("it waits, or has lost the events", async || {
        relay.log().contains("create the consumer") || rig.count("outbox").await < 10
    })
    .await;
    assert_eq!(rig.count("outbox").await, 10);

    stream.create_consumer(consumer("order")).await.unwrap();
    rig.until_rows("outbox", 0).await;
    assert_eq!(stream.info().await.unwrap().state.messages, 10);

    stream.delete_consumer("order").await.unwrap();
    rig.enqueue("order", [(0, 10)]).await;
    let waits = "outbox_relays WHERE trouble LIKE '%create the consumer%'";
    rig.until_rows(waits, 1).await;
    assert_eq!(rig.count("outbox").await, 1);
}

fn nats_with(files: &tempfile::TempDir, name: &str, settings: &str) -> outbox_testbed::Nats {
    let path = files.path().join(name);
    fs::write(&path, settings).unwrap();
    outbox_testbed::Nats::of_version(NatsVersion::Newest, &["-c", path.to_str().unwrap()])
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs NATS: run `cargo xtask test`"]
async fn a_stream_with_interest_retention_gets_no_event_without_a_consumer() {
    let nats = outbox_testbed::Nats::start(&[]);
    events_wait_for_a_consumer(nats.port, &format!("nats://127.0.0.1:{}", nats.port)).await;

    let (files, port) = (tempfile::tempdir().unwrap(), free_port());
    let hub = nats_with(
        &files,
        "hub",
        &format!("jetstream {{ domain: hub }}\nleafnodes {{ listen: '127.0.0.1:{port}' }}"),
    );
    let remote = format!(
        "jetstream {{ domain: leaf }}\nleafnodes {{ remotes: [{{ url: 'nats://127.0.0.1:{port}' }}] }}"
    );
    let leaf = nats_with(&files, "leaf", &remote);
    events_wait_for_a_consumer(hub.port, &format!("nats://127.0.0.1:{}", leaf.port)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs NATS: run `cargo xtask test`"]
async fn a_login_that_cannot_inspect_streams_is_told_so() {
    let rig = Rig::sqlite().await;
    let users = "no_auth_user: admin\nauthorization { users: [{ user: admin, password: a }, \
                 { user: relay, password: r, permissions: { publish: 'outbox.>' } }] }";
    let nats = nats_with(&rig.files, "users", users);
    let create = async || {
        Ok(connect(nats.port)
            .await?
            .create_stream(stream("order", LIMIT))
            .await?)
    };
    eventually("the stream exists", create).await;
    rig.enqueue("order", [("k", 1)]).await;
    let url = format!("nats://relay:r@127.0.0.1:{}?timeout_ms=500", nats.port);
    let mut relay = rig.relay(&url, &[]);
    relay
        .until_logged("may not publish to $JS.API.STREAM.NAMES")
        .await;
    relay.signal("TERM");
    relay.succeeds().await;
    assert_eq!(rig.count("outbox").await, 1);
    rig.relay(&format!("{url}&inspect_streams=false"), &["--until-empty"])
        .succeeds()
        .await;
}

#[tokio::test]
async fn half_a_line_in_a_file_spoils_no_later_event() {
    let rig = Rig::sqlite().await;
    let path = rig.files.path().join("events");
    fs::write(&path, r#"{"datacontenttype":"appl"#).unwrap();
    for number in 1..=2 {
        rig.enqueue("order", [("k", number)]).await;
        let file = File::options().append(true).open(&path).unwrap();
        run(outbox(&rig.url)
            .args(["relay", "--to", "stdout", "--until-empty"])
            .stdout(file));
    }
    let text = fs::read_to_string(path).unwrap();
    let events = text
        .lines()
        .skip(1)
        .filter(|line| cfg!(target_os = "linux") || !line.is_empty());
    let numbers =
        events.map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["data"].clone());
    assert_eq!(numbers.collect::<Vec<_>>(), [1, 2]);
}
