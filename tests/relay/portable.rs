//! Dump and restore, or an upgrade, loses and reorders nothing.

use outbox_relay::Selection;
use outbox_testbed::{Postgres, run};

use crate::rig::{Answer, Rig, number, one, suite};

/// Leaves 1 parked, 2 behind it, and 3 and 4 in the queue, though 4 was inserted first.
async fn fill(rig: &Rig) {
    rig.sink.answer_if(Answer::Reject, |message| number(message) == 1);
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
