//! What the store gets right for a user who has left out a step.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use outbox_consumer::{Consumer, Handler, Outcome, Received, Source};
use outbox_runtime::{Connection, Envelope, OwnedEnvelope, Row, migrate};
use outbox_store::{
    Aggregate, BoxError, Command, DatabaseKeys, Error, ExecuteError, Pool, Projection, Recorded,
    Snapshots, Store,
};

use crate::databases::{count, on_both, sql};
use crate::model::{Account, Event, Named, PaidV2, add, named, paid, totals};

/// It has neither `set_up` nor `forget`.
struct Bare<C, const VERSION: u32, const READS: bool>(PhantomData<fn(C)>);

fn bare<const VERSION: u32, const READS: bool, P: Pool>(
    _: &P,
) -> Bare<P::Connection, VERSION, READS> {
    Bare(PhantomData)
}

impl<C: Send + 'static, const VERSION: u32, const READS: bool> Projection
    for Bare<C, VERSION, READS>
{
    const NAME: &str = "bare";
    const VERSION: u32 = VERSION;
    type Connection = C;
    type Event = Named;

    async fn apply(&self, _: &mut C, recorded: Recorded<Named>) -> Result<(), BoxError> {
        assert!(
            !READS || recorded.event.name.get().is_none(),
            "it has seen the value"
        );
        Ok(())
    }
}

/// It reads the name of any account but `quiet`, and passes the event on.
struct Greeter<C>(Arc<Mutex<Vec<Option<String>>>>, PhantomData<fn(C)>);

impl<C: Connection + 'static> Handler for Greeter<C> {
    const NAME: &'static str = "greeter";
    type Connection = C;
    type Event = Named;

    async fn handle(&self, db: &mut C, received: Received<Named>) -> Result<(), BoxError> {
        if received.key != "quiet" {
            self.0
                .lock()
                .unwrap()
                .push(received.event.name.get().cloned());
        }
        outbox_runtime::OutboxEvent::enqueue_on(&received.event, db).await?;
        Ok(())
    }
}

fn envelope(row: Row) -> OwnedEnvelope {
    let message = outbox_relay::Message::from(row);
    let headers = message
        .headers()
        .map(|(name, value)| (name, value.into_owned()));
    Envelope::from_headers(headers, message.payload())
        .unwrap()
        .into_owned()
}

async fn name<P: Pool>(store: &Store<P>, account: &str) -> Vec<Option<String>> {
    let names = store.load::<Account<1>>(account).await.unwrap().state.names;
    names.iter().map(|name| name.get().cloned()).collect()
}

