//! When a projection must be built again, and while it is.

use std::marker::PhantomData;

use outbox_runtime::migrate;
use outbox_store::{BoxError, Error, Projection, Recorded, Store};

use crate::databases::{count, on_both};
use crate::model::{PaidV2, Sql, add, assert_folds, named, paid, totals};
use crate::projections::fill;

/// `Totals`, as it was before its set had `Named`.
pub struct Payments<C, const VERSION: u32, const INLINE: bool>(PhantomData<fn(C)>);

impl<C, const VERSION: u32, const INLINE: bool> Payments<C, VERSION, INLINE> {
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<C: Sql, const VERSION: u32, const INLINE: bool> Projection for Payments<C, VERSION, INLINE> {
    const NAME: &str = "totals";
    const VERSION: u32 = VERSION;
    const INLINE: bool = INLINE;
    type Connection = C;
    type Event = PaidV2;

    async fn apply(&self, _: &mut C, _: Recorded<PaidV2>) -> Result<(), BoxError> {
        Ok(())
    }
}

on_both! {
    async fn a_type_that_an_older_build_has_passed_over_asks_for_a_rebuild(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        let (old, new) = (store.projector(Payments::<_, 1, false>::new()), store.projector(totals::<1, false, _>(&pool)));
        add(&store, "a", &[paid("a", 1), named("a")]).await;
        store.shred_if_known("z").await.unwrap();
        new.catch_up().await.unwrap();
        old.catch_up().await.unwrap();
        new.catch_up().await.unwrap();

        add(&store, "a", &[named("a"), named("a")]).await;
        old.catch_up().await.unwrap();
        assert!(matches!(new.catch_up().await, Err(Error::NeedsRebuild { event_type, .. }) if event_type == "Named"));
        let status = store.projections().await.unwrap();
        assert!(status.len() == 1 && status[0].error.as_ref().unwrap().contains("raise its `VERSION`"), "{status:?}");

        store.projector(totals::<2, false, _>(&pool)).catch_up().await.unwrap();
        assert_folds!(&pool, "totals2");
        store.remove_projection("totals", 1).await.unwrap();
        assert_eq!(count!(&pool, "outbox_projections WHERE version = 1 AND name <> 'totals (removed)'"), 0);
        new.catch_up().await.unwrap();
        assert_folds!(&pool, "totals1");
    }

    async fn so_does_one_that_an_inline_projection_has_passed_over(pool) {
        migrate(&pool).await.unwrap();
        let old = Store::new(pool.clone()).with_inline(Payments::<_, 1, true>::new()).await.unwrap();
        add(&old, "a", &[named("a")]).await;
        add(&old, "b", &[named("b")]).await;
        assert_eq!(count!(&pool, "outbox_projections WHERE name = 'totals (passed over) Named'"), 1);
        let new = Store::new(pool.clone()).with_inline(totals::<1, true, _>(&pool)).await;
        assert!(matches!(new, Err(Error::NeedsRebuild { .. })));
    }

    async fn two_projections_that_are_rebuilt_at_once_under_traffic_equal_a_replay(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        fill(&store, 20, 60).await;
        let store = store.with_inline(totals::<2, true, _>(&pool)).await.unwrap();
        let (one, other) = (store.projector(totals::<1, false, _>(&pool)).workers(3), store.projector(totals::<2, true, _>(&pool)).workers(2));
        let traffic = async { for events in 1..4 { fill(&store, 25, events).await } };
        let (first, second, ()) = tokio::join!(one.catch_up(), other.catch_up(), traffic);
        first.and(second).unwrap();
        tokio::try_join!(one.catch_up(), other.catch_up()).unwrap();
        assert_folds!(&pool, "totals1");
        assert_folds!(&pool, "totals2");
    }
}
