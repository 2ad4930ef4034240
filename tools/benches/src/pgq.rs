//! Draining by polling, against reading a batch from PgQ. It needs that extension, which Debian has as
//! `postgresql-15-pgq3`.

use std::time::Instant;

use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;

use crate::drain::{EVENTS, fresh_rate};
use crate::report::Figure;
use crate::rig::{Database, payload, rounds};

async fn pgq_rate(database: &Database) -> f64 {
    database
        .sql("SELECT pgq.create_queue('order'); SELECT pgq.register_consumer('order', 'reader')")
        .await;
    database.sql(format!("SELECT count(pgq.insert_event('order', 'Placed', '{}', n::text, NULL, NULL, NULL)) FROM generate_series(1, {EVENTS}) AS n", payload())).await;
    database.sql("SELECT pgq.force_tick('order')").await;
    database.sql("SELECT pgq.ticker('order')").await;
    let started = Instant::now();
    let batch: i64 = sqlx::query_scalar("SELECT pgq.next_batch('order', 'reader')")
        .fetch_one(&database.pool)
        .await
        .unwrap();
    let rows = sqlx::raw_sql(AssertSqlSafe(format!(
        "SELECT * FROM pgq.get_batch_events({batch})"
    )))
    .fetch(&database.pool);
    assert_eq!(
        rows.try_fold(0, async |count, _| Ok(count + 1))
            .await
            .unwrap(),
        EVENTS
    );
    database
        .sql(format!("SELECT pgq.finish_batch({batch})"))
        .await;
    let seconds = started.elapsed().as_secs_f64();
    database
        .sql("SELECT pgq.drop_queue('order', true); CHECKPOINT")
        .await;
    f64::from(EVENTS) / seconds
}

pub async fn run() -> Vec<Figure> {
    let (ours, theirs) = (Database::migrated().await, Database::empty().await);
    theirs.sql("CREATE EXTENSION pgq").await;
    let measure = async |side| match side {
        0 => fresh_rate(&ours, "n", "poll").await,
        _ => pgq_rate(&theirs).await,
    };
    let [ours, theirs] = rounds(3, measure).await;
    vec![Figure::ratio(
        "Draining 300,000 by polling, against reading a batch from PgQ",
        ours,
        theirs,
        0.8,
    )]
}