on_both! {
    async fn a_shred_fails_for_a_mistyped_subject_and_through_another_key_store(pool) {
        let (apart, _files) = crate::databases::sqlite().await;
        migrate(&pool).await.unwrap();
        migrate(&apart).await.unwrap();
        let (store, wrong) = (Store::new(pool.clone()).with_keys(DatabaseKeys::new(apart)), Store::new(pool.clone()));
        add(&store, "a", &[named("a")]).await;
        for _ in ["as it is recorded now", "as an earlier release has left it"] {
            assert!(matches!(wrong.shred("a").await, Err(Error::Keys(_))));
            assert!(wrong.execute("b", |_: &Account| Ok::<_, ()>(vec![named("b")])).await.is_err());
            sql!(&pool, "DELETE FROM outbox_key_store").unwrap();
        }
        for _ in 0..2 {
            assert!(matches!(store.shred("A").await, Err(Error::UnknownSubject)));
            assert!(!store.shred_if_known("A").await.unwrap());
            store.shred("a").await.unwrap();
        }
        assert_eq!(name(&store, "a").await, [None]);
    }

    async fn a_restored_key_store_undoes_no_shred(pool) {
        let (apart, _files) = crate::databases::sqlite().await;
        migrate(&pool).await.unwrap();
        migrate(&apart).await.unwrap();
        let store = Store::new(pool.clone()).with_keys(DatabaseKeys::new(apart.clone()));
        add(&store, "a", &[named("a"), paid("a", 1)]).await;
        assert_eq!(name(&store, "a").await, [Some("a name".to_owned())]);
        sql!(&apart, "CREATE TABLE backup AS SELECT * FROM outbox_keys").unwrap();
        store.shred("a").await.unwrap();
        sql!(&apart, "DELETE FROM outbox_keys; INSERT INTO outbox_keys SELECT * FROM backup").unwrap();
        assert!(name(&store, "a").await == [None] && !store.has_key("a").await.unwrap());
        add(&store, "a", &[named("a")]).await;
        assert_eq!(name(&store, "a").await, [None, Some("a name".to_owned())]);
        assert_eq!(count!(&apart, "outbox_keys JOIN backup USING (secret)"), 0);
    }

    async fn a_consumer_opens_what_it_has_the_keys_for_and_fails_on_the_rest(pool) {
        let (apart, _files) = crate::databases::sqlite().await;
        migrate(&pool).await.unwrap();
        migrate(&apart).await.unwrap();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let consumer = Consumer::new(pool.clone(), Source::none(), Greeter(Arc::clone(&seen), PhantomData)).max_attempts(1);
        let own = Store::new(pool.clone()).seal(&mut pool.acquire().await.unwrap(), &named("own")).await.unwrap();
        let far = async |account| envelope(Store::new(apart.clone()).seal(&mut apart.acquire().await.unwrap(), &named(account)).await.unwrap());
        for event in [envelope(own), far("quiet").await] {
            assert_eq!(consumer.deliver(&event.as_envelope()).await.unwrap(), Outcome::Handled);
        }
        let outcome = consumer.deliver(&far("far").await.as_envelope()).await.unwrap();
        assert!(matches!(outcome, Outcome::Parked { error, .. } if error.contains("Consumer::with_keys")));
        let consumer = consumer.with_keys(DatabaseKeys::new(apart.clone()));
        assert_eq!(consumer.deliver(&far("given").await.as_envelope()).await.unwrap(), Outcome::Handled);
        let name = Some("a name".to_owned());
        assert_eq!(*seen.lock().unwrap(), [name.clone(), None, name]);
        assert_eq!(count!(&pool, "outbox WHERE CAST(payload AS text) LIKE '%sealed%'"), 3);
    }

    async fn a_projection_that_would_keep_or_double_anything_is_refused(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        add(&store, "a", &[named("a")]).await;
        let problem = |outcome: Result<(), Error>| outcome.unwrap_err().to_string();
        assert!(problem(store.projector(bare::<1, true, _>(&pool)).catch_up().await).contains("give it a `forget`"));
        store.projector(bare::<1, false, _>(&pool)).catch_up().await.unwrap();
        for _ in ["beside the old version", "after its removal"] {
            assert!(problem(store.projector(bare::<2, false, _>(&pool)).catch_up().await).contains("give it a `set_up`"));
            store.remove_projection("bare", 1).await.unwrap();
        }
        store.projector(totals::<1, false, _>(&pool)).catch_up().await.unwrap();
        assert!(problem(store.clone().with_inline(totals::<1, true, _>(&pool)).await.map(drop)).contains("`INLINE`"));
        let inline = store.clone().with_inline(totals::<2, true, _>(&pool)).await.unwrap();
        add(&inline, "a", &[paid("a", 1)]).await;
        assert!(problem(store.projector(totals::<2, false, _>(&pool)).catch_up().await).contains("`INLINE`"));
    }

    async fn one_id_for_two_commands_is_an_error_and_a_retry_is_not(pool) {
        migrate(&pool).await.unwrap();
        let (store, command) = (Store::new(pool.clone()), || Command::new().id("payment"));
        let pay = |cents| [named("a"), Event::Paid(PaidV2 { account: "a".to_owned(), cents, note: String::new(), at: SystemTime::now() })];
        let mut tx = pool.begin().await.unwrap();
        let mut nested = sqlx::Acquire::begin(&mut tx).await.unwrap();
        store.append_with::<Account>(&mut nested, "a", command(), 0, &pay(100)).await.unwrap();
        nested.commit().await.unwrap();
        let fee = store.execute_on(&mut *tx, "a", command(), |_: &Account| Ok::<_, ()>(vec![paid("a", 3)])).await;
        assert!(matches!(fee, Err(ExecuteError::Store(Error::CommandIdReused { .. }))), "{fee:?}");
        tx.commit().await.unwrap();

        let mut tx = pool.begin().await.unwrap();
        store.append_with::<Account>(&mut tx, "b", command(), 0, &[paid("b", 1)]).await.unwrap();
        for _ in 0..2 {
            assert!(store.append_with::<Account>(&mut tx, "a", command(), 0, &pay(100)).await.unwrap().is_repeat);
        }
        assert!(matches!(store.append_with::<Account>(&mut tx, "a", command(), 2, &pay(3)).await, Err(Error::CommandIdReused { .. })));
    }
}

