//! A retry books nothing twice.

use outbox_runtime::{EnqueueError, OutboxEvent, migrate};
use outbox_store::{Aggregate, Command, Error, ExecuteError, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use uuid::Uuid;

use crate::databases::{count, on_both, postgres, sql};
use crate::model::{Account, Event, add, paid};

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "wallet")]
struct Charged {
    #[outbox(key)]
    wallet: u32,
    #[outbox(id)]
    id: Uuid,
}

fn charged(id: u128) -> Charged {
    Charged {
        wallet: 1,
        id: Uuid::from_u128(id),
    }
}

#[derive(Default)]
struct Wallet(u32);

impl Aggregate for Wallet {
    const NAME: &str = "wallet";
    const PUBLISH: bool = true;
    type Event = Charged;

    fn apply(&mut self, _: &Charged) {
        self.0 += 1;
    }
}

/// Its own event makes it refuse a second time.
fn withdraw_all(account: &Account<1>) -> Result<Vec<Event>, &'static str> {
    (account.cents > 0)
        .then(|| vec![paid("a", -account.cents)])
        .ok_or("it is empty")
}

on_both! {
    async fn an_event_id_is_stored_once_in_turn_or_at_once(pool) {
        migrate(&pool).await.unwrap();
        let (store, mut racers) = (Store::new(pool.clone()), JoinSet::new());
        for store in std::iter::repeat_n(store.clone(), 8) {
            racers.spawn(async move { store.execute(1, |_: &Wallet| Ok::<_, ()>(vec![charged(1)])).await });
        }
        let outcomes = racers.join_all().await;
        let is_duplicate = |outcome: &&Result<_, _>| matches!(outcome, Err(ExecuteError::Store(Error::Duplicate { id, .. })) if *id == Uuid::from_u128(1).into());
        assert_eq!(outcomes.iter().filter(is_duplicate).count(), 7, "{outcomes:?}");

        let mut tx = pool.begin().await.unwrap();
        for batch in [[2, 1], [2, 2]] {
            let outcome = store.append::<Wallet>(&mut tx, 1, 1, &batch.map(charged)).await;
            assert!(matches!(outcome, Err(Error::Duplicate { .. })), "{outcome:?}");
        }
        assert!(matches!(store.append::<Wallet>(&mut tx, 1, 0, &[charged(1)]).await, Err(Error::Conflict { .. })));
        store.append::<Wallet>(&mut tx, 1, 1, &[charged(2)]).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!((count!(&pool, "outbox_events"), count!(&pool, "outbox")), (2, 2));
    }

    async fn appends_with_their_own_ids_wait_for_each_other(pool) {
        migrate(&pool).await.unwrap();
        let mut writers = JoinSet::new();
        for wallet in 0..8 {
            let pool = pool.clone();
            writers.spawn(async move {
                for version in 0..10 {
                    let (mut tx, event) = (pool.begin().await.unwrap(), Charged { wallet, id: Uuid::now_v7() });
                    Store::new(pool.clone()).append::<Wallet>(&mut tx, wallet, version, &[event]).await.unwrap();
                    tx.commit().await.unwrap();
                }
            });
        }
        writers.join_all().await;
        assert_eq!(count!(&pool, "outbox_events"), 80);
    }

    async fn a_stream_that_holds_an_id_twice_loads_and_grows_without_the_table_of_commands(pool) {
        migrate(&pool).await.unwrap();
        sql!(&pool, "DROP TABLE outbox_commands").unwrap();
        let store = Store::new(pool.clone());
        store.execute(1, |_: &Wallet| Ok::<_, ()>(vec![charged(1), charged(2)])).await.unwrap();
        sql!(&pool, "UPDATE outbox_events SET id = '{}'", Uuid::from_u128(1)).unwrap();
        store.execute(1, |_: &Wallet| Ok::<_, ()>(vec![charged(3)])).await.unwrap();
        assert_eq!(store.load::<Wallet>(1).await.unwrap().state.0, 3);
        let error = store.execute_with(1, Command::new().id(1), |_: &Wallet| Ok::<_, String>(vec![])).await.unwrap_err();
        assert!(error.to_string().contains("outbox migrate"), "{error}");
    }

    async fn a_retry_gets_the_first_outcome_in_turn_or_at_once(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        for round in 0..10 {
            add(&store, "a", &[paid("a", 5)]).await;
            let mut racers = JoinSet::new();
            for store in std::iter::repeat_n(store.clone(), 6) {
                racers.spawn(async move { store.execute_with("a", Command::new().id(round), withdraw_all).await.unwrap() });
            }
            let outcomes = racers.join_all().await;
            assert_eq!(outcomes.iter().filter(|outcome| !outcome.is_repeat).count(), 1);
            assert!(outcomes.iter().all(|outcome| outcome.version == 2 * round + 2 && outcome.ids == outcomes[0].ids));
        }
        add(&store, "a", &[paid("a", 5)]).await;
        let late = store.execute_with("a", Command::new().id(0), withdraw_all).await.unwrap();
        assert_eq!((late.version, late.ids), (2, vec![store.history::<Account>("a", 1).await.unwrap()[0].id]));
        assert_eq!((count!(&pool, "outbox_events"), count!(&pool, "outbox")), (21, 10));
    }

    async fn an_id_is_taken_only_by_a_command_that_commits(pool) {
        migrate(&pool).await.unwrap();
        let (store, command, events) = (Store::new(pool.clone()), || Command::new().id("c'1"), [paid("a", 5)]);
        assert!(matches!(store.execute_with("a", command(), withdraw_all).await, Err(ExecuteError::Refused(_))));
        let mut tx = pool.begin().await.unwrap();
        store.append_with::<Account>(&mut tx, "a", command(), 0, &events).await.unwrap();
        tx.rollback().await.unwrap();
        let mut tx = pool.begin().await.unwrap();
        assert!(matches!(store.append_with::<Account>(&mut tx, "a", command(), 3, &events).await, Err(Error::Conflict { .. })));
        tx.commit().await.unwrap();
        for is_repeat in [false, true] {
            let mut tx = pool.begin().await.unwrap();
            let appended = store.append_with::<Account>(&mut tx, "a", command(), 0, &events).await.unwrap();
            tx.commit().await.unwrap();
            assert_eq!((appended.version, appended.is_repeat), (1, is_repeat));
        }
        // On another stream the id is new, and to add nothing is an outcome too.
        assert!(!store.execute_with("b", command(), |_: &Account| Ok::<_, ()>(vec![])).await.unwrap().is_repeat);
        assert!(store.execute_with("b", command(), |_: &Account| Ok::<_, ()>(vec![paid("b", 1)])).await.unwrap().is_repeat);
        assert_eq!(count!(&pool, "outbox_events"), 1);
    }

    async fn what_cannot_be_stored_is_refused(pool) {
        migrate(&pool).await.unwrap();
        let (store, pay) = (Store::new(pool.clone()), |_: &Account| Ok::<_, ()>(vec![paid("a", 1)]));
        for id in [String::new(), "a\0".to_owned(), "x".repeat(256)] {
            let outcome = store.execute_with("a", Command::new().id(id), pay).await;
            assert!(matches!(outcome, Err(ExecuteError::Store(Error::InvalidCommandId))));
        }
        let outcome = store.execute_with("a", Command::new().header("ce-id", "x"), pay).await;
        assert!(matches!(outcome, Err(ExecuteError::Store(Error::Write(EnqueueError::InvalidHeader { .. })))));
        let outcome = store.execute_on(&mut pool.acquire().await.unwrap(), "a", Command::new(), pay).await;
        assert!(matches!(outcome, Err(ExecuteError::Store(Error::Write(EnqueueError::NoTransaction)))));
        assert_eq!(count!(&pool, "outbox_events"), 0);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_retry_waits_for_a_first_try_whose_commit_is_in_doubt() {
    for (commits, refuses) in [(true, false), (false, false), (true, true)] {
        let (pool, ()) = postgres().await;
        migrate(&pool).await.unwrap();
        let (store, mut first) = (Store::new(pool.clone()), pool.begin().await.unwrap());
        add(&store, "a", &[paid("a", 5)]).await;
        let tried = store
            .execute_on(&mut first, "a", Command::new().id(1), withdraw_all)
            .await
            .unwrap();
        let end = async {
            while count!(
                &pool,
                "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
            ) == 0
            {}
            if commits {
                first.commit().await
            } else {
                first.rollback().await
            }
            .unwrap();
        };
        let decide = |account: &Account<1>| {
            if refuses {
                Err("it is too late")
            } else {
                withdraw_all(account)
            }
        };
        let (retried, ()) =
            tokio::join!(store.execute_with("a", Command::new().id(1), decide), end);
        let retried = retried.unwrap();
        assert_eq!(
            (retried.is_repeat, retried.ids == tried.ids),
            (commits, commits)
        );
        assert_eq!(count!(&pool, "outbox_events"), 2);
    }
}
