//! Personal data.

use outbox_relay::{Failure, Message, Outbox, Relay, Selection, Sink};
use outbox_runtime::{Decode, EnqueueError, Envelope, OutboxEvent, Personal, migrate};
use outbox_store::{AsOf, DatabaseKeys, Error, Store};
use tokio::sync::{mpsc, oneshot};
use tracing::instrument::WithSubscriber;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::databases::{count, on_both, sql};
use crate::model::{Account, Event, Named, Relative, add, paid, totals};

fn named(account: &str, marker: &str) -> Named {
    let relative = Relative {
        relation: format!("{marker}-relation"),
        name: Personal::new("other", "kept".to_owned()),
    };
    let own = Relative {
        relation: "self".to_owned(),
        name: Personal::new(account, format!("{marker}-nested")),
    };
    let relatives = vec![
        Personal::new(account, relative),
        Personal::new("other", own),
    ];
    Named {
        account: account.to_owned(),
        name: Personal::new(account, format!("{marker}-name")),
        relatives,
    }
}

fn names(account: &Account<1>) -> Vec<&str> {
    account
        .names
        .iter()
        .map(|name| {
            name.get().map_or(
                if name.is_erased() { "erased" } else { "sealed" },
                String::as_str,
            )
        })
        .collect()
}

struct Refuser(tokio::sync::mpsc::UnboundedSender<Message>);

impl Sink for Refuser {
    async fn publish(&self, message: &Message) -> Result<(), Failure> {
        self.0.send(message.clone()).map_err(Failure::outage)?;
        Err(Failure::rejection("no"))
    }
}

trait Dump {
    async fn dump(&self) -> String;
}

impl Dump for sqlx::PgPool {
    async fn dump(&self) -> String {
        let database = self.connect_options().get_database().unwrap().to_owned();
        outbox_testbed::run(
            outbox_testbed::Postgres::shared()
                .client("pg_dump")
                .arg(database),
        )
    }
}

impl Dump for sqlx::SqlitePool {
    async fn dump(&self) -> String {
        let copy = self
            .connect_options()
            .get_filename()
            .with_extension(fastrand::u64(..).to_string());
        sql!(self, "VACUUM INTO '{}'", copy.display()).unwrap();
        String::from_utf8_lossy(&std::fs::read(copy).unwrap()).into_owned()
    }
}

