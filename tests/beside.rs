//! The outbox beside another table of its name. The setting is the whole process's, so these tests have their own.

#[allow(unused, reason = "other tests share this file")]
#[path = "contracts/databases.rs"]
mod databases;

use std::time::UNIX_EPOCH;

use databases::{count, on_all, sql};
use outbox_relay::{Failure, Message, Outbox, Relay, Search, Sink};
use outbox_runtime::{OutboxEvent, enqueue_all, migrate, testing};
use tokio::sync::mpsc;

#[derive(
    Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent,
)]
struct Noted {
    #[outbox(key)]
    key: String,
}

struct Keys(mpsc::UnboundedSender<String>);

impl Sink for Keys {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        self.0
            .send(message.key().to_owned())
            .map_err(Failure::outage)
    }
}

on_all! {
    async fn both_tables_work_in_one_transaction(pool) {
        outbox_runtime::use_table_beside();
        sql!(&pool, "CREATE TABLE outbox (body text); INSERT INTO outbox VALUES ('old')").unwrap();
        assert!(migrate(&pool).await.unwrap_err().to_string().contains("--beside"));
        let outbox = Outbox::from(pool.clone());
        outbox.install(&outbox.plan_beside().await.unwrap().unwrap()).await.unwrap();
        migrate(&pool).await.unwrap();

        let noted = || Noted { key: "outbox".to_owned() };
        let mut tx = pool.begin().await.unwrap();
        sql!(&mut *tx, "INSERT INTO outbox VALUES ('new')").unwrap();
        let id = noted().enqueue(&mut tx).await.unwrap();
        enqueue_all(&mut tx, &[noted().to_row().unwrap(), noted().to_row().unwrap()]).await.unwrap();
        noted().schedule(&mut tx, UNIX_EPOCH).await.unwrap();
        assert_eq!(testing::enqueued::<Noted>(&mut tx).await.unwrap().len(), 3);
        tx.commit().await.unwrap();

        assert_eq!(Outbox::from(pool.clone()).status().await.unwrap().pending, 3);
        assert_eq!(Outbox::from(pool.clone()).find(&Search::id(id)).await.unwrap().len(), 1);
        let (sender, mut keys) = mpsc::unbounded_channel();
        Relay::new(pool.clone(), Keys(sender)).until_empty().run().await.unwrap();
        assert_eq!((keys.len(), keys.recv().await.unwrap().as_str()), (4, "outbox"));
        assert_eq!((count!(&pool, "outbox"), count!(&pool, "outbox_main")), (2, 0));
    }
}
