//! What is particular to NATS.

use async_nats::jetstream::stream::{Config, DiscardPolicy, RetentionPolicy};
use outbox_testbed::free_port;

use crate::brokers::nats::{NEW_CLUSTER, Nats, OLD_CLUSTER, stream};
use crate::brokers::{Broker, LIMIT, first_numbers};
use crate::rig::{Rig, until};

/// A work queue refuses before it replicates, and other streams after.
async fn a_full_stream_loses_nothing<const SERVER: u8>() {
    let mut nats = Nats::<SERVER>::start().await;
    for (aggregate, retention) in [
        ("limits", RetentionPolicy::Limits),
        ("queue", RetentionPolicy::WorkQueue),
    ] {
        let rig = Rig::postgres().await;
        let with_room_for = |max_messages| Config {
            max_messages,
            retention,
            discard: DiscardPolicy::New,
            ..stream(aggregate, LIMIT)
        };
        nats.configure(with_room_for(10)).await;
        rig.enqueue(aggregate, (0..100).map(|number| (number % 20, number)))
            .await;

        // The second relay sends the ids that the stream has refused.
        for _ in 0..2 {
            let mut relay = rig.relay(&nats.url(), &[]);
            let is_refused = async || relay.log().contains("maximum messages exceeded");
            until("it is refused, or has dropped events", async || {
                is_refused().await || rig.count("outbox").await < 90
            })
            .await;
            relay.signal("TERM");
            relay.succeeds().await;
            assert_eq!(
                rig.count("outbox").await
                    + i64::try_from(nats.take(aggregate).await.len()).unwrap(),
                100
            );
        }

        // The window for duplicates is longer than this waits.
        nats.configure(Config {
            duplicate_window: std::time::Duration::from_secs(3600),
            ..with_room_for(1000)
        })
        .await;
        rig.relay(&nats.url(), &["--until-empty"]).succeeds().await;
        let numbers = first_numbers(&nats.take(aggregate).await);
        assert!(
            numbers.len() == 20
                && numbers
                    .values()
                    .all(|numbers| numbers.len() == 5 && numbers.is_sorted())
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and NATS: run `cargo xtask test`"]
async fn a_full_replicated_stream_loses_nothing_on_2_10() {
    a_full_stream_loses_nothing::<OLD_CLUSTER>().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and NATS: run `cargo xtask test`"]
async fn a_full_replicated_stream_loses_nothing_on_the_newest() {
    a_full_stream_loses_nothing::<NEW_CLUSTER>().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs NATS: run `cargo xtask test`"]
async fn hosts_that_are_down_are_passed_over_and_tls_is_never_dropped() {
    let (rig, mut nats) = (Rig::sqlite().await, <Nats>::start().await);
    nats.create("order").await;
    let down = [(); 3]
        .map(|()| format!("nats://127.0.0.1:{},", free_port()))
        .concat();
    for _ in 0..4 {
        rig.enqueue("order", [("k", 1)]).await;
        let mut relay = rig.relay(&format!("{down}{}", nats.url()), &["--until-empty"]);
        relay.succeeds().await;
        assert!(!relay.log().contains("cannot publish"), "{}", relay.log());
    }

    rig.enqueue("order", [("k", 1)]).await;
    let certificates = crate::tls::Certificates::new();
    let relay = rig.relay(
        &format!("{}&ca_file={}", nats.url(), certificates.path("ca.pem")),
        &[],
    );
    relay.until_logged("cannot publish").await;
    assert_eq!(rig.count("outbox").await, 1);
}
