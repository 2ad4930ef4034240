//! One effect for each event and consumer.

use std::time::Duration;

use outbox_runtime::{EventId, Inbox, InboxError, OutboxEvent, migrate};

use crate::databases::{count, on_all, postgres, sql};
use crate::events::noted;

fn id(number: u128) -> EventId {
    uuid::Uuid::from_u128(number).into()
}

on_all! {
    async fn a_handler_runs_until_it_has_committed_once(pool) {
        migrate(&pool).await.unwrap();
        let mut outcomes = Vec::new();
        for fails in [true, false, false] {
            let pool = pool.clone();
            let delivery = tokio::spawn(async move {
                let inbox = Inbox::new("mail");
                inbox.handle(pool.begin().await.unwrap(), id(1), async |db| {
                    noted("k", "").enqueue_on(db).await?;
                    if fails { Err("no stamps".into()) } else { Ok("sent") }
                }).await
            });
            outcomes.push(delivery.await.unwrap());
        }
        assert!(matches!(outcomes[..], [Err(InboxError::Handler(_)), Ok(Some("sent")), Ok(None)]), "{outcomes:?}");
        assert_eq!((count!(&pool, "outbox"), count!(&pool, "outbox_inbox")), (1, 1));
    }

    async fn each_consumer_claims_an_event_once(pool) {
        migrate(&pool).await.unwrap();
        let mut claims = Vec::new();
        for (name, commit) in [("mail", false), ("mail", true), ("mail", true), ("bill'ing", true), ("bill'ing", true)] {
            let mut tx = pool.begin().await.unwrap();
            claims.push(Inbox::new(name).claim(&mut tx, id(1)).await.unwrap());
            if commit { tx.commit().await.unwrap() } else { tx.rollback().await.unwrap() }
        }
        assert_eq!(claims, [true, true, false, true, false]);
    }

    async fn of_two_at_once_one_runs_unless_it_rolls_back(pool) {
        migrate(&pool).await.unwrap();
        for (event, commit) in [(id(1), true), (id(2), false)] {
            let (mut first, mut second) = (pool.begin().await.unwrap(), pool.begin().await.unwrap());
            assert!(Inbox::new("mail").claim(&mut first, event).await.unwrap());
            let finish = async { if commit { first.commit().await } else { first.rollback().await } };
            let (claimed, finished) = tokio::join!(biased; Inbox::new("mail").claim(&mut second, event), finish);
            assert_eq!((claimed.unwrap(), finished.is_ok()), (!commit, true));
            second.commit().await.unwrap();
        }
    }

    async fn pruning_forgets_only_this_consumers_old_claims(pool) {
        migrate(&pool).await.unwrap();
        for (name, event) in [("mail", 1), ("other", 1), ("mail", 2)] {
            let mut tx = pool.begin().await.unwrap();
            assert!(Inbox::new(name).claim(&mut tx, id(event)).await.unwrap());
            tx.commit().await.unwrap();
        }
        sql!(&pool, "UPDATE outbox_inbox SET claimed_at = '2001-01-01T00:00:00.000' WHERE event_id = '{}'", id(1)).unwrap();
        assert_eq!(Inbox::new("mail").prune(&pool, Duration::MAX).await.unwrap(), 0);
        assert_eq!(Inbox::new("mail").prune(&pool, Duration::from_secs(3600)).await.unwrap(), 1);
        assert_eq!(count!(&pool, "outbox_inbox"), 2);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_million_claims_are_pruned_in_small_transactions_under_traffic() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    sql!(
        &pool,
        "INSERT INTO outbox_inbox SELECT 'mail', lpad(n::text, 32, '0')::uuid, '2001-01-01' FROM generate_series(1, 1000000) AS n; \
         CREATE TABLE batches (xid xid8, size bigint); \
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS \
         $$ BEGIN INSERT INTO batches SELECT pg_current_xact_id(), count(*) FROM gone; RETURN NULL; END $$; \
         CREATE TRIGGER note AFTER DELETE ON outbox_inbox REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note()"
    )
    .unwrap();
    let (inbox, shared) = (Inbox::new("mail"), pool.clone());
    let pruning = tokio::spawn(async move {
        Inbox::new("mail")
            .prune(&shared, Duration::from_secs(3600))
            .await
    });
    let mut claims = 0;
    while !pruning.is_finished() {
        let mut tx = pool.begin().await.unwrap();
        assert!(
            inbox
                .claim(&mut tx, uuid::Uuid::now_v7().into())
                .await
                .unwrap()
        );
        tx.commit().await.unwrap();
        claims += 1;
    }
    assert_eq!(
        (
            pruning.await.unwrap().unwrap(),
            count!(&pool, "outbox_inbox")
        ),
        (1_000_000, claims)
    );
    assert_eq!(
        count!(
            &pool,
            "(SELECT FROM batches GROUP BY xid HAVING sum(size) = 5000) AS full_batches"
        ),
        200
    );
}
