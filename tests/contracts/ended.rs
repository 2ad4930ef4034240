//! A transaction that the server has ended, while the driver still counts it as open.

use std::time::SystemTime;

use outbox_runtime::{
    EnqueueError, EventId, Inbox, OutboxEvent, Transaction, cancel, enqueue_all, migrate,
};

use crate::databases::{count, on, sql};
use crate::events::noted;

async fn assert_every_call_fails(tx: &mut dyn Transaction) {
    let (event, id) = (noted("k", ""), EventId::from(uuid::Uuid::from_u128(1)));
    let rows = [event.to_row().unwrap(), event.to_row().unwrap()];
    let outcomes = [
        event.enqueue(tx).await.map(drop),
        enqueue_all(tx, &rows).await,
        event.schedule(tx, SystemTime::now()).await.map(drop),
        cancel(tx, id).await.map(drop).map_err(EnqueueError::from),
        Inbox::new("mail")
            .claim(tx, id)
            .await
            .map(drop)
            .map_err(EnqueueError::from),
    ];
    for outcome in outcomes {
        assert!(
            outcome
                .unwrap_err()
                .to_string()
                .contains("the server has ended the transaction")
        );
    }
}

on! { [mysql]
    async fn after_a_lost_deadlock(pool) {
        migrate(&pool).await.unwrap();
        sql!(&pool, "CREATE TABLE stock (id int PRIMARY KEY, n int); INSERT INTO stock VALUES (1, 0), (2, 0), (3, 0), (4, 0)").unwrap();
        let (mut light, mut heavy) = (pool.begin().await.unwrap(), pool.begin().await.unwrap());
        sql!(&mut *light, "UPDATE stock SET n = 1 WHERE id = 1").unwrap();
        for id in 2..=4 {
            sql!(&mut *heavy, "UPDATE stock SET n = 1 WHERE id = {id}").unwrap();
        }
        let (lost, won) = tokio::join!(
            async { sql!(&mut *light, "UPDATE stock SET n = 2 WHERE id = 2") },
            async { sql!(&mut *heavy, "UPDATE stock SET n = 2 WHERE id = 1") },
        );
        assert!(lost.is_err() && won.is_ok());
        heavy.commit().await.unwrap();
        sql!(&mut *light, "UPDATE stock SET n = 2 WHERE id = 2").unwrap();
        assert_every_call_fails(&mut light).await;
        assert_eq!(count!(&pool, "outbox") + count!(&pool, "outbox_inbox"), 0);
    }
}

on! { [sqlite]
    async fn after_a_full_disk(pool) {
        migrate(&pool).await.unwrap();
        sql!(&pool, "CREATE TABLE files (bytes blob)").unwrap();
        let mut tx = pool.begin().await.unwrap();
        sql!(&mut *tx, "PRAGMA max_page_count = 200").unwrap();
        let error = sql!(&mut *tx, "INSERT INTO files VALUES (zeroblob(10000000))").unwrap_err();
        assert!(error.to_string().contains("full"), "{error}");
        assert_every_call_fails(&mut tx).await;
        assert_eq!(count!(&pool, "outbox") + count!(&pool, "outbox_inbox"), 0);
    }
}
