//! The event store beside its peers. Each side appends to a new stream with a check of its version, folds a stream
//! with no snapshot, and counts stored events in a projection.

mod peers;
mod rebuild;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use outbox_store::{Aggregate, BoxError, Projection, Recorded, Store};

use crate::rate::rate;
use crate::report::Figure;
use crate::rig::{Database, Placed, placed, rounds};

pub use rebuild::rebuild;

const STREAMS: u64 = 20;

type Counter = Arc<AtomicU64>;

trait Side {
    fn append(&self, key: String, events: usize) -> LocalBoxFuture<'_, ()>;
    /// Gives the sum of the cents.
    fn load(&self, key: String) -> LocalBoxFuture<'_, u64>;
    /// Starts a new projection, and may go on for ever. `None` if it keeps no checkpoints.
    fn project(&self, counter: Counter) -> Option<LocalBoxFuture<'_, ()>>;
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Order(u64);

impl Aggregate for Order {
    const NAME: &str = "order";
    type Event = Placed;

    fn apply(&mut self, event: &Placed) {
        self.0 += event.cents;
    }
}

struct Counting(Counter);

impl Projection for Counting {
    const NAME: &str = "count";
    type Connection = sqlx::PgConnection;
    type Event = Placed;

    async fn apply(&self, _: &mut sqlx::PgConnection, _: Recorded<Placed>) -> Result<(), BoxError> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}

impl Side for (Store<sqlx::PgPool>, sqlx::PgPool) {
    fn append(&self, key: String, events: usize) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let mut tx = self.1.begin().await.unwrap();
            self.0
                .append::<Order>(&mut tx, &key, 0, &vec![placed(&key); events])
                .await
                .unwrap();
            tx.commit().await.unwrap();
        })
    }

    fn load(&self, key: String) -> LocalBoxFuture<'_, u64> {
        Box::pin(async { self.0.load::<Order>(key).await.unwrap().state.0 })
    }

    fn project(&self, counter: Counter) -> Option<LocalBoxFuture<'_, ()>> {
        Some(Box::pin(async {
            self.0
                .projector(Counting(counter))
                .catch_up()
                .await
                .unwrap()
        }))
    }
}

async fn side(number: usize) -> Box<dyn Side> {
    match number {
        0 => {
            let pool = Database::migrated().await.pool;
            Box::new((Store::new(pool.clone()), pool))
        }
        1 => Box::new(peers::mire().await),
        2 => Box::new(peers::disintegrate(&Database::empty().await).await),
        _ => Box::new(peers::postgres_es().await),
    }
}

async fn filled(number: usize) -> Box<dyn Side> {
    let side = side(number).await;
    for stream in 0..STREAMS {
        side.append(format!("s{stream}"), 1000).await;
    }
    side
}

/// On events that no projection has seen before.
async fn catch_up(number: usize) -> f64 {
    let (side, counter) = (filled(number).await, Counter::default());
    let (started, projecting) = (Instant::now(), side.project(Arc::clone(&counter)).unwrap());
    let counted = async {
        while counter.load(Ordering::Relaxed) < STREAMS * 1000 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        () = projecting => assert_eq!(counter.load(Ordering::Relaxed), STREAMS * 1000),
        () = counted => {}
    }
    (STREAMS * 1000) as f64 / started.elapsed().as_secs_f64()
}

pub async fn run() -> Vec<Figure> {
    let sides = [
        filled(0).await,
        filled(1).await,
        filled(2).await,
        filled(3).await,
    ];
    let load = async |side: usize| assert_eq!(sides[side].load("s7".into()).await, 4_200_000);
    let loads: [f64; 4] = rounds(5, async |side| rate(1, || load(side)).await).await;
    let appends: [f64; 4] = rounds(5, async |side| {
        rate(8, || {
            sides[side].append(uuid::Uuid::now_v7().to_string(), 1)
        })
        .await
    })
    .await;
    drop(sides);
    let catch_ups: [f64; 3] = rounds(3, catch_up).await;
    let jobs = [
        ("Append from 8 writers", &appends[..], Some(1.0)),
        ("Load of 1,000 events", &loads, Some(1.2)),
        ("Projection catch-up", &catch_ups, None),
    ];
    let figures = jobs.into_iter().flat_map(|(job, rates, target)| {
        let peers = ["mire", "disintegrate", "postgres-es"]
            .into_iter()
            .zip(&rates[1..]);
        peers.map(move |(peer, theirs)| {
            let what = format!("{job}, against {peer}");
            match if peer == "disintegrate" {
                target
            } else {
                Some(1.0)
            } {
                Some(target) => Figure::ratio(&what, rates[0], *theirs, target),
                None => Figure::comparison(&what, rates[0], *theirs),
            }
        })
    });
    figures.collect()
}
