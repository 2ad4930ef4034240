//! One outbox with several destinations.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use outbox_relay::{Failure, Message, Outbox, Relay, Selection, Sink};
use tokio::sync::oneshot;

use crate::brokers::webhook::Webhook;
use crate::brokers::{Broker, first_numbers};
use crate::conformance::{dealt, expected};
use crate::rig::{Process, Rig, on_each_database, outbox, recorder, until};

on_each_database!(
    a_destination_that_is_down_delays_only_its_aggregates,
    a_retry_by_another_relay_goes_only_to_the_destination_that_rejected,
    a_fleet_adds_a_route_one_relay_at_a_time,
);

#[derive(Clone)]
struct Place(&'static str, Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    got: BTreeMap<String, Vec<u32>>,
    /// What it answers for the payload 0, and for any other.
    refusals: [Option<Failure>; 2],
}

impl Place {
    fn new(name: &'static str) -> Self {
        Self(name, Arc::default())
    }

    fn refuse(&self, refusals: [Option<Failure>; 2]) {
        self.1.lock().unwrap().refusals = refusals;
    }

    /// Every delivery, duplicates too.
    fn got(&self, aggregate: &str) -> BTreeMap<String, Vec<u32>> {
        let got = self.1.lock().unwrap().got.clone().into_iter();
        got.filter_map(|(key, numbers)| Some((key.strip_prefix(aggregate)?.to_owned(), numbers)))
            .collect()
    }
}

impl Sink for Place {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        let (mut state, number) = (
            self.1.lock().unwrap(),
            serde_json::from_slice(message.payload()).unwrap(),
        );
        state.refusals[usize::from(number != 0)]
            .clone()
            .map_or(Ok(()), Err)?;
        state
            .got
            .entry([message.aggregate(), message.key()].concat())
            .or_default()
            .push(number);
        Ok(())
    }

    fn destination(&self) -> String {
        self.0.to_owned()
    }
}

async fn relay(rig: &Rig, to: &Place) -> Relay {
    Relay::new(Outbox::connect(&rig.url).await.unwrap(), to.clone()).lease(Duration::from_secs(3))
}

/// The relay runs until the future is awaited.
fn start(relay: Relay) -> impl Future<Output = ()> {
    let (stop, stopped) = oneshot::channel::<()>();
    let running = tokio::spawn(relay.run_until(async { drop(stopped.await) }));
    async move {
        drop(stop);
        running.await.unwrap().unwrap();
    }
}

