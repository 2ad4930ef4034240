//! Appends, loads, snapshots and the past.

use outbox_runtime::{DecodeErrorKind, OutboxEvent, migrate};
use outbox_store::testing::given;
use outbox_store::{Aggregate, AsOf, Error, ExecuteError, Snapshots, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::databases::{count, on_both, sql};
use crate::model::{Account, Event, PaidV1, PaidV2, add, assert_folds, mix, paid, second, totals};

/// An older build.
#[derive(Default)]
struct OldAccount;

impl Aggregate for OldAccount {
    const NAME: &str = "account";
    type Event = PaidV1;

    fn apply(&mut self, _: &PaidV1) {}
}

/// A newer build, with a further field and the same version of the fold.
#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Account")]
struct Richer {
    cents: i64,
    first: Option<i64>,
}

impl Aggregate for Richer {
    const NAME: &str = "account";
    type Event = PaidV2;

    fn apply(&mut self, paid: &PaidV2) {
        self.first.get_or_insert(paid.cents);
    }

    fn snapshots() -> Option<Snapshots<Self>> {
        Some(Snapshots::every(2, 1))
    }
}

on_both! {
    async fn a_conflict_appends_nothing_and_leaves_the_transaction_usable(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        let events = [paid("a", 1), paid("a", 2), paid("a", 3)];
        let mut tx = pool.begin().await.unwrap();
        assert_eq!(store.append::<Account>(&mut tx, "a", 0, &events[..1]).await.unwrap().version, 1);
        for wrong in [0, 2, u64::MAX] {
            for events in [&events, &events[..1], &[]] {
                assert!(matches!(store.append::<Account>(&mut tx, "a", wrong, events).await, Err(Error::Conflict { .. })));
            }
        }
        assert!(matches!(store.append::<Account>(&mut tx, "b", 0, &events).await, Err(Error::WrongStream { .. })));
        assert_eq!(store.append::<Account>(&mut tx, "a", 1, &events[1..]).await.unwrap().version, 3);
        assert_eq!(store.load_on::<Account>(&mut tx, "a").await.unwrap().state.cents, 6);
        tx.rollback().await.unwrap();
        assert_eq!(store.load::<Account>("a").await.unwrap().version, 0);
    }

    async fn published_events_commit_with_the_append_under_the_same_ids(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        add(&store, "a", &[paid("a", 1)]).await;
        let appended = store.execute("a", |_: &Account<1>| Ok::<_, String>(vec![paid("a", 2), paid("a", 3)])).await.unwrap();
        let ids = sqlx::query_scalar::<_, String>("SELECT CAST(id AS text) FROM outbox ORDER BY seq").fetch_all(&pool).await;
        assert_eq!(ids.unwrap(), appended.ids.iter().map(ToString::to_string).collect::<Vec<_>>());
        assert!(store.history::<Account>("a", 1).await.unwrap().iter().map(|recorded| recorded.id).eq(appended.ids));
        assert_eq!(store.history::<Account>("a", 0).await.unwrap()[0].aggregate, "account");

        sql!(&pool, "DROP TABLE outbox").unwrap();
        assert!(store.execute("a", |_: &Account<1>| Ok::<_, String>(vec![paid("a", 4)])).await.is_err());
        assert_eq!(count!(&pool, "outbox_events"), 3);
    }

    async fn concurrent_commands_each_decide_on_the_latest_state(pool) {
        migrate(&pool).await.unwrap();
        let (store, mut tasks) = (Store::new(pool.clone()), tokio::task::JoinSet::new());
        add(&store, "a", &[paid("a", 10)]).await;
        for _ in 0..14 {
            let store = store.clone();
            let withdraw = |account: &Account| if account.cents > 0 { Ok(vec![paid("a", -1)]) } else { Err("empty") };
            tasks.spawn(async move { store.execute("a", withdraw).await });
        }
        let refused = tasks.join_all().await.into_iter().filter(|outcome| matches!(outcome, Err(ExecuteError::Refused("empty"))));
        assert_eq!((refused.count(), store.load::<Account>("a").await.unwrap().state.cents), (4, 0));
    }

    async fn long_streams_and_large_events_are_read_in_pages(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        let mut events: Vec<_> = (1..=2500).map(|cents| paid("a", cents)).collect();
        for event in &mut events[..7] {
            let Event::Paid(paid) = event else { unreachable!() };
            paid.note = "\0é".repeat(110_000);
        }
        add(&store, "a", &events).await;
        assert_eq!(store.load::<Account>("a").await.unwrap().state.digest, (1..=2500).fold(0, mix));
        let (mut history, mut pages) = (Vec::new(), Vec::new());
        while pages.last() != Some(&0) {
            let page = store.history::<Account>("a", history.len() as u64).await.unwrap();
            pages.push(page.len());
            history.extend(page.into_iter().map(|recorded| recorded.event));
        }
        assert!(history == events && pages == [5, 1000, 1000, 495, 0], "{pages:?}");
        store.projector(totals::<1, false, _>(&pool)).catch_up().await.unwrap();
        assert_folds!(&pool, "totals1");
    }

    async fn an_event_that_cannot_be_read_is_an_error(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        let ids = add(&store, "a", &[paid("a", 1), paid("a", 2), paid("a", 3)]).await.ids;
        let Err(Error::Read { id, source, .. }) = store.load::<OldAccount>("a").await.map(drop) else { panic!() };
        assert_eq!((id, source.kind()), (ids[0], DecodeErrorKind::NewerVersion));
        sql!(&pool, "UPDATE outbox_events SET type = 'Stranger' WHERE stream_version = 3").unwrap();
        let error = store.load::<Account>("a").await.unwrap_err();
        let advice = error.to_string();
        assert!(matches!(error, Error::Read { .. }) && advice.contains("add it to the set") && !advice.contains("skip"), "{advice}");
        sql!(&pool, "DELETE FROM outbox_events WHERE stream_version <> 2").unwrap();
        assert!(matches!(store.load::<Account>("a").await, Err(Error::Damaged)));
    }

    async fn old_versions_upcast_alike_everywhere(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone()).with_inline(totals::<2, true, _>(&pool)).await.unwrap();
        let projector = store.projector(totals::<1, false, _>(&pool));
        projector.catch_up().await.unwrap();
        let mut tx = pool.begin().await.unwrap();
        store.append::<OldAccount>(&mut tx, "a", 0, &[PaidV1 { account: "a".into(), dollars: 2 }]).await.unwrap();
        tx.commit().await.unwrap();

        store.execute("a", |account: &Account| Ok::<_, String>(vec![paid("a", account.cents)])).await.unwrap();
        assert_eq!(store.load::<Account>("a").await.unwrap().state.cents, 400);
        assert!(store.history::<Account>("a", 0).await.unwrap().iter().map(|recorded| recorded.version).eq([PaidV1::VERSION, 2]));
        projector.catch_up().await.unwrap();
        store.projector(totals::<3, false, _>(&pool)).workers(3).catch_up().await.unwrap();
        assert_folds!(&pool, "totals1");
        assert_folds!(&pool, "totals2");
        assert_folds!(&pool, "totals3");
    }

    async fn the_past_is_always_a_prefix(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        // The third event has an earlier time than the second.
        add(&store, "a", &[paid("a", 10), paid("a", 30), paid("a", 20), paid("a", 40)]).await;
        let recorded_at = store.history::<Account>("a", 0).await.unwrap()[3].recorded_at;
        let points = [9, 10, 25, 30, 99].map(|at| AsOf::Time(second(at))).into_iter().zip([0, 1, 1, 3, 4]);
        let others = [(AsOf::Version(0), 0), (AsOf::Version(2), 2), (AsOf::Version(9), 4), (AsOf::RecordedTime(second(99)), 0), (AsOf::RecordedTime(recorded_at), 4)];
        for (as_of, version) in points.chain(others) {
            let loaded = store.load_as_of::<Account>("a", as_of).await.unwrap();
            assert_eq!((loaded.version, loaded.state.cents), (version as u64, [10, 30, 20, 40][..version].iter().sum()), "{as_of:?}");
        }
    }

    async fn two_types_with_one_name_keep_their_own_snapshots(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        add(&store, "a", &[paid("a", 5), paid("a", 7)]).await;
        for _ in 0..2 {
            assert_eq!(store.load::<Account<1>>("a").await.unwrap().state.cents, 12);
            assert_eq!(store.load::<Richer>("a").await.unwrap().state.first, Some(5));
            // Only a load that starts from a snapshot gets past this.
            sql!(&pool, "UPDATE outbox_events SET type = 'Stranger'").unwrap();
        }
    }

    async fn a_snapshot_is_used_only_if_a_replay_would_give_the_same(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        add(&store, "a", &[paid("a", 5), paid("a", 7)]).await;
        let cents = async || store.load::<Account<1>>("a").await.unwrap().state.cents;
        assert_eq!((cents().await, count!(&pool, "outbox_snapshots")), (12, 1));
        assert_eq!(store.load::<Richer>("a").await.unwrap().state.first, Some(5));
        assert_eq!(store.load::<Account<2>>("a").await.unwrap().state.cents, -12);
        assert_eq!(cents().await, 12);
        for damage in ["state = replace(state, '12', '13')", "state = 'x'", "stream_version = 1", "stream_version = -1", "key_ids = 'x'"] {
            sql!(&pool, "UPDATE outbox_snapshots SET {damage}").unwrap();
            assert_eq!(cents().await, 12, "{damage}");
        }
        // Only a load that starts from the snapshot gets past this.
        sql!(&pool, "UPDATE outbox_events SET type = 'Stranger'").unwrap();
        let mut tx = pool.begin().await.unwrap();
        store.append::<Account>(&mut tx, "a", 2, &[paid("a", 1)]).await.unwrap();
        tx.commit().await.unwrap();
        assert_eq!(cents().await, 13);
    }
}

#[test]
fn decisions_are_tested_without_a_database() {
    let withdraw = |account: &Account| {
        if account.cents >= 5 {
            Ok(vec![paid("a", -5)])
        } else {
            Err("too little")
        }
    };
    assert_eq!(
        given([paid("a", 7)])
            .when(withdraw)
            .then([paid("a", -5)])
            .cents,
        2
    );
    given([paid("a", 4)])
        .when(withdraw)
        .then_refused(&"too little");
    assert!(std::panic::catch_unwind(|| given([paid("a", 4)]).when(withdraw).then([])).is_err());
    assert!(
        std::panic::catch_unwind(|| given([paid("a", 7)])
            .when(withdraw)
            .then_refused(&"too little"))
        .is_err()
    );
}
