//! Pending events that are stuck, and that an operator gives up on.

use outbox_relay::{Error, Selection};
use outbox_runtime::EventId;

use crate::rig::{Answer, Rig, number, suite, until};

async fn id_of(rig: &Rig, key: &str, number: u32) -> EventId {
    let sql = format!(
        "SELECT CAST(id AS text) FROM outbox WHERE aggregateid = '{key}' AND CAST(payload AS text) = '{number}'"
    );
    sqlx::query_scalar::<_, String>(rig.spell(sql))
        .fetch_one(&rig.pool)
        .await
        .unwrap()
        .parse()
        .unwrap()
}

suite! { [everywhere]
    async fn a_relay_drops_what_it_retries_and_the_key_goes_on_in_order(rig) {
        rig.sink.answer_if(Answer::Outage, |message| number(message) == 1);
        let relay = rig.start().await;
        rig.enqueue_many("order", "'a'", 4).await;
        rig.enqueue_many("order", "'b'", 2).await;
        until("both keys fail", async || relay.monitor.stats().failures >= 4).await;
        let (a, b) = (id_of(&rig, "a", 1).await, id_of(&rig, "b", 1).await);
        assert!(rig.outbox.status().await.unwrap().next.iter().map(|event| event.id).eq([a, b]));

        assert_eq!(rig.outbox.discard(&Selection::All, "").await.unwrap(), 0);
        assert!(matches!(rig.outbox.retry(&Selection::Ids(vec![a])).await, Err(Error::NotParked { .. })));
        assert_eq!(rig.outbox.discard(&Selection::Ids(vec![a, id_of(&rig, "a", 3).await]), "stuck").await.unwrap(), 2);
        rig.enqueue("a", 5).await;
        rig.sink.until("a", &[2, 4, 5]).await;
        assert!(rig.sink.numbers("b").is_empty());
        assert_eq!(rig.count("outbox_discarded WHERE reason = 'stuck' AND error = 'it was pending'").await, 2);

        rig.outbox.discard(&Selection::Ids(vec![b]), "").await.unwrap();
        rig.sink.until("b", &[2]).await;
        rig.until_rows(if rig.is_postgres() { "outbox_queue" } else { "outbox" }, 0).await;
        until("it is ready", async || relay.monitor.is_ready()).await;
    }

    async fn one_that_is_in_flight_holds_its_key_until_the_answer_and_is_not_tried_again(rig) {
        rig.sink.answer(|message| match (message.key(), number(message)) {
            ("held", 1) => Answer::Hold,
            ("signal", 1) => Answer::Outage,
            _ => Answer::Confirm,
        });
        let relay = rig.start().await;
        rig.enqueue_many("order", "'held'", 2).await;
        until("it is in flight", async || rig.sink.in_flight() == 1).await;
        rig.enqueue_many("order", "'signal'", 2).await;
        // By then, the first has had no answer for over a second.
        until("the other key has failed", async || relay.monitor.stats().failures >= 6).await;
        let ids = vec![id_of(&rig, "held", 1).await, id_of(&rig, "signal", 1).await];
        rig.outbox.discard(&Selection::Ids(ids), "").await.unwrap();
        rig.sink.until("signal", &[2]).await;
        assert!(rig.sink.numbers("held").is_empty());

        let has_failed = std::sync::atomic::AtomicBool::new(false);
        rig.sink.answer_if(Answer::Outage, move |_| !has_failed.swap(true, std::sync::atomic::Ordering::Relaxed));
        rig.sink.until("held", &[2]).await;
        assert_eq!(rig.sink.overlaps(), 0);
    }

    async fn one_that_waits_behind_a_parked_event_goes_alone(rig) {
        rig.sink.answer_if(Answer::Reject, |message| number(message) == 1);
        let _relay = rig.start().await;
        rig.enqueue_many("order", "'k'", 3).await;
        rig.until_rows("outbox_parked", 3).await;
        rig.outbox.discard(&Selection::Ids(vec![id_of(&rig, "k", 2).await]), "").await.unwrap();
        assert_eq!(rig.count("outbox_parked").await, 2);
        rig.sink.recover();
        rig.outbox.retry(&Selection::All).await.unwrap();
        rig.sink.until("k", &[1, 3]).await;
    }

    async fn a_pending_event_with_the_id_of_a_parked_one_is_spared(rig) {
        rig.sink.answer_if(Answer::Reject, |message| number(message) == 1);
        rig.enqueue_many("order", "'k'", 2).await;
        let id = id_of(&rig, "k", 1).await;
        rig.sql(format!("UPDATE outbox SET id = '{id}'")).await;
        let _relay = rig.start().await;
        rig.until_rows("outbox_parked", 2).await;
        assert_eq!(rig.outbox.discard(&Selection::Ids(vec![id]), "").await.unwrap(), 1);
        rig.sink.until("k", &[2]).await;
    }
}
