//! The manual's grants are enough.

use outbox_runtime::migrate;
use outbox_store::{AsOf, Command, Error, Store};
use sqlx::PgPool;

use crate::audit::sql_under;
use crate::databases::{count, postgres, sql};
use crate::model::{Account, add, assert_folds, named, paid, totals};
use crate::projections::{fill, wait};

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn the_store_works_with_only_the_manuals_grants() {
    let (owner, ()) = postgres().await;
    migrate(&owner).await.unwrap();
    let role = format!("store_{}", uuid::Uuid::now_v7().simple());
    let grants = sql_under(include_str!("../../docs/event-sourcing.md"), "## Grants")
        .replace("TO store", &format!("TO {role}"));
    // The projections here create their own tables.
    sql!(
        &owner,
        "CREATE ROLE {role}; GRANT CREATE ON SCHEMA public TO {role}; {grants}"
    )
    .unwrap();
    let options = (*owner.connect_options())
        .clone()
        .options([("role", &role)]);
    let pool = PgPool::connect_with(options).await.unwrap();
    assert!(sql!(&pool, "DELETE FROM outbox_events").is_err());
    assert!(sql!(&pool, "UPDATE outbox_events SET payload = '1'").is_err());

    let store = Store::new(pool.clone())
        .with_inline(totals::<1, true, _>(&pool))
        .await
        .unwrap();
    fill(&store, 4, 3).await;
    for id in [1, 2, 3, 3] {
        let decide = |_: &Account<1>| Ok::<_, ()>(vec![paid("a0", 1), named("a0")]);
        store
            .execute_with("a0", Command::new().id(id), decide)
            .await
            .unwrap();
    }
    let mut tx = pool.begin().await.unwrap();
    let stale = store
        .append_with::<Account>(&mut tx, "a0", Command::new().id(4), 0, &[])
        .await;
    assert!(matches!(stale, Err(Error::Conflict { .. })), "{stale:?}");
    tx.commit().await.unwrap();
    assert_eq!(
        count!(&owner, "outbox_snapshots WHERE stream_version = 9"),
        1
    );
    assert_eq!(
        store
            .load_as_of::<Account>("a0", AsOf::Version(4))
            .await
            .unwrap()
            .version,
        4
    );
    assert!(store.has_key("a0").await.unwrap());
    store.shred("a0").await.unwrap();

    let appended = add(&store, "a1", &[paid("a1", 1)]).await;
    store
        .projector(totals::<1, true, _>(&pool))
        .catch_up()
        .await
        .unwrap();
    store
        .projector(totals::<2, false, _>(&pool))
        .workers(2)
        .catch_up()
        .await
        .unwrap();
    wait(&store, totals::<2, false, _>(&pool), &appended, 120)
        .await
        .unwrap();
    assert_folds!(&pool, "totals1");
    assert_folds!(&pool, "totals2");
    assert_eq!(store.serving("totals").await.unwrap(), Some(2));
    sql!(&owner, "INSERT INTO outbox_events SELECT 'other', aggregateid, stream_version, id, 'Other', version, payload, occurred_at, headers, recorded_at, size, shard FROM outbox_events LIMIT 1").unwrap();
    store.remove_projection("totals", 1).await.unwrap();
    store
        .projector(totals::<3, false, _>(&pool))
        .catch_up()
        .await
        .unwrap();
    assert_eq!(store.projections().await.unwrap().len(), 2);
}