on_both! {
    async fn after_a_shred_no_marker_is_in_a_dump_or_comes_from_any_call(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone()).with_inline(totals::<2, true, _>(&pool)).await.unwrap();
        let events = vec![Event::Named(named("a", "MARKER")), paid("a", 7)];
        store.execute("a", |_: &Account<1>| Ok::<_, String>(events.clone())).await.unwrap();
        let projector = store.projector(totals::<1, false, _>(&pool));
        projector.catch_up().await.unwrap();
        for _ in ["from the events", "from the snapshot"] {
            let account = store.load::<Account<1>>("a").await.unwrap().state;
            assert_eq!((names(&account), account.greeting.as_str()), (vec!["MARKER-name", "kept", "MARKER-nested"], "MARKER-name"));
        }
        let (sender, mut published) = tokio::sync::mpsc::unbounded_channel();
        Relay::new(pool.clone(), Refuser(sender)).until_empty().run().await.unwrap();
        let message = published.recv().await.unwrap();
        let envelope = Envelope::from_headers(message.headers().map(|(name, value)| (name, value.into_owned())), message.payload()).unwrap();
        assert_eq!(store.open::<Event>(&envelope).await.unwrap().event, events[0]);
        assert!(envelope.decode::<Named>().unwrap().event.name.is_sealed());
        // Only the two projections hold it in the clear.
        assert_eq!((pool.dump().await.matches("MARKER").count(), count!(&pool, "outbox_snapshots")), (2, 1));
        let secret: String = sqlx::query_scalar("SELECT secret FROM outbox_keys WHERE subject = 'a'").fetch_one(&pool).await.unwrap();

        // Another process does it, and does not know the inline projection.
        Store::new(pool.clone()).shred("a").await.unwrap();
        projector.catch_up().await.unwrap();
        store.projector(totals::<2, true, _>(&pool)).catch_up().await.unwrap();
        let dump = pool.dump().await;
        assert!(!dump.contains("MARKER") && !dump.contains(&secret));
        for account in [store.load::<Account<1>>("a").await, store.load_as_of("a", AsOf::Version(2)).await] {
            let account = account.unwrap().state;
            assert_eq!((names(&account), account.greeting.as_str(), account.cents), (vec!["erased", "erased"], "?", 7));
        }
        assert!(store.open::<Named>(&envelope).await.unwrap().event.name.is_erased());
        assert!(matches!(&store.history::<Account>("a", 0).await.unwrap()[0].event, Event::Named(named) if named.name.is_erased()));
        let outbox = Outbox::from(pool.clone());
        assert!(!outbox.dead_payload(outbox.dead(&Selection::All, 1).await.unwrap()[0].id).await.unwrap().contains("MARKER"));
        store.projector(totals::<3, false, _>(&pool)).catch_up().await.unwrap();
        assert_eq!(count!(&pool, "totals3 WHERE name IS NULL"), 1);
    }

    async fn a_shred_reaches_a_scheduled_event(pool) {
        migrate(&pool).await.unwrap();
        let (store, mut tx) = (Store::new(pool.clone()), pool.begin().await.unwrap());
        let (event, at) = (named("a", "MARKER"), std::time::UNIX_EPOCH);
        assert!(event.schedule(&mut tx, at).await.is_err());
        store.seal(&mut tx, &event).await.unwrap().schedule(&mut tx, at).await.unwrap();
        tx.commit().await.unwrap();
        assert!(!pool.dump().await.contains("MARKER"));
        store.shred("a").await.unwrap();
        let (sender, mut published) = mpsc::unbounded_channel();
        Relay::new(pool.clone(), Refuser(sender)).until_empty().run().await.unwrap();
        let message = published.recv().await.unwrap();
        let envelope = Envelope::from_headers(message.headers().map(|(name, value)| (name, value.into_owned())), message.payload()).unwrap();
        assert!(store.open::<Named>(&envelope).await.unwrap().event.name.is_erased());
    }

    async fn what_is_written_after_a_shred_is_readable_unless_it_is_a_copy_of_the_old(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone()).with_inline(totals::<1, true, _>(&pool)).await.unwrap();
        add(&store, "a", &[Event::Named(Named { relatives: vec![], ..named("a", "old") })]).await;
        let old_name = store.load::<Account>("a").await.unwrap().state.names.remove(0);
        store.shred("a").await.unwrap();
        assert_eq!(count!(&pool, "totals1 WHERE name IS NULL"), 1);
        store.shred("a").await.unwrap();
        let new = Named { relatives: vec![], ..named("a", "new") };
        add(&store, "a", &[Event::Named(Named { name: old_name.map(|name| name.to_uppercase()), ..new.clone() }), Event::Named(new)]).await;
        assert_eq!(names(&store.load("a").await.unwrap().state), ["erased", "erased", "new-name"]);
        store.projector(totals::<1, true, _>(&pool)).catch_up().await.unwrap();
        assert_eq!(count!(&pool, "totals1 WHERE name = 'new-name'"), 1);
    }

    async fn a_value_from_a_snapshot_keeps_its_key(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        let event = Named { relatives: vec![], ..named("a", "old") };
        add(&store, "a", &[Event::Named(event.clone()), paid("a", 1)]).await;
        store.load::<Account<1>>("a").await.unwrap();
        assert_eq!(count!(&pool, "outbox_snapshots"), 1);
        let name = store.load::<Account<1>>("a").await.unwrap().state.names.remove(0);
        add(&store, "a", &[Event::Named(Named { name, ..event })]).await;
        store.shred("a").await.unwrap();
        assert_eq!(names(&store.load("a").await.unwrap().state), ["erased", "erased"]);
    }

    async fn a_key_store_that_fails_or_is_the_wrong_one_never_means_erased(pool) {
        let (apart, _files) = crate::databases::sqlite().await;
        migrate(&pool).await.unwrap();
        migrate(&apart).await.unwrap();
        let store = Store::new(pool.clone()).with_keys(DatabaseKeys::new(apart.clone()));
        add(&store, "a", &[Event::Named(named("a", "x")), paid("a", 1)]).await;
        assert_eq!(names(&store.load("a").await.unwrap().state), ["x-name", "kept", "x-nested"]);
        assert_eq!((count!(&pool, "outbox_keys"), count!(&apart, "outbox_keys")), (0, 2));
        assert!(matches!(Store::new(pool.clone()).load::<Account>("a").await, Err(Error::Keys(_))));

        sql!(&apart, "UPDATE outbox_keys SET secret = (SELECT secret FROM outbox_keys WHERE subject = 'other')").unwrap();
        assert!(matches!(store.load::<Account<1>>("a").await, Err(Error::Read { .. })));
        apart.close().await;
        assert!(matches!(store.load::<Account<1>>("a").await, Err(Error::Keys(_))));
        assert!(matches!(store.shred("a").await, Err(Error::Keys(_))));
    }

    async fn a_plain_enqueue_refuses_personal_data_and_a_sealed_row_does_not(pool) {
        migrate(&pool).await.unwrap();
        let (store, event) = (Store::new(pool.clone()), named("a", "MARKER"));
        let mut tx = pool.begin().await.unwrap();
        assert!(matches!(event.enqueue(&mut tx).await, Err(EnqueueError::Serialize { .. })));
        assert!(serde_json::to_string(&event).is_err() && !format!("{event:?}").contains("MARKER"));
        let row = store.seal(&mut tx, &event).await.unwrap();
        let sealed = Named::decode("Named", 1, row.payload().as_bytes()).unwrap();
        assert!(!row.payload().contains("MARKER") && serde_json::to_string(&sealed).unwrap() == row.payload());
        row.enqueue(&mut tx).await.unwrap();
    }
}

