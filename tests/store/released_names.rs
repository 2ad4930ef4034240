//! Released types that are now re-exports from another crate, where cargo-semver-checks cannot follow them.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

use outbox_relay::{Outbox, ProjectionLag};
use outbox_runtime::migrate;
use outbox_store::{ProjectionStatus, Store};
use serde_json::json;

use crate::databases::sqlite;
use crate::model::totals;
use crate::projections::fill;

type Fields = (String, u32, bool, u64, Option<String>);

fn cloned<T>(value: &T) -> T
where
    T: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static,
{
    value.clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_projections_status_keeps_both_names_with_their_fields_and_traits() {
    let (pool, _files) = sqlite().await;
    migrate(&pool).await.unwrap();
    let store = Store::new(pool.clone());
    let projector = store.projector(totals::<1, false, _>(&pool));
    projector.catch_up().await.unwrap();
    fill(&store, 1, 3).await;
    let expected: Fields = ("totals".to_owned(), 1, false, 3, None);

    let status: ProjectionStatus = cloned(&store.projections().await.unwrap()[0]);
    let fields: Fields = (
        status.name,
        status.version,
        status.building,
        status.lag,
        status.error,
    );
    assert_eq!(fields, expected);

    let lag: ProjectionLag = cloned(&Outbox::from(pool).status().await.unwrap().projections[0]);
    assert_eq!(
        serde_json::to_value(&lag).unwrap(),
        json!({"name": "totals", "version": 1, "building": false, "lag": 3, "error": null})
    );
    let fields: Fields = (lag.name, lag.version, lag.building, lag.lag, lag.error);
    assert_eq!(fields, expected);
}
