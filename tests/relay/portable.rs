//! Dump and restore, or an upgrade, loses and reorders nothing.

use outbox_relay::Selection;
use outbox_testbed::{Postgres, run};

use crate::rig::{Answer, Rig, number, one, suite, until};

/// Leaves 1 parked, 2 behind it, and 3 and 4 in the queue, though 4 was inserted first.
async fn fill(rig: &Rig) {
    rig.sink
        .answer_if(Answer::Reject, |message| number(message) == 1);
    rig.enqueue_many("order", "'k'", 2).await;
    rig.relay().until_empty().run().await.unwrap();
    let slow = rig.begin(one("k", 4)).await;
    rig.enqueue("k", 3).await;
    slow.commit().await.unwrap();
    rig.sink.recover();
}

async fn finish(rig: &Rig) {
    rig.enqueue("k", 5).await;
    rig.enqueue("other", 1).await;
    rig.sink.until("other", &[1]).await;
    assert_eq!(rig.outbox.retry(&Selection::All).await.unwrap(), 1);
    rig.sink.until("k", &[1, 2, 3, 4, 5]).await;
    rig.until_empty().await;
}

suite! { [postgres]
    async fn a_dump_restores_into_a_new_cluster(rig) {
        fill(&rig).await;
        let (cluster, dump) = (Postgres::start(&[]), tempfile::NamedTempFile::new().unwrap());
        let url = cluster.create_database();
        run(cluster.client("pg_dump").args(["--format=custom", &rig.url, "--file"]).arg(dump.path()));
        run(cluster.client("pg_restore").args(["--exit-on-error", "--dbname", &url]).arg(dump.path()));
        let restored = Rig::on(url).await.in_mode(rig.mode);
        let relay = restored.start().await;
        finish(&restored).await;
        relay.stop().await;
    }

    async fn sequences_may_be_reset_before_a_relay_starts(rig) {
        fill(&rig).await;
        rig.sql("ALTER SEQUENCE outbox_position RESTART; ALTER SEQUENCE outbox_seq RESTART").await;
        let _relay = rig.start().await;
        rig.until_rows("outbox_parked", 4).await;
        finish(&rig).await;
    }

    async fn sequences_may_be_reset_under_a_running_relay(rig) {
        fill(&rig).await;
        let _relay = rig.start().await;
        rig.until_rows("outbox_parked", 4).await;
        rig.sql("SELECT setval('outbox_position', 1), setval('outbox_seq', 1)").await;
        finish(&rig).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn positions_that_a_failover_gives_out_again_keep_their_order() {
    let rig = Rig::postgres(Postgres::shared()).await;
    rig.sink
        .answer_if(Answer::Hold, |message| message.key() == "lost");
    let relay = rig.start().await;
    rig.enqueue("lost", 1).await;
    until("it is in flight", async || rig.sink.in_flight() == 1).await;
    // The new server has never had that event.
    let relays =
        "pg_stat_activity WHERE datname = current_database() AND application_name = 'outbox'";
    rig.sql(format!(
        "TRUNCATE outbox, outbox_queue; SELECT setval('outbox_position', 4294967296), setval('outbox_seq', 4294967296); \
         {} {} SELECT pg_terminate_backend(pid) FROM {relays}",
        one("k", 1),
        one("k", 2)
    ))
    .await;
    rig.enqueue("k", 3).await;
    let renewed = "outbox_relays WHERE renewed_at > (SELECT max(enqueued_at) + interval '1 second' FROM outbox)";
    until("it is back", async || {
        rig.count(renewed).await == 1 || !rig.sink.numbers("k").is_empty()
    })
    .await;
    rig.sink.recover();
    rig.sink.until("k", &[1, 2, 3]).await;
    relay.stop().await;
}
