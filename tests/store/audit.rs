//! What an auditor can learn.

use std::marker::PhantomData;

use outbox_runtime::migrate;
use outbox_store::{BoxError, Command, Projection, Recorded, Store};
use sqlx::AssertSqlSafe;

use crate::databases::{count, on_both, sql};
use crate::model::{Account, Event, Sql, add, paid};

/// The first block of SQL under a heading of the manual.
pub fn sql_under<'a>(page: &'a str, heading: &str) -> &'a str {
    let section = page.split_once(heading).unwrap().1;
    section
        .split_once("```sql")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0
}

struct Actors<C>(PhantomData<fn(C)>);

impl<C: Sql> Projection for Actors<C> {
    const NAME: &str = "actors";
    type Connection = C;
    type Event = Event;

    async fn apply(&self, db: &mut C, recorded: Recorded<Event>) -> Result<(), BoxError> {
        db.run(format!(
            "INSERT INTO actors VALUES ('{}')",
            recorded.headers["actor"]
        ))
        .await
    }
}

on_both! {
    async fn headers_reach_the_history_projections_and_the_outbox(pool) {
        migrate(&pool).await.unwrap();
        sql!(&pool, "CREATE TABLE actors (name text)").unwrap();
        let (store, command) = (Store::new(pool.clone()), Command::new().header("actor", "user-7").header("correlation-id", 9));
        store.execute_with("a", command, |_: &Account<1>| Ok::<_, ()>(vec![paid("a", 1), paid("a", 2)])).await.unwrap();
        let history = store.history::<Account>("a", 0).await.unwrap();
        assert_eq!(history.iter().map(|event| &event.headers["correlation-id"]).collect::<Vec<_>>(), ["9", "9"]);
        store.projector(Actors(PhantomData)).catch_up().await.unwrap();
        assert_eq!(count!(&pool, "actors WHERE name = 'user-7'"), 2);
        assert_eq!(count!(&pool, "outbox WHERE headers->>'actor' = 'user-7'"), 2);
    }

    async fn the_manuals_query_lists_the_events_and_no_notice_of_a_shred(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        store.execute_with("a", Command::new().header("actor", "user-7"), |_: &Account| Ok::<_, ()>(vec![paid("a", 1)])).await.unwrap();
        add(&store, "b", &[paid("b", 2)]).await;
        store.shred_if_known("a").await.unwrap();
        let query = sql_under(include_str!("../../docs/formats.md"), "## The event store").trim().trim_end_matches(';');
        let query = format!("SELECT aggregateid, actor FROM ({query}) AS events");
        let rows: Vec<(String, Option<String>)> = sqlx::query_as(AssertSqlSafe(query)).fetch_all(&pool).await.unwrap();
        assert_eq!(rows, [("a".into(), Some("user-7".into())), ("b".into(), None)]);
    }

    async fn a_mistyped_subject_or_projection_can_be_noticed(pool) {
        migrate(&pool).await.unwrap();
        let keys = crate::databases::sqlite().await;
        migrate(&keys.0).await.unwrap();
        let store = Store::new(pool.clone());
        store.projector(crate::model::totals::<1, false, _>(&pool)).catch_up().await.unwrap();
        assert!(store.has_projection("totals", 1).await.unwrap());
        assert!(!store.has_projection("totals", 2).await.unwrap() && !store.has_projection("total", 1).await.unwrap());
        for (store, account) in [(store.clone(), "a"), (store.with_keys(outbox_store::DatabaseKeys::new(keys.0.clone())), "b")] {
            sqlx::raw_sql("DELETE FROM outbox_key_store; DELETE FROM outbox_events").execute(&pool).await.unwrap();
            add(&store, account, &[crate::model::named(account)]).await;
            assert!(store.has_key(account).await.unwrap() && !store.has_key("mistyped").await.unwrap());
            store.shred(account).await.unwrap();
            assert!(!store.has_key(account).await.unwrap());
        }
    }
}
