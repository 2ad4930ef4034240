//! The store does not run on MySQL. A pool does not compile, but a connection's type cannot tell.

use outbox_runtime::migrate;
use outbox_store::Store;
use outbox_testbed::Vendor;

use crate::databases::{mysql, sqlite};
use crate::model::Account;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MariaDB: run `cargo xtask test`"]
async fn a_mysql_connection_is_refused_with_the_reason() {
    let ((pool, _files), other) = (sqlite().await, mysql(Vendor::MariaDb).await);
    migrate(&other).await.unwrap();
    let (store, mut tx) = (Store::new(pool), other.begin().await.unwrap());
    let Err(error) = store.load_on::<Account>(&mut tx, "a").await else {
        panic!("it has loaded")
    };
    assert!(
        error.to_string().contains("needs PostgreSQL or SQLite"),
        "{error}"
    );
}
