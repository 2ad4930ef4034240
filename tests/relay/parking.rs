//! Rejected events, and what an operator does with them.

use outbox_relay::{Error, OnRejection, Selection};

use crate::rig::{Answer, Rig, number, suite};

const DEAD: &str = "outbox_parked WHERE reason IS NOT NULL";

fn reject_first_of(rig: &Rig, key: &'static str) {
    rig.sink.answer_if(Answer::Reject, move |message| {
        message.key().starts_with(key) && number(message) == 1
    });
}

suite! { [everywhere]
    async fn a_key_waits_behind_a_rejected_event_until_it_is_retried(rig) {
        reject_first_of(&rig, "bad");
        let relay = rig.run(rig.relay().batch_size(100)).await;
        rig.enqueue_many("order", "'bad'", 1000).await;
        rig.until_rows("outbox_parked", 1000).await;
        rig.enqueue("bad", 1001).await;
        rig.enqueue("good", 1).await;
        rig.sink.until("good", &[1]).await;
        relay.stop().await;

        // A new relay knows of it too, and has nothing to deliver.
        rig.sink.recover();
        rig.enqueue("bad", 1002).await;
        rig.relay().until_empty().run().await.unwrap();
        let status = rig.outbox.status().await.unwrap();
        assert_eq!((status.pending, status.dead, status.parked[0].waiting), (1001, 1, 1001));
        assert_eq!(status.parked[0].error, "too\\u{0}large'; --\\u{1b}[2J");
        assert_eq!((status.types[0].event_type.as_str(), status.types[0].count), ("Noted", 1002));
        assert!(rig.sink.numbers("bad").is_empty() && status.oldest_age_seconds > 0.0);

        let _relay = rig.start().await;
        assert_eq!(rig.outbox.retry(&Selection::Ids(vec![status.parked[0].id])).await.unwrap(), 1);
        rig.enqueue("bad", 1003).await;
        rig.until_empty().await;
        assert_eq!(rig.sink.numbers("bad"), (1..=1003).collect::<Vec<_>>());
        assert_eq!(rig.count("outbox_parked").await, 0);
    }

    async fn retries_that_race_with_new_events_keep_the_order(rig) {
        reject_first_of(&rig, "bad");
        let _relay = rig.run(rig.relay().batch_size(7)).await;
        for number in 1..=150 {
            rig.enqueue("bad", number).await;
            rig.outbox.retry(&Selection::All).await.unwrap();
        }
        rig.until_rows("outbox_parked", 150).await;
        rig.sink.recover();
        rig.outbox.retry(&Selection::All).await.unwrap();
        rig.until_empty().await;
        assert_eq!(rig.sink.numbers("bad"), (1..=150).collect::<Vec<_>>());
    }

    async fn a_discard_keeps_a_copy_and_frees_only_its_key(rig) {
        reject_first_of(&rig, "bad");
        let _relay = rig.start().await;
        rig.enqueue_many("order", "'bad-a'", 3).await;
        rig.enqueue_many("order", "'bad-b'", 3).await;
        rig.until_rows("outbox_parked", 6).await;
        let id = rig.outbox.dead(&Selection::All, 1).await.unwrap()[0].id;
        assert_eq!(rig.outbox.dead_payload(id).await.unwrap(), "1");

        let with_unknown = Selection::Ids(vec![id, uuid::Uuid::nil().into()]);
        assert!(matches!(rig.outbox.discard(&with_unknown, "").await, Err(Error::NotParked { .. })));
        assert_eq!(rig.outbox.discard(&Selection::Ids(vec![]), "").await.unwrap(), 0);
        assert_eq!(rig.outbox.discard(&Selection::Ids(vec![id]), "it's a test").await.unwrap(), 1);
        rig.sink.until("bad-a", &[2, 3]).await;
        let copy = format!("id = '{id}' AND CAST(payload AS text) = '1' AND reason = 'it''s a test' AND error LIKE 'too%'");
        assert_eq!(rig.count(&format!("outbox_discarded WHERE {copy}")).await, 1);
        assert_eq!(rig.count("outbox_parked WHERE aggregateid = 'bad-b'").await, 3);
    }

    async fn a_setting_lets_the_key_go_on(rig) {
        reject_first_of(&rig, "bad");
        let _relay = rig.run(rig.relay().on_rejection(OnRejection::Continue)).await;
        rig.enqueue_many("order", "'bad'", 3).await;
        rig.sink.until("bad", &[2, 3]).await;
        rig.sink.recover();
        assert_eq!(rig.outbox.retry(&Selection::All).await.unwrap(), 1);
        rig.sink.until("bad", &[2, 3, 1]).await;
    }

    async fn deleting_a_parked_event_by_hand_frees_its_key(rig) {
        reject_first_of(&rig, "bad");
        let _relay = rig.start().await;
        rig.enqueue_many("order", "'bad'", 2).await;
        rig.until_rows("outbox_parked", 2).await;
        rig.sql("DELETE FROM outbox WHERE CAST(payload AS text) = '1'").await;
        rig.sink.until("bad", &[2]).await;
    }

    async fn headers_that_no_broker_could_carry_are_a_rejection(rig) {
        let _relay = rig.start().await;
        let long = format!(r#"{{"a":"{}"}}"#, "x".repeat(17_000));
        for (key, headers) in [r#"{"a b":"1"}"#, r#"{"a":"1\r\nce-id: 2"}"#, r#"{"CE-Type":"x"}"#, &long].iter().enumerate() {
            rig.sql(format!(
                "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, headers) \
                 VALUES ('order', '{key}', 'Noted', 1, '1', '{headers}')"
            ))
            .await;
        }
        rig.until_rows(DEAD, 4).await;
        assert!(rig.sink.messages().is_empty());
    }
}
