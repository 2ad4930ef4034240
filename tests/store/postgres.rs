//! What only a database with concurrent writers can show.

use outbox_runtime::migrate;
use outbox_store::{AsOf, Error, Store};
use outbox_testbed::{Postgres, run};

use crate::databases::{count, postgres, sql};
use crate::model::{Account, add, assert_folds, paid, totals};
use crate::projections::fill;

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_transaction_that_began_first_and_appends_second_comes_second() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let (store, mut first) = (Store::new(pool.clone()), pool.begin().await.unwrap());
    sql!(&mut *first, "CREATE TABLE business AS SELECT 1").unwrap();
    add(&store, "a", &[paid("a", 1)]).await;
    store
        .append::<Account>(&mut first, "a", 1, &[paid("a", 2)])
        .await
        .unwrap();
    first.commit().await.unwrap();
    store
        .projector(totals::<1, false, _>(&pool))
        .catch_up()
        .await
        .unwrap();
    assert_folds!(&pool, "totals1");
    for recorded in store.history::<Account>("a", 0).await.unwrap() {
        let then = store
            .load_as_of::<Account>("a", AsOf::RecordedTime(recorded.recorded_at))
            .await
            .unwrap();
        assert_eq!(then.version, recorded.stream_version);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn of_two_appends_at_once_the_loser_adds_no_part_of_its_batch() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let (store, events) = (Store::new(pool.clone()), [paid("a", 1), paid("a", 2)]);
    let (mut winner, mut loser) = (pool.begin().await.unwrap(), pool.begin().await.unwrap());
    store
        .append::<Account>(&mut winner, "a", 0, &events[..1])
        .await
        .unwrap();
    let commit = async {
        while count!(
            &pool,
            "pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'"
        ) == 0
        {}
        winner.commit().await.unwrap();
    };
    let (lost, ()) = tokio::join!(store.append::<Account>(&mut loser, "a", 0, &events), commit);
    assert!(matches!(lost, Err(Error::Conflict { .. })));
    assert_eq!(count!(&mut *loser, "outbox_events"), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn slow_appends_and_rollbacks_neither_stall_a_build_nor_are_skipped() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let store = Store::new(pool.clone());
    let (mut slow, mut undone) = (pool.begin().await.unwrap(), pool.begin().await.unwrap());
    store
        .append::<Account>(&mut slow, "slow", 0, &[paid("slow", 1)])
        .await
        .unwrap();
    store
        .append::<Account>(&mut undone, "undone", 0, &[paid("undone", 1)])
        .await
        .unwrap();
    fill(&store, 10, 600).await;
    let projector = store.projector(totals::<1, false, _>(&pool)).workers(4);
    projector.catch_up().await.unwrap();
    assert_folds!(&pool, "totals1");
    undone.rollback().await.unwrap();
    slow.commit().await.unwrap();
    projector.catch_up().await.unwrap();
    assert_folds!(&pool, "totals1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn rows_may_move_in_the_heap_and_to_another_cluster() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    let store = Store::new(pool.clone());
    fill(&store, 3, 20).await;
    store
        .projector(totals::<1, false, _>(&pool))
        .catch_up()
        .await
        .unwrap();
    fill(&store, 3, 20).await;
    let before = store.load::<Account>("a1").await.unwrap().state;
    sql!(
        &pool,
        "UPDATE outbox_events SET size = size WHERE stream_version % 20 < 9"
    )
    .unwrap();

    let (cluster, dump) = (
        Postgres::start(&["enable_indexscan=off", "enable_bitmapscan=off"]),
        tempfile::NamedTempFile::new().unwrap(),
    );
    let (url, database) = (
        cluster.create_database(),
        pool.connect_options().get_database().unwrap().to_owned(),
    );
    run(Postgres::shared()
        .client("pg_dump")
        .args(["--format=custom", &database, "--file"])
        .arg(dump.path()));
    run(cluster
        .client("pg_restore")
        .args(["--exit-on-error", "--dbname", &url])
        .arg(dump.path()));
    let pool = sqlx::PgPool::connect(&url).await.unwrap();
    let store = Store::new(pool.clone());
    assert_eq!(store.load::<Account>("a1").await.unwrap().state, before);
    fill(&store, 4, 2).await;
    store
        .projector(totals::<1, false, _>(&pool))
        .catch_up()
        .await
        .unwrap();
    assert_folds!(&pool, "totals1");
}
