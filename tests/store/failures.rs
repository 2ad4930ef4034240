//! A projection whose own code fails or panics.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use outbox_relay::Outbox;
use outbox_runtime::{Decode, DecodeError, migrate};
use outbox_store::{BoxError, Pool, Projection, Recorded, Store};

use crate::databases::{count, on_both};
use crate::model::{Event, Sql, Totals, add, assert_folds, paid, totals};
use crate::projections::{fill, wait};

/// It keeps the totals, but for the fault that is set.
struct Faulty<C>(Totals<C, 1, false>, Arc<Mutex<&'static str>>);

impl<C: Sql> Projection for Faulty<C> {
    const NAME: &str = "totals";
    type Connection = C;
    type Event = Event;

    async fn set_up(&self, db: &mut C) -> Result<(), BoxError> {
        self.0.set_up(db).await?;
        let fault = *self.1.lock().unwrap();
        assert_ne!(fault, "set_up panics");
        if fault == "set_up fails" {
            Err("no room".into())
        } else {
            Ok(())
        }
    }

    async fn apply(&self, db: &mut C, event: Recorded<Event>) -> Result<(), BoxError> {
        self.0.apply(db, event).await?;
        let fault = *self.1.lock().unwrap();
        assert_ne!(fault, "apply panics");
        Ok(())
    }
}

/// A projection whose upcaster panics.
struct Unreadable<C>(Totals<C, 1, false>);

struct Panics;

impl Decode for Panics {
    fn decode(_: &str, _: u32, _: &[u8]) -> Result<Self, DecodeError> {
        panic!("the upcaster is wrong")
    }
}

impl<C: Sql> Projection for Unreadable<C> {
    const NAME: &str = "unreadable";
    type Connection = C;
    type Event = Panics;

    async fn apply(&self, _: &mut C, _: Recorded<Panics>) -> Result<(), BoxError> {
        Ok(())
    }
}

async fn until_error<P: Pool>(store: &Store<P>, part: &str) {
    let shows = async {
        while !matches!(&*store.projections().await.unwrap(), [one] if one.error.as_ref().is_some_and(|error| error.contains(part)))
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), shows)
        .await
        .expect(part);
}

on_both! {
    async fn each_failure_shows_and_the_projector_goes_on_after_it(pool) {
        migrate(&pool).await.unwrap();
        let (store, fault) = (Store::new(pool.clone()), Arc::new(Mutex::new("set_up fails")));
        fill(&store, 4, 2).await;
        let projector = store.projector(Faulty(totals(&pool), Arc::clone(&fault))).workers(2);
        let running = tokio::spawn(async move { projector.run_until(std::future::pending()).await });
        until_error(&store, "no room").await;
        let status = Outbox::from(pool.clone()).status().await.unwrap().projections.remove(0);
        assert!(status.name == "totals" && status.building && status.lag == 8 && status.error.is_some(), "{status:?}");
        assert_eq!(store.serving("totals").await.unwrap(), None);

        for (next, error) in [("set_up panics", "failed: it panicked"), ("apply panics", "at the event")] {
            *fault.lock().unwrap() = next;
            until_error(&store, error).await;
        }
        *fault.lock().unwrap() = "";
        wait(&store, totals::<1, false, _>(&pool), &add(&store, "a0", &[paid("a0", 3)]).await, 60).await.unwrap();
        assert_folds!(&pool, "totals1");
        assert!(count!(&pool, "outbox_projections WHERE name <> 'totals'") == 0 && !running.is_finished());
    }

    async fn a_projection_that_was_never_set_up_can_be_removed(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        store.projector(Faulty(totals(&pool), Arc::new(Mutex::new("set_up fails")))).catch_up().await.unwrap_err();
        until_error(&store, "no room").await;
        store.remove_projection("totals", 1).await.unwrap();
        assert!(store.projections().await.unwrap().is_empty());
    }

    async fn a_panic_while_decoding_is_a_failure_too(pool) {
        migrate(&pool).await.unwrap();
        let store = Store::new(pool.clone());
        fill(&store, 1, 1).await;
        store.projector(Unreadable(totals(&pool))).catch_up().await.unwrap_err();
        until_error(&store, "panicked").await;
    }
}