/// With `log_lock_waits`, the server tells a session that it is waiting for a lock, and sqlx logs that.
struct LockWaits(mpsc::UnboundedSender<()>);

impl<S: tracing::Subscriber> Layer<S> for LockWaits {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        if event.metadata().target() == "sqlx::postgres::notice" {
            let _ = self.0.send(());
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_shred_waits_for_an_open_append_that_has_the_plain_data() {
    let (pool, ()) = crate::databases::postgres().await;
    migrate(&pool).await.unwrap();
    let store = Store::new(pool.clone())
        .with_inline(totals::<1, true, _>(&pool))
        .await
        .unwrap();
    add(
        &store,
        "b",
        &[Event::Named(Named {
            account: "b".into(),
            ..named("a", "first")
        })],
    )
    .await;
    let mut open = pool.begin().await.unwrap();
    store
        .append::<Account>(&mut open, "a", 0, &[Event::Named(named("a", "MARKER"))])
        .await
        .unwrap();
    let settings = [
        ("log_lock_waits", "on"),
        ("deadlock_timeout", "1ms"),
        ("client_min_messages", "log"),
    ];
    let elsewhere = Store::new(sqlx::PgPool::connect_lazy_with(
        (*pool.connect_options()).clone().options(settings),
    ));
    let (sender, mut lock_waits) = mpsc::unbounded_channel();
    let listener = tracing_subscriber::registry().with(LockWaits(sender));
    let (done, is_done) = oneshot::channel();
    let shred = async move { (elsewhere.shred("a").await, done.send(())).0 };
    let shred = tokio::spawn(shred.with_subscriber(listener));
    tokio::select! {
        _ = lock_waits.recv() => {}
        _ = is_done => {}
    }
    let projector = store.projector(totals::<1, true, _>(&pool));
    projector.catch_up().await.unwrap();
    open.commit().await.unwrap();
    shred.await.unwrap().unwrap();
    projector.catch_up().await.unwrap();
    assert!(!pool.dump().await.contains("MARKER"));
}

#[tokio::test]
async fn a_shredded_key_leaves_no_copy_in_a_sqlite_file() {
    let (pool, files) = crate::databases::sqlite().await;
    migrate(&pool).await.unwrap();
    let (store, mut tx) = (Store::new(pool.clone()), pool.begin().await.unwrap());
    for subject in 0..300 {
        store
            .seal(&mut tx, &named(&subject.to_string(), "x"))
            .await
            .unwrap();
    }
    tx.commit().await.unwrap();
    let keys =
        sqlx::query_as::<_, (String, String)>("SELECT subject, secret FROM outbox_keys LIMIT 60");
    let keys = keys.fetch_all(&pool).await.unwrap();
    for (subject, _) in &keys {
        store.shred(subject).await.unwrap();
    }
    sql!(&pool, "PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let file =
        String::from_utf8_lossy(&std::fs::read(files.path().join("test.db")).unwrap()).into_owned();
    assert!(file.contains("outbox_keys") && !keys.iter().any(|(_, secret)| file.contains(secret)));
}
