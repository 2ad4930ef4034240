//! Each event takes effect once.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use outbox_runtime::migrate;
use outbox_store::{Appended, Error, Pool, Projection, Store};

use crate::databases::{count, on_both, sql};
use crate::model::{Account, add, assert_folds, paid, totals};

pub async fn fill<P: Pool>(store: &Store<P>, accounts: u32, events: i64) {
    for account in (0..accounts).map(|account| format!("a{account}")) {
        add(
            store,
            &account,
            &(1..=events)
                .map(|cents| paid(&account, cents))
                .collect::<Vec<_>>(),
        )
        .await;
    }
}

pub async fn wait<P: Pool, Q: Projection>(
    store: &Store<P>,
    _: Q,
    appended: &Appended,
    seconds: u64,
) -> Result<(), Error> {
    store
        .wait_for::<Q>(appended, Duration::from_secs(seconds))
        .await
}

on_both! {
    async fn several_instances_follow_and_a_writer_waits_for_its_own_write(pool) {
        migrate(&pool).await.unwrap();
        let (store, mut instances) = (Store::new(pool.clone()), tokio::task::JoinSet::new());
        let first = add(&store, "a", &[paid("a", 1)]).await;
        assert!(matches!(wait(&store, totals::<1, false, _>(&pool), &first, 1).await, Err(Error::Timeout { .. })));
        for _ in 0..3 {
            let projector = store.projector(totals::<1, false, _>(&pool)).workers(2);
            instances.spawn(async move { projector.run_until(std::future::pending()).await });
        }
        for cents in 2..30 {
            let appended = add(&store, "a", &[paid("a", cents)]).await;
            wait(&store, totals::<1, false, _>(&pool), &appended, 120).await.unwrap();
            assert_folds!(&pool, "totals1");
        }
    }

    async fn a_failed_rebuild_shows_and_resumes_while_the_old_version_serves(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        fill(&store, 30, 150).await;
        let old = store.projector(totals::<1, false, _>(&pool));
        old.catch_up().await.unwrap();
        add(&store, "z", &[paid("z", 1)]).await;
        sql!(&pool, "UPDATE outbox_events SET version = 9 WHERE aggregateid = 'a29' AND stream_version = 150").unwrap();

        let lags = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&lags);
        let new = store.projector(totals::<2, false, _>(&pool)).workers(4).on_progress(move |status| seen.lock().unwrap().push(status.lag));
        assert!(matches!(new.catch_up().await, Err(Error::Read { .. })));
        let status = store.projections().await.unwrap();
        assert!(status[0].lag == 1 && status[1].building && status[1].error.as_ref().unwrap().contains("Paid"), "{status:?}");
        assert_eq!(store.serving("totals").await.unwrap(), Some(1));
        assert!(count!(&pool, "totals2") > 0 && count!(&pool, "outbox_projections WHERE version = 2") > 1);

        sql!(&pool, "UPDATE outbox_events SET version = 2").unwrap();
        add(&store, "a0", &[paid("a0", 1)]).await;
        new.catch_up().await.unwrap();
        assert_folds!(&pool, "totals2");
        assert_eq!(store.serving("totals").await.unwrap(), Some(2));
        assert_eq!(store.projections().await.unwrap()[1].error, None);
        assert!(lags.lock().unwrap()[0] > 0 && lags.lock().unwrap().last() == Some(&0));

        store.remove_projection("totals", 1).await.unwrap();
        old.catch_up().await.unwrap();
        assert_folds!(&pool, "totals1");
    }

    async fn a_projections_own_failure_takes_its_checkpoint_back(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        let projector = store.projector(totals::<1, false, _>(&pool));
        sql!(&pool, "CREATE TABLE totals1 (account text PRIMARY KEY, events bigint CHECK (events < 3), digest bigint, name text, named_at bigint)").unwrap();
        projector.catch_up().await.unwrap();
        let ids = add(&store, "a", &[paid("a", 1), paid("a", 2), paid("a", 3)]).await.ids;
        assert!(matches!(projector.catch_up().await, Err(Error::Projection { event, .. }) if event == Some(ids[2])));
        assert_eq!(count!(&pool, "totals1"), 0);
        sql!(&pool, "DROP TABLE totals1; CREATE TABLE totals1 (account text PRIMARY KEY, events bigint, digest bigint, name text, named_at bigint)").unwrap();
        projector.catch_up().await.unwrap();
        assert_folds!(&pool, "totals1");
    }

    async fn an_inline_projection_commits_with_the_append_and_catches_up_on_history(pool) {
        migrate(&pool).await.unwrap();
        let plain = Store::new(pool.clone());
        fill(&plain, 20, 5).await;
        let store = plain.clone().with_inline(totals::<1, true, _>(&pool)).await.unwrap();
        let mut tx = pool.begin().await.unwrap();
        store.append::<Account>(&mut tx, "a0", 5, &[paid("a0", 6)]).await.unwrap();
        assert_eq!(count!(&mut *tx, "totals1 WHERE events = 6"), 1);
        tx.rollback().await.unwrap();
        assert_eq!(count!(&pool, "totals1"), 0);

        let projector = store.projector(totals::<1, true, _>(&pool)).workers(2);
        let (built, (), ()) = tokio::join!(projector.catch_up(), fill(&store, 20, 2), fill(&plain, 10, 1));
        built.unwrap();
        projector.catch_up().await.unwrap();
        let appended = add(&store, "a3", &[paid("a3", 9)]).await;
        wait(&store, totals::<1, true, _>(&pool), &appended, 120).await.unwrap();
        assert_folds!(&pool, "totals1");
    }
}