const SIGN: &str = "OUTBOX_TEST_SIGN";

/// The variable stands for a correction of its fold.
#[derive(Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Balance(i64);

impl Aggregate for Balance {
    const NAME: &str = "account";
    type Event = PaidV2;

    fn apply(&mut self, paid: &PaidV2) {
        self.0 += paid.cents * std::env::var(SIGN).unwrap().parse::<i64>().unwrap();
    }

    fn snapshots() -> Option<Snapshots<Self>> {
        Some(Snapshots::every(1, 1))
    }
}

#[tokio::test]
async fn a_snapshot_does_not_outlive_its_build() {
    if let Ok(url) = std::env::var("DATABASE_URL").and_then(|url| std::env::var(SIGN).map(|_| url))
    {
        let store = Store::new(sqlx::SqlitePool::connect(&url).await.unwrap());
        return println!(
            "balance {};",
            store.load::<Balance>("a").await.unwrap().state.0
        );
    }
    let (pool, files) = crate::databases::sqlite().await;
    migrate(&pool).await.unwrap();
    add(&Store::new(pool.clone()), "a", &[paid("a", 100)]).await;
    let (mut program, id) = (
        std::fs::read(std::env::current_exe().unwrap()).unwrap(),
        buildid::build_id().unwrap(),
    );
    let place = program
        .windows(id.len())
        .position(|bytes| bytes == id)
        .unwrap();
    // This test's own program, with the id that a linker would give another build.
    let mut balance = |build: u8, sign: i64| {
        let (source, copy) = (files.path().join("source"), files.path().join("build"));
        program[place] = build;
        std::fs::write(&source, &program).unwrap();
        // A file that this process has had open for writing may still be so in another test's child, and cannot be run.
        outbox_testbed::run(std::process::Command::new("install").args([&source, &copy]));
        let said = outbox_testbed::run(
            std::process::Command::new(copy)
                .args([
                    "--exact",
                    "defaults::a_snapshot_does_not_outlive_its_build",
                    "--nocapture",
                ])
                .env(
                    "DATABASE_URL",
                    format!("sqlite://{}", files.path().join("test.db").display()),
                )
                .env(SIGN, sign.to_string()),
        );
        said.split("balance ")
            .nth(1)
            .unwrap()
            .split(';')
            .next()
            .unwrap()
            .parse::<i64>()
            .unwrap()
    };
    assert_eq!([balance(1, 1), balance(2, -1)], [100, -100]);
    // Each still has its snapshot, or it would fold to 0.
    assert_eq!([balance(1, 0), balance(2, 0)], [100, -100]);
    assert_eq!([balance(3, 3), balance(4, 4)], [300, 400]);
    assert_eq!(count!(&pool, "outbox_snapshots"), 3);
}