async fn a_destination_that_is_down_delays_only_its_aggregates(rig: Rig) {
    let [broker, audit, bank] = ["broker", "audit", "bank"].map(Place::new);
    audit.refuse([Some(Failure::outage("down")), Some(Failure::outage("down"))]);
    let (metrics, label) = (recorder(), rig.url.len().to_string() + &rig.url[..6]);
    // Small batches make it drop the stuck events from memory, and read them again.
    let relay = relay(&rig, &broker)
        .await
        .also(audit.clone())
        .route("pay*", bank.clone())
        .batch_size(20);
    let running = start(relay.metrics_label(&label));
    rig.enqueue("order", dealt(0..600)).await;
    rig.enqueue("payment", dealt(0..300)).await;
    rig.until_rows("outbox", 600).await;
    rig.until_rows("outbox_relays WHERE trouble = 'order: audit: down'", 1)
        .await;
    let is_down = format!(r#"outbox_route_up{{relay="{label}",destination="audit"}} 0"#);
    until("the metrics say which", async || {
        metrics.render().contains(&is_down)
    })
    .await;
    assert_eq!(
        rig.status()["relays"][0]["destinations"],
        serde_json::json!(["broker", "audit", "bank for pay*"])
    );

    audit.refuse([None, None]);
    rig.until_rows("outbox", 0).await;
    running.await;
    assert_eq!(
        [broker.got("order"), audit.got("order")],
        [expected(0..600), expected(0..600)]
    );
    assert_eq!(
        (
            bank.got("payment"),
            bank.got("order").len(),
            broker.got("payment").len()
        ),
        (expected(0..300), 0, 0)
    );
}

async fn a_retry_by_another_relay_goes_only_to_the_destination_that_rejected(rig: Rig) {
    let [broker, audit] = ["broker", "audit"].map(Place::new);
    audit.refuse([Some(Failure::rejection("too large")), None]);
    broker.refuse([Some(Failure::outage("down")), None]);
    rig.enqueue("order", dealt(0..90)).await;
    // It is not parked while the broker lacks it, since an operator could then discard it.
    let running = start(relay(&rig, &broker).await.also(audit.clone()));
    rig.until_rows("outbox", 3).await;
    rig.until_rows("outbox_relays WHERE trouble = 'order: broker: down'", 1)
        .await;
    assert_eq!(rig.count("outbox_parked").await, 0);
    broker.refuse([None, None]);
    rig.until_rows("outbox_parked WHERE reason IS NOT NULL", 1)
        .await;
    running.await;
    assert_eq!(rig.status()["parked"][0]["error"], "audit: too large");
    assert!(
        rig.say(&["find", "--key", "0"])
            .contains("confirmed by: broker")
    );

    audit.refuse([None, None]);
    let running = start(relay(&rig, &audit).await.also(broker.clone()));
    Outbox::connect(&rig.url)
        .await
        .unwrap()
        .retry(&Selection::All)
        .await
        .unwrap();
    rig.until_rows("outbox", 0).await;
    running.await;
    assert_eq!(
        [broker.got("order"), audit.got("order")],
        [expected(0..90), expected(0..90)]
    );
    let running = start(relay(&rig, &broker).await.also(audit));
    rig.until_rows("outbox_confirmed", 0).await;
    running.await;
}

async fn a_fleet_adds_a_route_one_relay_at_a_time(rig: Rig) {
    let [broker, audit] = ["broker", "audit"].map(Place::new);
    let old = start(relay(&rig, &broker).await);
    rig.until_rows("outbox_relays WHERE partitions <> 0", 1)
        .await;
    let with_audit = async || relay(&rig, &broker).await.also(audit.clone());
    let new = with_audit().await;
    let (monitor, new) = (new.monitor(), start(new));
    until("the new relay has taken over", async || {
        monitor.stats().partitions > 0
    })
    .await;
    rig.enqueue("order", dealt(0..90)).await;
    rig.until_rows("outbox", 0).await;

    // The old relay does not stand in for the new one.
    new.await;
    rig.enqueue("order", dealt(90..180)).await;
    rig.until_rows(
        "outbox_relays WHERE trouble LIKE '%to be restarted with the routes%'",
        1,
    )
    .await;
    let new = start(with_audit().await);
    rig.until_rows("outbox", 0).await;
    let refusal = relay(&rig, &broker).await.run().await.unwrap_err();
    assert!(
        refusal.to_string().contains("broker and audit"),
        "{refusal}"
    );
    tokio::join!(old, new);
    assert_eq!(
        [broker.got("order"), audit.got("order")],
        [expected(0..180), expected(0..180)]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn flags_and_the_file_give_routes_to_the_relay_and_to_a_replay() {
    let (rig, mut hook) = (Rig::sqlite().await, Webhook::start().await);
    for aggregate in ["order", "payment", "user"] {
        hook.create(aggregate).await;
        rig.enqueue(aggregate, dealt(0..30)).await;
    }
    let file = rig.files.path().join("outbox.toml");
    std::fs::write(
        &file,
        format!(
            "[[route]]\r\naggregate = 'pay*, order'\r\nto = '{}'\r\noptions.concurrency = 4",
            hook.url()
        ),
    )
    .unwrap();
    let config = ["--config", file.to_str().unwrap()];
    let mut relay = Process::spawn(outbox(&rig.url).args(config).args([
        "relay",
        "--route",
        "order=stdout",
        "--retain",
        "1h",
    ]));
    rig.until_rows("outbox", 30).await;
    until("status says why", async || {
        rig.say(&["status"])
            .contains("user: no route takes this aggregate")
    })
    .await;
    relay.signal("TERM");
    relay.succeeds().await;
    assert_eq!(relay.events().len(), 30);
    for aggregate in ["order", "payment"] {
        assert_eq!(first_numbers(&hook.take(aggregate).await), expected(0..30));
    }

    let replay = |more: &[&str]| {
        String::from_utf8(
            rig.outbox(&[&config, &["replay", "--all"], more].concat())
                .stderr,
        )
        .unwrap()
    };
    assert!(replay(&[]).starts_with("Replayed 60 events to http://127.0.0.1"));
    assert_eq!(
        replay(&["--route", "pay*=stdout"]),
        "Replayed 30 events to stdout.\n"
    );
    assert!(
        replay(&[
            "--to",
            "stdout",
            "--to",
            &hook.url(),
            "--option",
            "header.a=secret"
        ])
        .contains("unclear which destination")
    );
    let swapped = replay(&["--route", "https://hook/secret?a=stdout"]);
    assert!(
        swapped.contains("as its pattern") && !swapped.contains("secret"),
        "{swapped}"
    );
}
