//! Building a table of totals from a million stored events, with one upsert for each.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use disintegrate::{PersistedEvent, StreamQuery, query};
use disintegrate_postgres::{PgEventListener, PgEventListenerConfig};
use outbox_store::{BoxError, Projection, Recorded, Store};

use super::peers::{OrderEvent, disintegrate};
use super::{Counter, Counting, Side};
use crate::report::Figure;
use crate::rig::{Database, Placed, until};

const STREAMS: u64 = 10_000;
const EVENTS: u64 = 100 * STREAMS;
const TOTALS: &str = "CREATE TABLE totals (order_id text PRIMARY KEY, cents bigint)";
const ADD: &str = "INSERT INTO totals VALUES ($1, $2) ON CONFLICT (order_id) DO UPDATE SET cents = totals.cents + $2";

struct Totals;

impl Projection for Totals {
    const NAME: &str = "totals";
    type Connection = sqlx::PgConnection;
    type Event = Placed;

    async fn apply(
        &self,
        db: &mut sqlx::PgConnection,
        recorded: Recorded<Placed>,
    ) -> Result<(), BoxError> {
        let order = recorded.event;
        sqlx::query(ADD)
            .bind(order.order_id)
            .bind(order.cents as i64)
            .execute(db)
            .await?;
        Ok(())
    }
}

struct Listener(sqlx08::PgPool, Counter, StreamQuery<i64, OrderEvent>);

#[async_trait::async_trait]
impl disintegrate::EventListener<i64, OrderEvent> for Listener {
    type Error = sqlx08::Error;

    fn id(&self) -> &'static str {
        "totals"
    }

    fn query(&self) -> &StreamQuery<i64, OrderEvent> {
        &self.2
    }

    async fn handle(&self, event: PersistedEvent<i64, OrderEvent>) -> sqlx08::Result<()> {
        let OrderEvent::Placed { order, .. } = event.into_inner();
        sqlx08::query(ADD)
            .bind(order.order_id)
            .bind(order.cents as i64)
            .execute(&self.0)
            .await?;
        self.1.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}

async fn fill(database: &Database, side: &impl Side) {
    for stream in 0..STREAMS {
        side.append(format!("s{stream}"), (EVENTS / STREAMS) as usize)
            .await;
    }
    database.sql(TOTALS).await;
}

async fn rate(database: &Database, build: impl Future<Output = ()>) -> f64 {
    database.sql("VACUUM ANALYZE").await;
    let started = Instant::now();
    build.await;
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(
        database.count("totals WHERE cents = 420000").await,
        STREAMS as i64
    );
    EVENTS as f64 / seconds
}

pub async fn rebuild() -> Vec<Figure> {
    let database = Database::migrated().await;
    let side = (Store::new(database.pool.clone()), database.pool.clone());
    fill(&database, &side).await;
    // A rebuild finds the events with their positions.
    side.0
        .projector(Counting(Counter::default()))
        .catch_up()
        .await
        .unwrap();
    let ours = rate(&database, async {
        side.0.projector(Totals).catch_up().await.unwrap()
    })
    .await;

    let database = Database::empty().await;
    let (store, counter) = (disintegrate(&database).await, Counter::default());
    fill(&database, &store).await;
    let listener = Listener(
        database.older_pool().await,
        Arc::clone(&counter),
        query!(OrderEvent),
    );
    let listener = PgEventListener::builder(store).register_listener(
        listener,
        PgEventListenerConfig::poller(Duration::from_millis(5)),
    );
    let build = async {
        tokio::select! {
            outcome = listener.start() => panic!("{outcome:?}"),
            () = until(|| counter.load(Ordering::Relaxed) >= EVENTS) => {}
        }
    };
    let theirs = rate(&database, build).await;
    vec![Figure::ratio(
        "Rebuilding a table from a million events, once, against disintegrate",
        ours,
        theirs,
        2.0,
    )]
}
