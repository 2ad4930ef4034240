//! A consumer's handler executes a command.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use outbox_consumer::{BoxError, Consumer, Handler, Received, Source, testing};
use outbox_runtime::migrate;
use outbox_store::{Command, Pool, Store};

use crate::databases::{count, on_both, postgres, sql};
use crate::model::{Account, PaidV1, paid};

/// It fails once, after its command.
struct Booking<P: Pool>(Store<P>, AtomicBool);

macro_rules! handlers {
    ($($pool:ty),*) => {$(
        impl Handler for Booking<$pool> {
            const NAME: &str = "booking";
            type Connection = <$pool as Pool>::Connection;
            type Event = PaidV1;

            async fn handle(&self, db: &mut Self::Connection, received: Received<PaidV1>) -> Result<(), BoxError> {
                let command = Command::new().header("causation-id", received.id);
                let book = |_: &Account<1>| Ok::<_, String>(vec![paid("a", received.event.dollars)]);
                self.0.execute_on(db, "a", command, book).await?;
                if self.1.swap(false, Ordering::SeqCst) { Err("not yet".into()) } else { Ok(()) }
            }
        }
    )*};
}
handlers!(sqlx::PgPool, sqlx::SqlitePool);

on_both! {
    async fn a_command_commits_with_the_claim_or_not_at_all(pool) {
        migrate(&pool).await.unwrap();
        let (store, pause) = (Store::new(pool.clone()), Duration::from_millis(5));
        let consumer = Consumer::new(pool.clone(), Source::none(), Booking(store.clone(), true.into())).backoff(pause, pause);
        // Their keys differ, so they are handled side by side, and compete for the one stream.
        let events = [1, 2, 3, 4].map(|dollars| testing::envelope(&PaidV1 { account: dollars.to_string(), dollars }).unwrap());
        let deliver = async |index: usize| consumer.deliver(&events[index].as_envelope()).await.unwrap();
        for _ in 0..2 {
            tokio::join!(deliver(0), deliver(1), deliver(2), deliver(3));
        }
        let drained = async { while count!(&pool, "outbox_inbox_parked") > 0 {} };
        tokio::time::timeout(Duration::from_secs(100), drained).await.unwrap();
        assert_eq!(store.load::<Account>("a").await.unwrap().state.cents, 10);
        assert_eq!(count!(&pool, "outbox WHERE headers->>'causation-id' IS NOT NULL"), 4);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_deadlock_inside_a_command_uses_up_no_attempt() {
    let (pool, ()) = postgres().await;
    migrate(&pool).await.unwrap();
    sql!(
        &pool,
        "CREATE SEQUENCE tries; CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS \
         'BEGIN IF nextval(''tries'') < 3 THEN RAISE deadlock_detected; END IF; RETURN NEW; END'; \
         CREATE TRIGGER lose BEFORE INSERT ON outbox_events FOR EACH ROW EXECUTE FUNCTION lose()"
    )
    .unwrap();
    let handler = Booking(Store::new(pool.clone()), false.into());
    let consumer = Consumer::new(pool.clone(), Source::none(), handler).max_attempts(1);
    let event = testing::envelope(&PaidV1 {
        account: "a".into(),
        dollars: 1,
    })
    .unwrap();
    while count!(&pool, "outbox_events") == 0 {
        let _ = consumer.deliver(&event.as_envelope()).await;
        assert_eq!(
            count!(&pool, "outbox_inbox_parked WHERE state = 'parked'"),
            0
        );
    }
}
