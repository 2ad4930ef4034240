//! What a release has stored opens, whole, in this build. Never edit `tests/fixtures`: add a folder for a new format.

use std::sync::{Arc, Mutex};

use outbox_relay::{Failure, Message, Outbox, Relay, Selection, Sink};
use outbox_runtime::{Dialect, Inbox, Personal, migrate};
use outbox_store::Store;

use crate::databases::{count, on_both, sql};
use crate::model::{Account, assert_folds, totals};

macro_rules! released {
    ($folder:literal) => {
        [
            include_str!(concat!("../fixtures/1/", $folder, "/0001_outbox.sql")),
            include_str!(concat!("../fixtures/1/", $folder, "/0002_store.sql")),
        ]
    };
}

fn released(dialect: Dialect) -> [&'static str; 2] {
    if dialect == Dialect::Postgres {
        released!("postgres")
    } else {
        released!("sqlite")
    }
}

#[derive(Clone, Default)]
struct Payloads(Arc<Mutex<Vec<u8>>>);

impl Sink for Payloads {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        self.0.lock().unwrap().extend(message.payload());
        Ok(())
    }
}

#[test]
fn released_migrations_are_never_edited() {
    for dialect in [Dialect::Postgres, Dialect::Sqlite] {
        assert!(
            dialect
                .migrations()
                .iter()
                .map(outbox_runtime::Migration::sql)
                .take(2)
                .eq(released(dialect))
        );
    }
}

on_both! {
    async fn the_first_format_opens(pool) {
        let (outbox, store, payloads) = (Outbox::from(pool.clone()), Store::new(pool.clone()), Payloads::default());
        for script in released(outbox.dialect()).into_iter().chain([include_str!("../fixtures/1/rows.sql")]) {
            sql!(&pool, "{script}").unwrap();
        }
        migrate(&pool).await.unwrap();

        assert_eq!(outbox.retry(&Selection::All).await.unwrap(), 1);
        Relay::new(pool.clone(), payloads.clone()).until_empty().run().await.unwrap();
        outbox_relay::Replay::new(pool.clone()).run(payloads.clone(), |_| ()).await.unwrap();
        assert_eq!(*payloads.0.lock().unwrap(), b"120");

        let account = store.load::<Account<1>>("a").await.unwrap().state;
        assert_eq!((account.cents, account.names), (207, vec![Personal::erased(), Personal::new("", "kept".to_owned())]));
        store.projector(totals::<1, false, _>(&pool)).catch_up().await.unwrap();
        assert_folds!(&pool, "totals1");

        let mut tx = pool.begin().await.unwrap();
        assert!(!Inbox::new("mail").claim(&mut tx, uuid::Uuid::from_u128(1).into()).await.unwrap());
        assert_eq!(count!(&mut *tx, "outbox"), 0);
    }
}
